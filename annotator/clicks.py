"""What a click does to a mask.

SAM redraws the whole object for every prompt, which would undo brush work elsewhere on the frame. So a click only
adds or only removes, and only the piece that was clicked on.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

Click = tuple[float, float, bool]  # x, y, and whether it adds


def apply_click(segment: Callable[..., Any], mask: np.ndarray, clicks: Sequence[Click]) -> np.ndarray:
    """Give `mask` after the last of `clicks`. The earlier ones on this frame help the model to see what is meant."""
    x, y, adds = clicks[-1]
    pixel = int(y), int(x)
    if mask[pixel] == adds:
        return mask
    points, labels = [click[:2] for click in clicks], [int(click[2]) for click in clicks]
    if not any(labels):
        points, labels = [*_deepest(mask, away_from=pixel), *points], [1, *labels]
    change = segment(points=points, labels=labels, mask=mask if mask.any() else None).mask != mask
    if not change[pixel]:
        # The model holds to its answer, so take the thing under the cursor as an object of its own.
        change = segment(points=[(x, y)], labels=[1]).mask
    piece = _piece_at(change & (mask != adds), pixel)
    return mask ^ piece


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """Drop every fragment that is not joined to the largest one."""
    pieces = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return pieces == np.bincount(pieces[mask]).argmax() if mask.any() else mask


def _piece_at(mask: np.ndarray, pixel: tuple[int, int]) -> np.ndarray:
    pieces = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1]
    return (pieces == pieces[pixel]) & mask


def _deepest(mask: np.ndarray, away_from: tuple[int, int]) -> list[tuple[float, float]]:
    """Give a point that is well inside the mask and far from the click, to stand for what should stay."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    rows, columns = np.nonzero(mask)
    best = (depth[rows, columns] * np.hypot(rows - away_from[0], columns - away_from[1])).argmax()
    return [(columns[best] + 0.5, rows[best] + 0.5)]
