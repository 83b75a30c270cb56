"""One reviewer at one video."""

from dataclasses import dataclass

from annotator.assistant import Assistant
from annotator.project import Project
from hotc_modal.errors import HotcError
from loaders.video import Video


@dataclass(frozen=True)
class Seat:
    """What an edit works on, and who makes it."""

    project: Project
    key: str
    video: Video
    assistant: Assistant
    reviewer: str

    def check(self, *frames: int) -> None:
        """Refuse a frame that the video does not have."""
        if max(frames) >= len(self.video):
            raise HotcError(f"{self.video.name} has frames 0 to {len(self.video) - 1}, not {max(frames)}")
