"""Box arithmetic.

A box is `(x, y, width, height)` in 0-based pixels of the cube, and an absent box is NaN. Every function takes one box
or an array `(..., 4)` of them and returns float64. Sides are always in the order left, top, right, bottom.
"""

import reprlib

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal.errors import DataError, HotcError

FORMATS = ("xywh", "xyxy", "cxcywh")
_OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])


def as_boxes(boxes: ArrayLike) -> np.ndarray:
    """Copy `boxes` into a float64 array `(..., 4)`."""
    try:
        array = np.array(boxes, dtype=np.float64)
    except (TypeError, ValueError):
        raise HotcError(f"boxes are numbers of shape (..., 4), not {reprlib.repr(boxes)}") from None
    if array.shape[-1:] != (4,):
        raise HotcError(f"boxes have shape (..., 4), not {array.shape}")
    return array


def present(boxes: ArrayLike) -> np.ndarray:
    """Tell which boxes are finite and have a positive width and height."""
    array = as_boxes(boxes)
    return np.logical_and(np.isfinite(array).all(-1), (array[..., 2:] > 0).all(-1))


def mark_absent(boxes: ArrayLike) -> np.ndarray:
    """Replace every spelling of an absent box, such as `-1,-1,-1,-1` or a width of 0, with NaN."""
    return np.where(present(boxes)[..., None], as_boxes(boxes), np.nan)


def from_mask(mask: ArrayLike) -> np.ndarray:
    """Give the tight box of each `(..., H, W)` mask, or NaN for an empty one.

    >>> from_mask([[0, 0, 0], [0, 1, 1]]).tolist()
    [1.0, 1.0, 2.0, 1.0]
    """
    mask = np.asarray(mask, dtype=bool)
    if mask.ndim < 2:
        raise HotcError(f"a mask has shape (..., H, W), not {mask.shape}")
    columns, rows = mask.any(-2), mask.any(-1)
    left, top = columns.argmax(-1), rows.argmax(-1)
    right = mask.shape[-1] - np.flip(columns, -1).argmax(-1)
    bottom = mask.shape[-2] - np.flip(rows, -1).argmax(-1)
    return np.where(rows.any(-1, keepdims=True), np.stack([left, top, right - left, bottom - top], -1), np.nan)


def convert(boxes: ArrayLike, source: str, target: str) -> np.ndarray:
    """Convert between `xywh`, `xyxy` (the far corner is exclusive) and `cxcywh`.

    >>> convert([10, 20, 4, 6], "xywh", "cxcywh").tolist()
    [12.0, 23.0, 4.0, 6.0]
    """
    for name in (source, target):
        if name not in FORMATS:
            raise HotcError(f"unknown box format {name!r}; use one of {', '.join(FORMATS)}")
    array = as_boxes(boxes)
    first, second = array[..., :2], array[..., 2:]
    if source == "xyxy":
        second -= first
    elif source == "cxcywh":
        first -= second / 2
    if target == "xyxy":
        second += first
    elif target == "cxcywh":
        first += second / 2
    return array


def corners(boxes: ArrayLike) -> np.ndarray:
    """Give `(left, top, right, bottom)`."""
    return convert(boxes, "xywh", "xyxy")


def centre(boxes: ArrayLike) -> np.ndarray:
    """Give `(..., 2)` centres."""
    return convert(boxes, "xywh", "cxcywh")[..., :2]


def area(boxes: ArrayLike) -> np.ndarray:
    """Give areas in square pixels; an absent box has none."""
    return np.where(present(boxes), as_boxes(boxes)[..., 2:].prod(-1), 0.0)


def intersection(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Give the area that each pair of boxes shares."""
    a, b = corners(first), corners(second)
    extent = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.where(present(first) & present(second), extent.clip(min=0).prod(-1), 0.0)


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Give intersection over union, pair by pair with broadcasting. It is 0 where either box is absent.

    >>> float(iou([0, 0, 2, 2], [1, 0, 2, 2]))
    0.3333333333333333
    """
    shared = intersection(first, second)
    # Areas that round as the intersection does give equal boxes exactly 1, which the last success threshold needs.
    union = intersection(first, first) + intersection(second, second) - shared
    return shared / np.where(union > 0, union, 1.0)


def clip(boxes: ArrayLike, width: int, height: int) -> np.ndarray:
    """Cut boxes to a frame of this size. A box wholly outside becomes absent."""
    return mark_absent(convert(corners(boxes).clip(0, [width, height, width, height]), "xyxy", "xywh"))


def snap(boxes: ArrayLike, width: int, height: int) -> np.ndarray:
    """Round each side to a whole pixel inside the frame, keeping at least one pixel of width and height."""
    sides, size = np.rint(corners(boxes)), np.array([width, height])
    near = sides[..., :2].clip(0, size - 1)
    return np.concatenate([near, sides[..., 2:].clip(near + 1, size) - near], -1) + 0.0  # + 0.0 turns -0.0 into 0.0


def side_offsets(modal: ArrayLike, amodal: ArrayLike) -> np.ndarray:
    """Give how far `amodal` reaches beyond `modal` on each side, in pixels, and never less than 0.

    >>> side_offsets([10, 10, 5, 5], [8, 11, 10, 4]).tolist()
    [2.0, 0.0, 3.0, 0.0]
    """
    return np.maximum((corners(amodal) - corners(modal)) * _OUTWARD, 0.0) + 0.0


def expand(boxes: ArrayLike, offsets: ArrayLike) -> np.ndarray:
    """Move each side outward by its offset (Eq. 4).

    >>> expand([10, 10, 5, 5], [2, 0, 3, 0]).tolist()
    [8.0, 10.0, 10.0, 5.0]
    """
    array, sides = as_boxes(boxes), as_boxes(offsets)
    return np.concatenate([array[..., :2] - sides[..., :2], array[..., 2:] + sides[..., :2] + sides[..., 2:]], -1)


def visibility(modal: ArrayLike, amodal: ArrayLike) -> np.ndarray:
    """Give the share of the amodal box that the modal box covers: 0 when hidden, NaN without an amodal box."""
    whole = area(amodal)
    return intersection(modal, amodal) / np.where(whole > 0, whole, np.nan)


def check_prompt(box: ArrayLike, width: int, height: int, source: object) -> np.ndarray:
    """Return `box` if a tracker can start from it in a frame of this size. `source` names it in errors."""
    array = as_boxes(box)
    if array.ndim != 1:
        raise DataError(f"{source}: the initial box has shape (4,), not {array.shape}; give x,y,width,height")
    subject = f"{source}: the initial box {','.join(f'{value:g}' for value in array)}"
    if not present(array):
        raise DataError(f"{subject} is empty; give x,y,width,height with a positive width and height")
    if (np.abs(array) <= 1).all() and (array % 1).any():
        raise DataError(f"{subject} is in fractions of the frame; give pixels of the {width}x{height} frame")
    # Official boxes can overhang the edge, but one that is mostly outside is in another frame's coordinates.
    if area(clip(array, width, height)) < max(1.0, 0.25 * float(area(array))):
        raise DataError(f"{subject} lies outside the {width}x{height} frame; give pixels of the cube, not the mosaic")
    return array
