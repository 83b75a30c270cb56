"""Frames and clips as samples.

Whatever takes memory for each frame is kept in tensors, which forked and spawned workers share with their parent.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from hotc_modal.errors import DataError, HotcError
from loaders.pytorch.transforms import BOX_FIELDS, IMAGE_FIELDS, Crop, Sample, cut, tight_boxes
from loaders.video import Video

FIELDS = (*IMAGE_FIELDS, *BOX_FIELDS)
_FROM_MASKS = {"mask", "modal_box"}

Transform = Callable[[Sample], Any]


class WindowDataset(torch.utils.data.Dataset):
    """Samples that each take the frames at `offsets` from a starting frame."""

    def __init__(
        self,
        videos: Iterable[Video] | Video,
        fields: Iterable[str] | str | None,
        transform: Transform | Sequence[Transform] | None,
        offsets: np.ndarray,
        stride: int,
    ) -> None:
        self.videos = (videos,) if isinstance(videos, Video) else tuple(videos)
        if not self.videos or not all(isinstance(video, Video) for video in self.videos):
            raise HotcError("a dataset needs one or more videos; pass what open_dataset returns")
        self.fields = _checked_fields(self.videos, fields)
        self.transforms = [transform] if callable(transform) else list(transform or ())
        self._offsets = offsets
        starts = [self._starts_in(video, stride) for video in self.videos]
        self._ends = np.cumsum([len(found) for found in starts])
        self._starts = torch.from_numpy(np.concatenate(starts).astype(np.int32))
        if not len(self):
            kind = "labelled frames" if _FROM_MASKS & set(self.fields) else "frames"
            raise DataError(f"no video has the {np.max(offsets) + 1} {kind} that a clip spans; ask for shorter clips")
        if "amodal_box" in self.fields:
            self._first_rows = np.cumsum([0, *map(len, self.videos)])
            self._amodal_boxes = torch.from_numpy(np.concatenate(list(map(_amodal_boxes, self.videos))))

    def __len__(self) -> int:
        return len(self._starts)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} samples of {len(self.videos)} videos, fields={self.fields})"

    @property
    def counts(self) -> np.ndarray:
        """How many samples each of `videos` gives. Samples come in that order."""
        return np.diff(self._ends, prepend=0)

    def __getitem__(self, index: int) -> Any:
        frames = int(self._starts[index]) + self._offsets
        position = int(np.searchsorted(self._ends, int(index) % len(self), side="right"))
        video = self.videos[position]
        sample: Sample = {"video": video.name, "frame": torch.from_numpy(frames) if frames.ndim else int(frames)}
        if "amodal_box" in self.fields:
            sample["amodal_box"] = torch.tensor(self._amodal_boxes.numpy()[self._first_rows[position] + frames])
        if "false_color" in self.fields:
            sample["false_color"] = _gathered(frames, lambda frame: _channels_first(video.false_color(frame)))
        if _FROM_MASKS & set(self.fields):
            sample["mask"] = _gathered(frames, video.mask)
        if "modal_box" in self.fields:
            sample["modal_box"] = tight_boxes(sample["mask"])
        transforms, window = self.transforms, None
        if transforms and isinstance(transforms[0], Crop):
            window = transforms[0].window(sample, video.width, video.height)
            sample, transforms = cut(sample, window), transforms[1:]
        if "cube" in self.fields:
            sample["cube"] = _gathered(frames, lambda frame: _channels_first(video.cube(frame, window))).float()
        for transform in transforms:
            sample = transform(sample)
        if "modal_box" in self.fields and "mask" not in self.fields and isinstance(sample, dict):
            sample.pop("mask", None)  # It only kept the modal box tight through the transforms.
        return sample

    def _starts_in(self, video: Video, stride: int) -> np.ndarray:
        usable = video.labelled if _FROM_MASKS & set(self.fields) else np.ones(len(video), bool)
        if (span := np.max(self._offsets) + 1) > len(usable):
            return np.zeros(0, int)
        return np.flatnonzero(sliding_window_view(usable, span)[:, np.ravel(self._offsets)].all(1))[::stride]


class FrameDataset(WindowDataset):
    """One sample a frame: a dict of `video` (its name), `frame` and the `fields`, of which no others are read.

    `cube` is `(B, H, W)` float32 in raw counts, `false_color` `(3, H, W)` uint8, `mask` `(H, W)` bool, and `modal_box`
    and `amodal_box` `(4,)` float32, NaN where there is none. The default is the fields that all the videos have. With
    `mask` or `modal_box`, unlabelled frames are left out. `transform` is a function of a sample, or a list of them.
    """

    def __init__(
        self,
        videos: Iterable[Video] | Video,
        fields: Iterable[str] | str | None = None,
        transform: Transform | Sequence[Transform] | None = None,
    ) -> None:
        super().__init__(videos, fields, transform, np.array(0), 1)


class ClipDataset(WindowDataset):
    """Like `FrameDataset`, with `length` frames of one video along a first axis of `frame` and of every field.

    A clip's frames lie `frame_step` apart, and every `clip_step`-th possible clip is kept.
    """

    def __init__(
        self,
        videos: Iterable[Video] | Video,
        length: int = 6,
        fields: Iterable[str] | str | None = None,
        transform: Transform | Sequence[Transform] | None = None,
        *,
        frame_step: int = 1,
        clip_step: int = 1,
    ) -> None:
        for name, value in (("length", length), ("frame_step", frame_step), ("clip_step", clip_step)):
            if not isinstance(value, int | np.integer) or value < 1:
                raise HotcError(f"{name} is {value!r}; give a whole number of frames, 1 or more")
        super().__init__(videos, fields, transform, np.arange(length) * frame_step, clip_step)


def _has(video: Video, field: str) -> bool:
    if field in _FROM_MASKS:
        return bool(video.labelled.any())
    if field == "amodal_box":
        return video.written_boxes is not None
    return field == "false_color" or video.has_cubes


def _checked_fields(videos: Sequence[Video], fields: Iterable[str] | str | None) -> tuple[str, ...]:
    """Fail now rather than in the middle of an epoch."""
    if fields is None:
        return tuple(field for field in FIELDS if all(_has(video, field) for video in videos))
    fields = (fields,) if isinstance(fields, str) else tuple(fields)
    for field in fields:
        if field not in FIELDS:
            raise HotcError(f"unknown field {field!r}; use {', '.join(FIELDS)}")
        if field == "cube" and (lacking := next((video for video in videos if not video.has_cubes), None)):
            raise DataError(f"{lacking.name}: has no mosaics, so no cube; download them, or leave that field out")
        if not any(_has(video, field) for video in videos):
            raise DataError(f"no video has a {field}; give open_dataset the annotations, or leave that field out")
    return fields


def _amodal_boxes(video: Video) -> np.ndarray:
    known = video.amodal_boxes
    return (np.full((len(video), 4), np.nan) if known is None else known).astype(np.float32)


def _gathered(frames: np.ndarray, read: Callable[[int], Any]) -> torch.Tensor:
    return torch.from_numpy(np.stack([read(frame) for frame in frames]) if frames.ndim else read(int(frames)))


def _channels_first(image: np.ndarray) -> np.ndarray:
    height, width, channels = image.shape
    return cv2.transpose(image.reshape(-1, channels)).reshape(channels, height, width)
