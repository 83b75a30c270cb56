"""SUTrack's square crops, cut from the false colour and the cube alike, and the way back to the frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from hotc_modal import boxes
from loaders.video import Region, Video
from tracker.hymamba.levels import Levels, measure_levels

TEMPLATE_FACTOR, SEARCH_FACTOR = 2.0, 4.0

Crop = dict[str, np.ndarray]  # one item of `model.Crops`


@dataclass(frozen=True)
class Window:
    """A square of a frame, `side` pixels wide. It may overhang the frame."""

    x: float  # the centre, before rounding
    y: float
    side: int

    @classmethod
    def around(cls, box: np.ndarray, factor: float) -> Self:
        """Centre a window on `box`, with `factor` times its mean side."""
        x, y, width, height = box.tolist()
        return cls(x + width / 2, y + height / 2, math.ceil(factor * math.sqrt(width * height)))

    def cut(self, read: Callable[[Region], np.ndarray], width: int, height: int, size: int) -> np.ndarray:
        """Give the window at `(size, size, C)`, reading only its part of a `width` x `height` frame."""
        left, top = round(self.x - self.side / 2), round(self.y - self.side / 2)
        # The base was trained on crops in which the frame's last row and column are blank.
        x, y = max(left, 0), max(top, 0)
        across, down = min(left + self.side, width - 1) - x, min(top + self.side, height - 1) - y
        if min(across, down) <= 0:
            pixel = read((0, 0, 1, 1))
            return np.zeros((size, size, pixel.shape[2]), pixel.dtype)
        pixels = read((x, y, across, down))
        if (across, down) != (self.side, self.side):
            square = np.zeros((self.side, self.side, pixels.shape[2]), pixels.dtype)
            square[y - top : y - top + down, x - left : x - left + across] = pixels
            pixels = square
        return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_LINEAR)

    def box_in_crop(self, box: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        """Give a box of the frame in fractions of the crop, enlarged about the middle by `stretch`."""
        scale = stretch / self.side
        return np.concatenate([0.5 + (box[:2] - (self.x, self.y)) * scale, box[2:] * scale]).astype(np.float32)

    def box_in_frame(self, found: np.ndarray, width: int, height: int, smallest: int) -> np.ndarray:
        """Turn a centre and size in fractions of the crop into a box in the frame, at least `smallest` each way."""
        centre, extent = (self.x, self.y) + (found[:2] - 0.5) * self.side, found[2:] * self.side
        limit = np.array([width, height])
        least = np.minimum(smallest, limit)
        near, far = (centre - extent / 2).clip(0, limit - least), (centre + extent / 2).clip(least, limit)
        return np.concatenate([near, np.maximum(least, far - near)])


def read_region(image: np.ndarray, region: Region) -> np.ndarray:
    """Give an `(x, y, width, height)` part of an image in memory."""
    x, y, width, height = region
    return image[y : y + height, x : x + width]


@dataclass(frozen=True)
class Picture:
    """One frame. Without `read_cube`, its false colour stands in for the cube."""

    false_color: np.ndarray
    read_cube: Callable[[Region], np.ndarray] | None

    @classmethod
    def of(cls, video: Video, index: int, cubes: bool) -> Self:
        """Take a frame of `video`, leaving its cube unread until a window asks for a part."""
        return cls(video.false_color(index), partial(video.cube, index) if cubes else None)

    @classmethod
    def whole(cls, video: Video, index: int, cubes: bool) -> Self:
        """Read all of a frame, which can be done before the window is known."""
        return cls.in_memory(video.false_color(index), video.cube(index) if cubes else None)

    @classmethod
    def in_memory(cls, false_color: np.ndarray, cube: np.ndarray | None) -> Self:
        """Wrap an `(H, W, 3)` frame and its `(H, W, B)` cube."""
        return cls(false_color, None if cube is None else partial(read_region, cube))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.false_color.shape[1], self.false_color.shape[0]

    def crop(self, window: Window, size: int, box: np.ndarray, stretch: float = 1.0) -> Crop:
        """Cut `window` from both images, with `box` placed in it."""
        color = window.cut(partial(read_region, self.false_color), *self.size, size)
        cube = window.cut(self.read_cube, *self.size, size) if self.read_cube else color
        return {"false_color": color, "cube": cube, "box": window.box_in_crop(box, stretch)}

    def template(self, box: np.ndarray, size: int) -> Crop:
        """Cut the template of the target at `box`."""
        # SUTrack divides by `size - 1`. Search crops do not: a box learned that way grows a little on every frame.
        return self.crop(Window.around(box, TEMPLATE_FACTOR), size, box, stretch=size / (size - 1))

    def levels(self, box: np.ndarray, whiten: bool) -> Levels:
        """Measure the middle half of `box`, which holds little background."""
        x, y, width, height = boxes.snap([*(box[:2] + box[2:] / 4), *(box[2:] / 2)], *self.size).astype(int).tolist()
        read = self.read_cube or partial(read_region, self.false_color)
        return measure_levels(read((x, y, width, height)), whiten)


def stack(crops: Sequence[Crop]) -> Crop:
    """Join crops of one sensor and size into a batch."""
    return {name: np.stack([crop[name] for crop in crops]) for name in crops[0]}
