"""Helping the smoother where it is weak: beside a gap, where only a sliver of the target shows, and in long gaps."""

import numpy as np

from hotc_modal import boxes

_REACH = 12  # Frames on each side in which the target may be going or coming.
_LONG_GAP = 40
_WHOLE = 0.8  # Of the largest area within that reach.


def stretches(flags: np.ndarray) -> list[list[int]]:
    """Give the start and end of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def widen_gaps(hidden: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Extend each gap that the target came out of again, as far as the first frames that show it nearly whole."""
    widened = hidden.copy()
    for start, end in stretches(hidden):
        sides = np.arange(start - 1, max(start - 1 - _REACH, -1), -1), np.arange(end, min(end + _REACH, len(areas)))
        for side in sides if end < len(areas) else ():
            widened[side[: np.argmax(areas[side] >= _WHOLE * areas[side].max())]] = True
    widened[0] = False
    return widened


def slide_over(filled: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Move and grow `(N, 4)` boxes as little as lets each cover what is visible, where anything is."""
    size = np.fmax(filled[:, 2:], visible[:, 2:])
    corner = np.fmin(np.fmax(boxes.centre(filled) - size / 2, boxes.corners(visible)[:, 2:] - size), visible[:, :2])
    return np.concatenate([corner.clip(min=0), size], 1)


def steady_long_gaps(track: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Bridge long gaps in a straight line, and stop coasting in a last one. Over many frames, velocities are noise."""
    steadied = track.copy()
    for start, end in stretches(hidden):
        if end == len(track):
            steadied[start + _REACH :] = track[min(start + _REACH, end - 1)]
        elif end - start > _LONG_GAP:
            steadied[start:end] = np.linspace(track[start - 1], track[end], end - start + 2)[1:-1]
    return steadied
