"""A shape that moves through a video: where it is in each frame, and how it is painted."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from hotc_modal import boxes
from loaders.simulator.shapes import Shape

Size = tuple[int, int]  # Width and height.

_SUPERSAMPLING = 2
_FRACTION_BITS = 4
_GRAIN_SIDE = 128
_WIDEST_MARGIN = 30  # More than the pixels that `paint` touches around an outline.
_ONE_HOT = ((255, 0, 0), (0, 255, 0), (0, 0, 255))


@dataclass(frozen=True)
class Patch:
    """Pixels of a small window of the frame."""

    left: int
    top: int
    pixels: np.ndarray

    @classmethod
    def around(cls, mask: np.ndarray) -> "Patch":
        """Keep the part of a whole frame's mask that is set."""
        left, top, width, height = np.nan_to_num(boxes.from_mask(mask), nan=1).astype(int).tolist()
        return cls(left, top, mask[top : top + height, left : left + width].copy())

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.pixels.shape[:2]
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def box(self) -> tuple[float, ...]:
        """The tight box in the frame, or NaN."""
        left, top, width, height = cv2.boundingRect(self.pixels.view(np.uint8))
        return (self.left + left, self.top + top, width, height) if width else (np.nan,) * 4

    def in_frame(self, size: Size) -> np.ndarray:
        """Give the mask of a whole frame."""
        mask = np.zeros(size[::-1], bool)
        mask[self.window] = self.pixels
        return mask

    def without(self, other: "Patch | None") -> "Patch":
        """Give what is left of this mask behind another."""
        if other is None:
            return self
        down, across = other.top - self.top, other.left - self.left
        pixels = self.pixels.copy()
        mine, theirs = pixels[max(down, 0) :, max(across, 0) :], other.pixels[max(-down, 0) :, max(-across, 0) :]
        height, width = map(min, mine.shape, theirs.shape)
        mine[:height, :width] &= ~theirs[:height, :width]
        return Patch(self.left, self.top, pixels)


def clouds(rng: np.random.Generator, size: Size, coarsest: float, roughness: float) -> np.ndarray:
    """Give `(H, W)` float32 noise of unit deviation, with detail from `coarsest` pixels down to about two."""
    noise = np.zeros((2, 2), np.float32)
    for octave in range(max(1, int(np.log2(coarsest)))):
        grid = [int(side * 2**octave / coarsest) + 2 for side in size]
        noise = cv2.resize(noise, grid, interpolation=cv2.INTER_CUBIC)
        noise += roughness**octave * rng.standard_normal(noise.shape, dtype=np.float32)
    noise = cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
    return (noise - noise.mean()) / noise.std()


@cache
def _grain() -> np.ndarray:
    """Two surface textures, which each actor reads at its own place: brightness, and how much its materials mix."""
    rng = np.random.default_rng(0)
    return np.dstack([clouds(rng, (_GRAIN_SIDE, _GRAIN_SIDE), 16, roughness) for roughness in (0.9, 0.6)])


@dataclass(frozen=True, eq=False)
class Actor:
    """Arrays have one value a frame. Points are complex numbers in pixels."""

    shape: Shape
    centre: np.ndarray
    across: np.ndarray  # Where the shape's x axis points, and how long it is.
    down: np.ndarray  # The same for its y axis.
    gait: np.ndarray
    grain: complex  # Its place in the surface texture, within the unit square.

    @property
    def reach(self) -> np.ndarray:
        """How far from the centre it can extend."""
        return self.shape.reach * np.maximum(np.abs(self.across), np.abs(self.down))

    def may_show(self, size: Size) -> np.ndarray:
        """Tell in which frames it or its shadow could be in view, erring far on the side of yes."""
        offset, room = self.centre - complex(*size) / 2, 2 * self.reach + _WIDEST_MARGIN
        return (np.abs(offset.real) < size[0] / 2 + room) & (np.abs(offset.imag) < size[1] / 2 + room)

    def mask(self, frame: int, size: Size) -> Patch | None:
        """Give the pixels that it covers by half or more, or None when it is out of view."""
        outline = self._outline(frame, size, margin=1)
        if outline is None:
            return None
        return Patch(outline.left, outline.top, _shrink(outline.pixels) >= 128)

    def paint(self, image: np.ndarray, frame: int, materials: np.ndarray, sun: complex, shadow: float) -> None:
        """Paint it over an `(H, W, C)` float32 image, in `(3, C)` materials lit from the direction `sun`."""
        roundness = float(np.clip(0.16 * abs(self.down[frame]), 1, 8))
        outline = self._outline(frame, (image.shape[1], image.shape[0]), margin=3 + int(3 * roundness * (shadow > 0)))
        if outline is None:
            return
        regions = np.zeros((*outline.pixels.shape, 3), np.uint8)
        points = _fixed_point(self._points(frame), outline.left, outline.top)
        for part, span in zip(self.shape.parts, self.shape.spans, strict=True):
            cv2.fillPoly(regions, [points[span]], _ONE_HOT[part.material], shift=_FRACTION_BITS)
        regions = cv2.bitwise_and(regions, regions, mask=outline.pixels)
        shares = cv2.GaussianBlur(_shrink(regions).astype(np.float32) / 255, (3, 3), 0.5)
        cover = shares @ np.ones(3, np.float32)

        height = cv2.GaussianBlur(cover, (0, 0), roundness)
        slope = sun.real * cv2.Sobel(height, -1, 1, 0) + sun.imag * cv2.Sobel(height, -1, 0, 1)
        grain = self._surface(frame, outline.left, outline.top, cover.shape)
        shading = ((0.6 + 0.4 * height - 0.11 * roundness * slope) * (1 + 0.1 * grain[..., 0])).clip(0.2, 1.25)
        mixing = (0.08 + 0.07 * grain[..., 1:]).clip(0, 0.3)
        shares += mixing * (shares[..., [1, 2, 0]] - shares)

        away = np.array([[1, 0, -roundness * sun.real], [0, 1, -roundness * sun.imag]])
        behind = (1 - cover).clip(min=0) * (1 - shadow * cv2.warpAffine(height, away, cover.shape[::-1]))
        window = image[outline.top : outline.top + len(cover), outline.left : outline.left + cover.shape[1]]
        window *= behind[..., None]
        window += ((shares * shading[..., None]).reshape(-1, 3) @ materials.astype(np.float32)).reshape(window.shape)

    def _points(self, frame: int) -> np.ndarray:
        pose = self.shape.pose(self.gait[frame])
        return self.centre[frame] + pose.real * self.across[frame] + pose.imag * self.down[frame]

    def _outline(self, frame: int, size: Size, margin: int) -> Patch | None:
        """Give its supersampled silhouette. The window's corner is in pixels of the frame."""
        points = self._points(frame)
        left, top = max(int(points.real.min()) - margin, 0), max(int(points.imag.min()) - margin, 0)
        right = min(int(points.real.max()) + 1 + margin, size[0])
        bottom = min(int(points.imag.max()) + 1 + margin, size[1])
        if right <= left or bottom <= top:
            return None
        canvas = np.zeros(((bottom - top) * _SUPERSAMPLING, (right - left) * _SUPERSAMPLING), np.uint8)
        corners = _fixed_point(points, left, top)
        for part, span in zip(self.shape.parts, self.shape.spans, strict=True):
            if not part.marking:
                cv2.fillPoly(canvas, [corners[span]], 255, shift=_FRACTION_BITS)
        return Patch(left, top, canvas)

    def _surface(self, frame: int, left: int, top: int, shape: tuple[int, ...]) -> np.ndarray:
        """Give the textures in a window, fixed to the actor as it moves and turns."""
        texels = np.clip(abs(self.down[0]), 12, 60)  # In one unit of the shape; about one a pixel.
        across, down = self.across[frame] / texels, self.down[frame] / texels
        place = self.grain * _GRAIN_SIDE
        origin = self.centre[frame] - complex(left, top) - place.real * across - place.imag * down
        matrix = np.array([across, down, origin])
        return cv2.warpAffine(
            _grain(), np.array([matrix.real, matrix.imag]), shape[::-1], borderMode=cv2.BORDER_REFLECT
        )


def _fixed_point(points: np.ndarray, left: int, top: int) -> np.ndarray:
    """Rounding before the shift makes the outline the same in every window."""
    scale = _SUPERSAMPLING << _FRACTION_BITS
    return (
        np.rint(points.view(np.float64).reshape(-1, 2) * scale).astype(np.int32)
        - np.array([left, top], np.int32) * scale
    )


def _shrink(canvas: np.ndarray) -> np.ndarray:
    return cv2.resize(canvas, None, fx=1 / _SUPERSAMPLING, fy=1 / _SUPERSAMPLING, interpolation=cv2.INTER_AREA)
