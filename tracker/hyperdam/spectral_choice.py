"""Using the target's materials to choose among SAM's candidates, and to cut off what is made of something else."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from hotc_modal import boxes
from tracker.hyperdam.materials import core, share

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class ChoiceSettings:
    """Purity is the share of a mask made of the target's materials; the rest is foreign."""

    min_usual_purity: float = 0.6  # Below this, frame 0 no longer describes the target, and spectra stay out.
    purity_rate: float = 0.1
    match: float = 0.7  # Of the usual purity, for a mask to be the target.
    min_area: float = 0.1  # Of the usual area, for what is left of a mask to count.
    whole_area: float = 0.7
    max_area: float = 1.5  # Of the usual area, for a mask that SAM did not choose.
    min_change: float = 0.05  # In box IoU. A smaller correction is not worth overruling SAM.
    history: int = 30


class Habit:
    """The size and purity that the target has had of late."""

    def __init__(self, mask: np.ndarray, purity: float, settings: ChoiceSettings = ChoiceSettings()) -> None:
        self._settings, self.purity = settings, purity
        self._sizes: deque[tuple[float, ...]] = deque(maxlen=settings.history)
        self.see(mask, purity)

    def see(self, mask: np.ndarray, purity: float) -> None:
        """Take a non-empty mask that is believed to be the target."""
        self._sizes.append((*boxes.from_mask(mask)[2:], float(np.count_nonzero(mask))))
        self.purity += self._settings.purity_rate * (purity - self.purity)
        # The upper quartile, because occlusion only ever makes a mask smaller.
        *size, self.area = np.quantile(self._sizes, 0.75, axis=0)
        self.size = np.array(size)

    @property
    def is_reliable(self) -> bool:
        """Whether spectra may overrule SAM."""
        return self.purity >= self._settings.min_usual_purity

    def matches(self, purity: float) -> bool:
        """Tell whether a mask of this purity is made of what the target is."""
        return purity >= self._settings.match * self.purity

    def fits(self, mask: np.ndarray) -> bool:
        """Tell whether a mask is as large as the target, or a visible part of it, could be."""
        return bool(self._settings.min_area <= np.count_nonzero(mask) / self.area <= self._settings.max_area)

    def is_whole(self, mask: np.ndarray) -> bool:
        """Tell whether a mask shows most of the target."""
        return bool(np.count_nonzero(mask) >= self._settings.whole_area * self.area)

    def is_outgrown(self, mask: np.ndarray) -> bool:
        """Tell whether a mask's box is longer than usual on either side."""
        return bool((boxes.from_mask(mask)[2:] > (1 + self._settings.min_change) * self.size).any())


def purity(mask: np.ndarray, own: np.ndarray) -> float:
    """Give the share of a mask's core that is the target's own; 0 for an empty mask."""
    return share(own, core(mask))


def choose(
    candidates: np.ndarray, winner: int, own: np.ndarray, habit: Habit, settings: ChoiceSettings = ChoiceSettings()
) -> int | np.ndarray | None:
    """Give the number of the right one of `(K, H, W)` candidates, or a cut mask, or None if none shows the target."""
    mask = candidates[winner]
    is_match = habit.matches(purity(mask, own))
    wanted = without_strays(mask, own)
    # A side of the target that frame 0 did not show is foreign too, but it does not make the target larger.
    if not is_match or habit.is_outgrown(wanted):
        wanted = _cut(wanted, own)
    if is_match and (not wanted.any() or _box_iou(wanted, mask) > 1 - settings.min_change):
        return winner
    others = [
        index
        for index, other in enumerate(candidates)
        if index != winner and habit.fits(other) and habit.matches(purity(other, own))
    ]
    if habit.fits(wanted) and habit.matches(purity(wanted, own)):
        return next(
            (index for index in others if _box_iou(candidates[index], wanted) > 1 - settings.min_change), wanted
        )
    if is_match:
        return winner
    return max(others, key=lambda index: np.count_nonzero(candidates[index] & own), default=None)


def without_strays(mask: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Drop the separate pieces of a mask that have next to nothing of the target in them."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
    sizes, own_sizes = (np.bincount(labels[part], minlength=count) for part in (mask, mask & own))
    return (own_sizes > 0.2 * sizes)[labels]


def _cut(mask: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Keep the target's own regions and their mixed rims, but not lone pixels that match by chance."""
    solid = cv2.medianBlur((mask & own).view(np.uint8), 3)
    count, labels = cv2.connectedComponents(solid, connectivity=8)
    sizes = np.bincount(labels[solid > 0], minlength=count)
    solid = (sizes > max(2, 0.03 * sizes.max()))[labels].view(np.uint8)
    # Thin limbs are lost above, and come back where they hang on to what was kept.
    _, labels = cv2.connectedComponents((mask & own).view(np.uint8) | solid, connectivity=4)
    kept = np.isin(labels, np.unique(labels[solid > 0]))
    return mask & cv2.dilate(kept.view(np.uint8), _CROSS).view(bool)


def _box_iou(first: np.ndarray, second: np.ndarray) -> float:
    return float(boxes.iou(boxes.from_mask(first), boxes.from_mask(second)))
