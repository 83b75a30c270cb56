"""What `import` and `export` do to videos on their way out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from annotator.records import joined
from hotc_modal.errors import HotcError
from loaders.options import parse_names
from loaders.release.annotations import UNLABELLED, VideoAnnotations


def with_terms(
    videos: Iterable[VideoAnnotations], annotation_only: list[str] | None, license: str | None, credit: str | None
) -> Iterator[VideoAnnotations]:
    """Mark splits as annotation-only, and state a licence. A credit is added to the one that the labels have."""
    barred = set(parse_names(annotation_only) or ())
    unmet = set(barred)
    for video in videos:
        unmet -= {video.split}
        changes = {
            "annotation_only": video.annotation_only or video.split in barred,
            "license": (license and license.lower()) or video.license,
            "credit": joined(video.credit, credit),
        }
        yield replace(video, **changes) if barred or license or credit else video  # type: ignore[arg-type]
    if unmet:
        raise HotcError(f"--annotation-only names {min(unmet)!r}, but no video is in that split; check the name")


class Tally:
    """Counts what passes through, for the line that ends a command."""

    def __init__(self) -> None:
        self.videos = 0
        self.statuses: Counter[str] = Counter()

    def __call__(self, videos: Iterable[VideoAnnotations]) -> Iterator[VideoAnnotations]:
        for video in videos:
            self.videos += 1
            self.statuses.update(frame.status for frame in video.frames)
            yield video

    def __str__(self) -> str:
        ordered = sorted(self.statuses.items(), key=lambda item: item[0] == UNLABELLED)
        return f"Videos: {self.videos:,}. Frames: {', '.join(f'{count:,} {status}' for status, count in ordered)}."
