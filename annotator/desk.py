"""What one review server holds: a dataset, its project, a model and the propagations under way."""

import threading
from typing import Any

from annotator.assistant import Assistant
from annotator.listing import Listing
from annotator.project import Project, video_key
from annotator.propagation import Propagation
from annotator.records import Entry
from annotator.seat import Seat
from hotc_modal.errors import HotcError, NotFoundError
from loaders.dataset import Dataset
from loaders.release.annotations import as_box


class Desk:
    """Its methods give what the page shows, as JSON values."""

    def __init__(self, data: Dataset, project: Project, assistant: Assistant) -> None:
        self.data, self.project, self.assistant = data, project, assistant
        self._videos = {video_key(video): video for video in data}
        self._enrolled: set[str] = set()
        self.listing = Listing(project, self._videos)
        self._propagations: dict[str, Propagation] = {}
        self._starting = threading.Lock()

    def seat(self, key: str, reviewer: str) -> Seat:
        """Find a video by its key, which is only ever looked up, never used as a path."""
        if key not in self._videos:
            raise NotFoundError(f"no video is called {key!r}; choose one from the list")
        if key not in self._enrolled:
            self._enrolled.add(self.project.enrol(self._videos[key], self.data.root))
        return Seat(self.project, key, self._videos[key], self.assistant, reviewer)

    def describe(self, seat: Seat) -> dict[str, Any]:
        """Give what never changes about a video."""
        video, official = seat.video, seat.video.amodal_boxes
        return {
            "key": seat.key,
            "name": video.name,
            "frames": len(video),
            "width": video.width,
            "height": video.height,
            "bands": video.sensor.bands if video.sensor and video.has_cubes else 0,
            "simulated": video.simulated,
            "initBox": None if video.init_box is None else as_box(video.init_box),
            "amodalBoxes": [] if official is None else [as_box(box) for box in official],
        }

    def changes(self, seat: Seat, since: int) -> dict[str, Any]:
        """Give what has changed in a video after revision `since`."""
        # Read before the frames, so that a propagation reported as over has all its frames in the answer.
        job = self._propagations.get(seat.key)
        answer = {"model": self.assistant.state(), "job": job and job.state()}
        with self.project.read(seat.key) as ledger:
            if ledger.revision == since:
                return answer
            overview = self.listing.overview(seat.key, ledger)
            return answer | {
                "revision": ledger.revision,
                "entries": {frame: _shown(entry) for frame, entry in ledger.entries(since=since).items()},
                "statuses": overview.statuses,
                "doubts": overview.doubts.round(2).tolist(),
                "cues": overview.cues.tolist(),
                "queue": overview.queue,
                "target": overview.target,
                "noted": ledger.noted(),
                "undo": ledger.next_step(seat.reviewer, redo=False),
                "redo": ledger.next_step(seat.reviewer, redo=True),
            }

    def propagate(self, seat: Seat, start: int, end: int) -> None:
        """Start a propagation, in place of any that this reviewer has running on the video."""
        seat.check(start, end)
        with self._starting:
            self.cancel(seat)
            if (other := self._propagations.get(seat.key)) and other.running:
                raise HotcError(f"{other.reviewer} is propagating in this video; wait for that to end")
            self._propagations[seat.key] = Propagation(seat, start, end)

    def cancel(self, seat: Seat) -> None:
        """Stop this reviewer's propagation on a video."""
        if (job := self._propagations.get(seat.key)) and job.reviewer == seat.reviewer:
            job.cancel()

    def close(self) -> None:
        """Stop every propagation."""
        for job in list(self._propagations.values()):
            job.cancel()


def _shown(entry: Entry) -> dict[str, Any]:
    drawing = entry.drawing
    return {
        "counts": drawing.rle["counts"],
        "score": drawing.score,
        "reviewer": entry.reviewer,
        "amodalBox": drawing.extras.get("amodal_box"),
    }
