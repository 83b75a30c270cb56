"""What a click does to a mask."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

Click = tuple[float, float, bool]  # x, y, and whether it adds
PROMPT_POINTS = 5


def apply_click(segment: Callable[..., Any], mask: np.ndarray, clicks: Sequence[Click], painted: bool) -> np.ndarray:
    """Give `mask` after the last of `clicks`. The earlier ones on this frame help the model to see what is meant.

    SAM redraws the whole object for every prompt, which would undo brush work elsewhere on the frame. So on a
    `painted` mask a click only adds, or only removes, and only the piece that was clicked on.
    """
    x, y, adds = clicks[-1]
    pixel = _pixel(clicks[-1])
    if not (adds or mask[pixel]):
        return mask
    prompt = _anchored(clicks, mask if adds else _without_stray(mask, clicks))
    answer = segment(points=[click[:2] for click in prompt], labels=[click[2] for click in prompt], mask=mask).mask
    if answer[pixel] != adds:
        # The model holds to its answer, so take the thing under the cursor as an object of its own.
        thing = _piece_at(segment(points=[(x, y)], labels=[1]).mask, pixel)
        answer = mask | thing if adds else mask & ~thing
    return mask ^ _piece_at((answer != mask) & (answer == adds), pixel) if painted else answer


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """Drop every fragment that is not joined to the largest one."""
    pieces = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return pieces == np.bincount(pieces[mask]).argmax() if mask.any() else mask


def _anchored(clicks: Sequence[Click], wanted: np.ndarray) -> list[Click]:
    """Add points spread over what should stay. Given one click alone, SAM often keeps just the part that it is on."""
    prompt = list(clicks)
    rows, columns = np.nonzero(wanted)
    depth = cv2.distanceTransform(np.pad(wanted, 1).astype(np.uint8), cv2.DIST_L2, 3)[rows + 1, columns + 1]
    while len(rows) and len(prompt) < PROMPT_POINTS:
        best = (depth * np.min([np.hypot(columns - x, rows - y) for x, y, _ in prompt], axis=0)).argmax()
        prompt.insert(0, (columns[best] + 0.5, rows[best] + 0.5, True))
    return prompt


def _without_stray(mask: np.ndarray, clicks: Sequence[Click]) -> np.ndarray:
    """Leave out the piece under the last click, unless it is the target: clicked on before, or else the largest."""
    piece = _piece_at(mask, _pixel(clicks[-1]))
    added = [_pixel(click) for click in clicks if click[2]]
    is_target = any(piece[pixel] for pixel in added) if added else (piece & largest_piece(mask)).any()
    return mask if is_target else mask & ~piece


def _piece_at(mask: np.ndarray, pixel: tuple[int, int]) -> np.ndarray:
    pieces = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1]
    return (pieces == pieces[pixel]) & mask


def _pixel(click: Click) -> tuple[int, int]:
    return int(click[1]), int(click[0])
