"""The rule that a learned head has to beat: keep the last full size."""

import numpy as np

from hotc_modal import boxes

_WINDOW = 30  # Frames.
_FULL = 0.8  # Of the largest box area in the window.


def last_full_size(found: np.ndarray) -> np.ndarray:
    """Give `(N, 4)` offsets that grow each shrunken box of `(N, 4)` to the size of the last full one.

    The growth goes towards where that box would be, had it kept its speed.
    """
    areas, centres = boxes.area(found), boxes.centre(found)
    offsets = np.zeros_like(found)
    full: list[int] = []
    for frame in np.flatnonzero(areas).tolist():
        if not full or areas[frame] >= _FULL * areas[max(0, frame - _WINDOW) : frame + 1].max():
            full.append(frame)
            continue
        earlier, last = full[-5:][0], full[-1]
        expected = centres[last] + (centres[last] - centres[earlier]) * (frame - last) / max(1, last - earlier)
        missing = (found[last, 2:] - found[frame, 2:]).clip(min=0)
        far = (missing / 2 + expected - centres[frame]).clip(0, missing)
        offsets[frame] = *(missing - far), *far
    return offsets
