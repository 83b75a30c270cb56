"""The gate that vetoes a write to the distractor-resolving memory when the mask's spectrum is wrong (Eq. 2 and 3)."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hotc_modal import boxes
from hotc_modal.spectra import median_spectrum, signature, similarity


@dataclass(frozen=True)
class GateSettings:
    """How the thresholds follow from frame 0."""

    identity: float = 0.92  # Raising it vetoes more impostors, and more of the target under other light.
    margin_share: float = 0.25  # Of frame 0's margin over the ring, which on raw radiance is tiny.
    ring_share: float = 0.25  # Of the mask's longer side.
    min_ring: int = 2
    min_pixels: int = 12


class SpectralGate:
    """Calibrated on frame 0's `(H, W, B)` cube and `(H, W)` mask. `abstention` says why it will never veto, if so."""

    def __init__(self, cube: np.ndarray, mask: np.ndarray, settings: GateSettings = GateSettings()) -> None:
        self._settings = settings
        self.abstention: str | None = None
        if np.count_nonzero(mask) < max(settings.min_pixels, cube.shape[-1]):
            self.abstention = "the first mask is too small"
            return
        self._reference = median_spectrum(cube, mask)
        agreement = float(similarity(*(median_spectrum(cube, half) for half in halves(mask))))
        margin = 1 - self._ring_score(cube, mask)
        self.identity_threshold = min(settings.identity, agreement)
        self.margin_threshold = settings.margin_share * margin
        if not signature(self._reference).any():
            self.abstention = "the target's spectrum is flat"
        elif margin <= 1 - agreement + 1e-12:
            self.abstention = "the target's spectrum does not stand out from its surroundings"

    def judge(self, cube: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
        """Give the scores of a non-empty mask, and the `verdict`: accept or veto."""
        score, around = float(similarity(median_spectrum(cube, mask), self._reference)), self._ring_score(cube, mask)
        is_accepted = score >= self.identity_threshold and score - around >= self.margin_threshold
        return {
            "verdict": "accept" if is_accepted else "veto",
            "mask_similarity": score,
            "ring_similarity": around,
            "identity_threshold": self.identity_threshold,
            "margin_threshold": self.margin_threshold,
        }

    def _ring_score(self, cube: np.ndarray, mask: np.ndarray) -> float:
        reach = max(self._settings.min_ring, round(self._settings.ring_share * boxes.from_mask(mask)[2:].max()))
        around = ring(mask, reach)
        return float(similarity(median_spectrum(cube, around), self._reference)) if around.any() else 1.0


def ring(mask: np.ndarray, reach: float) -> np.ndarray:
    """Give the pixels outside a mask that are within `reach` of it."""
    return ~mask & (cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= reach)


def halves(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut a mask of two pixels or more across its longer side, into halves of equal area."""
    width, height = boxes.from_mask(mask)[2:]
    order = np.cumsum(mask).reshape(mask.shape) if height >= width else np.cumsum(mask.T).reshape(mask.T.shape).T
    first = mask & (order <= np.count_nonzero(mask) // 2)
    return first, mask & ~first
