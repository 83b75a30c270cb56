"""Masks as an importer finds them, under the source's own frame numbers, and how they become a video's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from hotc_modal.errors import DataError
from hotc_modal.masks import Rle
from loaders.file_imagery import FileImagery
from loaders.formats import details
from loaders.limits import check_length, check_size
from loaders.release.annotations import IMPORTED, UNLABELLED, FrameAnnotation, VideoAnnotations
from loaders.video import Video

Numbering = Literal["file names", "IDs", "numbers"]


@dataclass(frozen=True)
class ImportOptions:
    """What a source does not say about itself."""

    format: str | None = None  # Read only this kind of file in a folder.
    columns: dict[str, str] = field(default_factory=dict)  # Our field's name -> the table's column.
    first_frame: int | None = None  # The number that the source gives a video's first frame.
    target: int | None = None  # Which of several objects.
    unannotated: str | None = None  # "hidden" or "unlabelled": a COCO image without an annotation.
    progress: bool = False


class UnfitError(DataError):
    """A sound file that holds no masks in a known form. The message says what it does hold."""


@dataclass
class Draft:
    """One video. `first` and `count` are set where the format states them."""

    name: str
    split: str | None
    source: str
    numbering: Numbering
    size: tuple[int, int] | None = None
    frames: dict[int, FrameAnnotation] = field(default_factory=dict)
    first: int | None = None
    count: int | None = None
    annotation_only: bool = False
    exported: tuple[VideoAnnotations, Any] | None = None  # What `details.restore` gave.

    def add(self, number: int, rle: Rle | None, **known: Any) -> None:
        """Note a frame's mask, or None for an unlabelled frame, and other fields of `FrameAnnotation`."""
        if rle is not None:
            height, width = rle["size"]
            check_size(width, height, self.name)
            self.size = self.size or (width, height)
            if (width, height) != self.size:
                raise DataError(
                    f"a {width}x{height} mask among {self.size[0]}x{self.size[1]} ones for {self.name}; "
                    "save every mask at the frame's size"
                )
        known["status"] = UNLABELLED if rle is None else known.get("status") or IMPORTED
        frame = FrameAnnotation(rle["counts"] if rle else None, **known)
        if self.frames.setdefault(number, frame).mask != frame.mask:
            raise DataError(
                f"a second, different mask for frame {number} of {self.name}, first met in {self.source}; keep one "
                "target in each video, and import one file, folder or --format"
            )
        check_length(len(self.frames), self.name)

    def finish(self, video: Video | None, first_frame: int | None) -> VideoAnnotations:
        """Put each mask at its frame's index. `video` is the imagery, if the user gave it."""
        count = self.count or (len(video) if video else len(self.frames))
        frames = [FrameAnnotation()] * count
        for number, index in self._indices(video, count, first_frame).items():
            if not 0 <= index < count:
                raise DataError(
                    f"{self.source}: frame {number} is outside the {count} frames of {self.name}; "
                    "check --first-frame, and that these masks were made for this video"
                )
            frame = self.frames[number]
            frames[index] = (
                frame._replace(official_id=None) if frame.official_id == f"{self.name}_{index + 1}" else frame
            )
        if self.exported:
            described, rows = self.exported
            restored = map(details.with_details, (frame.mask for frame in frames), rows)
            return replace(described, frames=tuple(restored))
        if not (size := self.size or (video and (video.width, video.height))):
            raise DataError(f"{self.source}: {self.name} has no mask that gives its size; add --data IMAGERY")
        return VideoAnnotations(self.name, self.split, size[0], size[1], frames, self.annotation_only)

    def _indices(self, video: Video | None, count: int, first_frame: int | None) -> dict[int, int]:
        low, high = min(self.frames, default=0), max(self.frames, default=0)
        is_whole = len(self.frames) == count == high - low + 1
        if self.first is not None:
            first = self.first
        elif video is None and not (is_whole and (low <= 1 or self.numbering == "IDs" or low == first_frame)):
            raise DataError(
                f"{self.source}: only {len(self.frames)} frames of {self.name}, numbered {low} to {high}, are given; "
                "add --data IMAGERY, which tells how long the video is"
            )
        elif first_frame is not None:
            first = first_frame
        elif is_whole or low == 0:
            first = low
        elif self.numbering == "file names" and video and isinstance(video.imagery, FileImagery):
            positions = {number: index for index, number in enumerate(video.imagery.folders[0].frames.numbers)}
            return {number: positions.get(number, -1) for number in self.frames}
        elif self.numbering == "IDs" or high >= count:
            first = 1
        else:
            raise DataError(
                f"{self.source}: the frames of {self.name}, {low} to {high}, could count from 0 or from 1; "
                "add --first-frame 0 or --first-frame 1"
            )
        return {number: number - first for number in self.frames}


class Drafts(dict[tuple[str | None, str], Draft]):
    """The videos found so far, by split and name. One video can be spread over several files."""

    def video(self, name: str, split: str | None, source: object, numbering: Numbering) -> Draft:
        """Give the draft of this video, starting it if need be."""
        if (split, name) not in self:
            self[split, name] = Draft(name, split, str(source), numbering)
        return self[split, name]

    def exported(self, found: Any, source: object, first: int) -> Draft:
        """Give the draft of a video that we exported, from the details that went with it."""
        described, _ = restored = details.restore(found, source)
        draft = self.video(described.name, described.split, source, "numbers")
        draft.size, draft.first, draft.count = (described.width, described.height), first, len(described)
        draft.exported = restored
        return draft


@contextmanager
def reading(place: object, kind: str) -> Iterator[None]:
    """Name the place in errors, and report a record that lacks a field, or has one of another type, as bad input."""
    try:
        yield
    except DataError as error:
        raise error if str(place) in str(error) else type(error)(f"{place}: {error}") from None
    except KeyError as error:
        raise DataError(f"{place}: {error} is missing; save it as valid {kind}") from None
    except (AttributeError, IndexError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise DataError(f"{place}: not valid {kind} ({error}); check the file") from None
