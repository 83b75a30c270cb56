"""One video's annotations in memory. Every importer makes these, and every exporter takes them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hotc_modal import masks
from hotc_modal.errors import DataError
from hotc_modal.names import split_name
from hotc_modal.sensors import Sensor
from loaders.limits import check_length, check_size

Box = tuple[float, float, float, float]

UNLABELLED = "unlabelled"
MODEL_LABELLED = "model-labelled"
IMPORTED = "imported"
SIMULATED = "simulated"
STATUSES = {
    "accepted": "a reviewer accepted the proposed mask",
    "edited": "a reviewer corrected or drew the mask",
    MODEL_LABELLED: "a model proposed the mask, and nobody reviewed it",
    IMPORTED: "the mask came from a file that does not say how it was made",
    SIMULATED: "the simulator made or altered the mask",
    UNLABELLED: "the frame has no mask",
}
_NO_BOX = (np.nan,) * 4


class FrameAnnotation(NamedTuple):
    """What is known about one frame. The default is an unlabelled one."""

    mask: str | None = None  # The `counts` of COCO's compressed RLE. A hidden target's has no foreground.
    status: str = UNLABELLED
    model: str | None = None
    reviewer: str | None = None
    time: str | None = None  # ISO 8601
    checksum: str | None = None
    amodal_box: Box | None = None
    official_id: str | None = None  # Only where it is not `<name>_<index + 1>`.


@dataclass(frozen=True, repr=False)
class VideoAnnotations:
    """One `FrameAnnotation` for every frame of a video, in order. Two of these are equal if every field is."""

    name: str
    split: str | None
    width: int
    height: int
    frames: Sequence[FrameAnnotation]
    annotation_only: bool = False
    simulated: bool = False
    license: str | None = None  # The Hub's name for it, such as `cc-by-4.0`.
    credit: str | None = None  # Who made the labels.

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", tuple(self.frames))
        if not (self.name and self.frames and self.width > 0 and self.height > 0):
            raise DataError(f"{self!r}: a video needs a name, a size and at least one frame")
        check_size(self.width, self.height, self.name)
        check_length(len(self.frames), self.name)
        for index, frame in enumerate(self.frames):
            if frame.status not in STATUSES or (frame.mask is None) != (frame.status == UNLABELLED):
                allowed = [status for status in STATUSES if (frame.mask is None) == (status == UNLABELLED)]
                raise DataError(f"{self.name}, frame {index}: the status is {frame.status!r}; use {', '.join(allowed)}")

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"VideoAnnotations({self.name!r}, split={self.split!r}, {len(self)} frames, {self.width}x{self.height})"

    @property
    def sensor(self) -> Sensor | None:
        """The camera that the name states."""
        return split_name(self.name)[0]

    def official_id(self, index: int) -> str:
        """Give a frame's ID, which is that of a submission's row unless the source had another."""
        return self.frames[index].official_id or f"{self.name}_{index + 1}"

    def rle(self, index: int) -> masks.Rle | None:
        """Give a frame's mask as COCO RLE, or None if it is unlabelled."""
        counts = self.frames[index].mask
        return None if counts is None else {"size": [self.height, self.width], "counts": counts}

    def mask(self, index: int) -> np.ndarray | None:
        """Give a frame's `(H, W)` bool mask, or None if it is unlabelled."""
        rle = self.rle(index)
        return None if rle is None else masks.decode(rle)

    @property
    def labelled(self) -> np.ndarray:
        """`(N,)` bool: which frames have a mask."""
        return np.array([frame.mask is not None for frame in self.frames])

    @cached_property
    def modal_boxes(self) -> np.ndarray:
        """`(N, 4)` tight boxes of the masks, NaN where hidden or unlabelled. Working them out validates each mask."""
        found = np.full((len(self), 4), np.nan)
        for index in range(len(self)):
            if rle := self.rle(index):
                try:
                    found[index] = masks.tight_box(rle)
                except DataError as error:
                    raise DataError(f"{self.name}, frame {index}: {error}; make the mask again") from None
        return found

    @property
    def amodal_boxes(self) -> np.ndarray:
        """`(N, 4)` boxes around the whole target, NaN where unknown or absent."""
        return np.array([frame.amodal_box or _NO_BOX for frame in self.frames], dtype=np.float64)


def distinct(videos: Iterable[VideoAnnotations]) -> Iterator[VideoAnnotations]:
    """Pass on videos to be written, refusing a repeated one and none at all."""
    seen = set()
    for video in videos:
        if (video.split, video.name) in seen:
            raise DataError(f"{video.name} occurs twice in one split; keep one of them")
        if re.search("[\ud800-\udfff]", f"{video.split}{video.name}"):  # Python's stand-ins for undecodable bytes.
            raise DataError(f"{video!r}: its name is not UTF-8; rename its folder")
        seen.add((video.split, video.name))
        yield video
    if not seen:
        raise DataError("there is no video to write; label at least one")


def as_box(values: np.ndarray) -> Box | None:
    """Turn one row of a box array into a frame's box."""
    x, y, width, height = values.tolist()
    return (x, y, width, height) if width > 0 and height > 0 and np.isfinite(values).all() else None
