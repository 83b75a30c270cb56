"""DAM4SAM's test for a frame that shows a distractor and is reliable enough to anchor memory."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from hotc_modal import boxes


@dataclass(frozen=True)
class DistractorSettings:
    """Thresholds of the original tracker."""

    min_score: float = 0.8  # Raising it gives fewer and safer anchors.
    area_tolerance: float = 0.2  # How far the area may be from its recent median.
    area_samples: int = 10
    area_horizon: int = 300  # Frames after which an area is forgotten.
    interval: int = 5  # Frames to wait after a request.
    max_box_ratio: float = 0.7  # Raising it lets nearer and smaller distractors count.


class DistractorWatch:
    """Sees every frame after the first, and says when to ask for a write to the distractor-resolving memory."""

    def __init__(self, settings: DistractorSettings = DistractorSettings()) -> None:
        self._settings = settings
        self._areas: deque[tuple[int, int]] = deque(maxlen=settings.area_samples)
        self._last_request: int | None = None

    def requests_anchor(self, time: int, mask: np.ndarray, score: float, alternatives: Sequence[np.ndarray]) -> bool:
        """Test the winning `(H, W)` mask against the losing ones. A request starts the wait, even if it is vetoed."""
        settings, area = self._settings, np.count_nonzero(mask)
        if not area:
            return False
        self._areas.append((time, int(area)))
        usual = median(past for when, past in self._areas if when > time - settings.area_horizon)
        is_reliable = (
            score > settings.min_score and 1 - settings.area_tolerance <= area / usual <= 1 + settings.area_tolerance
        )
        is_due = time >= 2 and (self._last_request is None or time - self._last_request > settings.interval)
        if is_reliable and is_due and any(box_ratio(mask, other) <= settings.max_box_ratio for other in alternatives):
            self._last_request = time
            return True
        return False


def box_ratio(mask: np.ndarray, alternative: np.ndarray) -> float:
    """Give the area of the mask's box over that of its union with the largest other piece of the alternative."""
    rest = alternative & ~mask
    if not rest.any():
        return 1.0
    _, _, statistics, _ = cv2.connectedComponentsWithStats(rest.view(np.uint8), connectivity=8)
    piece = boxes.corners(statistics[1 + statistics[1:, cv2.CC_STAT_AREA].argmax(), :4])
    own = boxes.corners(boxes.from_mask(mask))
    # The original measures between the outermost pixels' centres.
    own_sides = own[2:] - own[:2] - 1
    union_sides = np.maximum(own[2:], piece[2:]) - np.minimum(own[:2], piece[:2]) - 1
    return 1.0 if union_sides.min() <= 1 else float(own_sides.prod() / union_sides.prod())
