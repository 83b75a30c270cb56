"""Measurements of one mask, and of how it fits inside an earlier one. Rows are the sides left, top, right, bottom."""

from functools import cached_property

import cv2
import numpy as np

SHAPE_FEATURES = 14
FIT_FEATURES = 9
_STRIPS = 16
_DEPTHS = np.array([np.arange(_STRIPS) == strip for strip in (0, 1, 3)] + [np.arange(_STRIPS) < 8], np.float32).T
_DEPTHS /= _DEPTHS.sum(0)
_TEMPLATE_SIDE = 28  # Masks are compared at about this size, whatever their own.
_MARGIN = 5
_FACING = np.array([1j, -1, -1j, 1])  # The direction in which OpenCV walks an outer contour along each side.
_BY_SIDE = np.array([np.rot90([[1, 0, 0]] * 3, -side).ravel() for side in range(4)], np.float32)
_TILTS = np.radians(np.arange(-40, 41, 5))
_RULERS = np.outer(1j * _FACING, np.exp(1j * _TILTS)).astype(np.complex64).view(np.float32).reshape(-1, 2)


class Outline:
    """A non-empty mask, cut to its box."""

    def __init__(self, pixels: np.ndarray, box: tuple[int, int, int, int]) -> None:
        left, top, width, height = self.box = box
        self.pixels = pixels[top : top + height, left : left + width].copy()
        self.area = cv2.countNonZero(self.pixels)
        frame_height, frame_width = pixels.shape
        self.at_border = [left <= 1, top <= 1, left + width >= frame_width - 1, top + height >= frame_height - 1]
        self.extent = np.array([width, height, width, height], np.float32)
        self.reach = np.array([-left, -top, left + width, top + height], np.float32)  # Grows as a side moves out.
        self._cover = self.pixels.astype(np.float32)

    @classmethod
    def of(cls, mask: np.ndarray) -> "Outline | None":
        """Give the outline of an `(H, W)` bool mask, or None for an empty one."""
        pixels = np.ascontiguousarray(mask).view(np.uint8)
        box = cv2.boundingRect(pixels)
        return cls(pixels, box) if box[2] else None

    @cached_property
    def shape(self) -> np.ndarray:
        """`(4, SHAPE_FEATURES)`: how blunt, straight and hollow each side is. An occluder's edge leaves such marks."""
        small = cv2.resize(self._cover, (_STRIPS, _STRIPS), interpolation=cv2.INTER_AREA)
        inward = np.stack([small.T, small, small.T[::-1], small[::-1]])  # (side, depth, along)
        # How far in the mask begins, seen from each side.
        setback = (np.maximum.accumulate(inward, 1) < 0.5).mean(1)
        contours, _ = cv2.findContours(self.pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        tolerance = max(1.0, 0.02 * self.area**0.5)
        corners = [cv2.approxPolyDP(contour, tolerance, True)[:, 0] @ [1, 1j] for contour in contours]
        edges = np.concatenate([np.diff(points, append=points[:1]) for points in corners])
        straight = (edges * _FACING[:, None].conj()).real.max(1) / self.extent[::-1]
        hull = cv2.contourArea(cv2.convexHull(np.concatenate(contours))) + self.extent.sum() / 2
        table = np.empty((4, SHAPE_FEATURES), np.float32)
        table[:, 12:] = self._contact(np.concatenate(contours)[:, 0], tolerance)
        table[:, :4] = inward.mean(2) @ _DEPTHS
        table[:, 4], table[:, 5], table[:, 6] = straight, setback.mean(1), self.at_border
        table[:, 7] = setback[:, 5:-5].mean(1) - setback[:, [1, -2]].mean(1)
        table[:, 8] = np.log(self.extent.clip(max=96) / 32) / 2
        table[:, 9:12] = small.mean(), self.area / hull, np.log(min(len(contours), 4))
        return table

    def _contact(self, points: np.ndarray, tolerance: float) -> np.ndarray:
        """`(4, 2)`: how much of the contour a ruler touches when laid against each side, at the best tilt and upright.

        An edge that cuts through several limbs leaves no long straight run, but their stumps line up.
        """
        heights = _RULERS @ points.T.astype(np.float32)
        touched = (heights > heights.max(1, keepdims=True) - tolerance).sum(1).reshape(4, -1) / self.area**0.5
        return np.stack([touched.max(1), touched[:, len(_TILTS) // 2]], 1).clip(max=3)

    def fit(self, earlier: "Outline") -> np.ndarray:
        """`(4, FIT_FEATURES)`: slide this mask to where it best fits `earlier`, and measure what is left over.

        A hidden target fits inside its earlier self and shares part of its edge. One that turns or bends does not.
        """
        scale, template, attraction = earlier._template
        size = np.clip(np.rint(self.extent[:2] * scale), 1, template.shape[::-1]).astype(int).tolist()
        mine = cv2.resize(self._cover, size, interpolation=cv2.INTER_AREA)
        _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(attraction, mine, cv2.TM_CCORR))
        right, bottom = x + size[0], y + size[1]
        area, whole = self.area * scale**2, earlier.area * scale**2
        difference = template[y:bottom, x:right] - mine
        holes, bulges = difference.clip(min=0), (-difference).clip(min=0)
        shared = mine.sum() - bulges.sum()
        before = np.array([x, y], np.float32) - _MARGIN
        overhang = np.concatenate([before / scale, earlier.extent[:2] - self.extent[:2] - before / scale])
        beyond = [part.sum() for part in (template[:, :x], template[:y], template[:, right:], template[bottom:])]
        table = np.empty((4, FIT_FEATURES), np.float32)
        table[:, 0] = np.arcsinh(4 * overhang / self.extent) / 2
        table[:, 1] = np.sqrt(np.array(beyond) / whole)
        table[:, 2] = np.log(earlier.extent / self.extent)
        gained, lost = (max(0.0, 1 - shared / total) ** 0.5 for total in (mine.sum() + 1e-6, whole))
        thirds = cv2.resize(cv2.merge([holes, bulges]), (3, 3), interpolation=cv2.INTER_AREA)
        table[:, 7:] = np.sqrt(_BY_SIDE @ thirds.reshape(9, 2) * (mine.size / 9 / whole))
        table[:, 3:7] = gained, lost, np.log(whole / area) / 2, max(-1.0, 2 * score / (area * whole) ** 0.25 / 5)
        return table

    @cached_property
    def _template(self) -> tuple[float, np.ndarray, np.ndarray]:
        """The scale, the padded small mask, and a map that draws a mask to its inner edge and repels it outside."""
        scale = min(1.0, _TEMPLATE_SIDE / float(self.extent.max()))
        size = np.maximum(np.rint(self.extent[:2] * scale), 1).astype(int).tolist()
        small = cv2.resize(self._cover, size, interpolation=cv2.INTER_AREA)
        template = cv2.copyMakeBorder(small, *[_MARGIN] * 4, cv2.BORDER_CONSTANT)
        return scale, template, template - cv2.GaussianBlur(template, (7, 7), 1.5) + 0.15 * (template - 1)
