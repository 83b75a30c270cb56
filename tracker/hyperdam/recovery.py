"""Static-scene recovery: noticing that the mask has spread to a neighbour while the target stayed where it was."""

from dataclasses import dataclass

import cv2
import numpy as np

from hotc_modal import boxes
from tracker.hyperdam.camera import CameraWatch

_PATCH = 32


@dataclass(frozen=True)
class Growth:
    """How a box must have grown from the anchor to be suspect."""

    min_area: float
    min_cover: float
    max_aspect_change: float = 1.35
    min_one_sidedness: float = 0.75


@dataclass(frozen=True)
class RecoverySettings:
    """The authors' thresholds."""

    onset: Growth = Growth(min_area=1.5, min_cover=0.9)
    persistence: Growth = Growth(min_area=1.35, min_cover=0.85)
    min_correlation: float = 0.8  # Of the anchor's old content with what is there now.
    min_lead: float = 0.1  # Of that correlation over the one with the new box's content.
    frames: int = 3  # Raising it recovers later and more surely.


class StaticRecovery:
    """Sees every frame with the gated branch's box, and fires at most once."""

    def __init__(self, picture: np.ndarray, box: np.ndarray, settings: RecoverySettings = RecoverySettings()) -> None:
        self._settings, self.camera = settings, CameraWatch()
        self._grey, self._box, self._last_seen = _grey(picture), box, box
        self._anchor, self._content = box, _patch(self._grey, box)
        self._streak = 0

    def restart_box(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray | None:
        """Give the box to restart from on this frame, if any. `box` is NaN when the mask is empty."""
        settings = self._settings
        if self.camera.is_static is False or self._streak == settings.frames:
            return None
        grey = _grey(picture)
        self.camera.see(self._grey, grey, self._last_seen)
        if self._streak and self._is_suspect(grey, box, settings.persistence):
            self._streak += 1
        elif self.camera.is_static and boxes.present(self._box):
            self._anchor, self._content = self._box, _patch(self._grey, self._box)
            self._streak = int(self._is_suspect(grey, box, settings.onset))
        else:
            self._streak = 0
        self._grey, self._box, self._last_seen = grey, box, box if boxes.present(box) else self._last_seen
        return self._anchor if self._streak == settings.frames else None

    def _is_suspect(self, grey: np.ndarray, box: np.ndarray, growth: Growth) -> bool:
        if not has_grown(self._anchor, box, growth):
            return False
        stayed, followed = (float(self._content @ _patch(grey, place)) for place in (self._anchor, box))
        return stayed >= self._settings.min_correlation and stayed - followed >= self._settings.min_lead


def has_grown(anchor: np.ndarray, box: np.ndarray, growth: Growth) -> bool:
    """Tell whether `box` is `anchor` grown towards one side or corner, keeping its shape."""
    if boxes.area(box) < growth.min_area * boxes.area(anchor) or boxes.visibility(box, anchor) < growth.min_cover:
        return False
    aspect = (box[2] / box[3]) / (anchor[2] / anchor[3])
    left, top, right, bottom = outward = boxes.side_offsets(anchor, box)
    one_sidedness = (abs(left - right) + abs(top - bottom)) / outward.sum()
    return bool(max(aspect, 1 / aspect) <= growth.max_aspect_change and one_sidedness >= growth.min_one_sidedness)


def _grey(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _patch(grey: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Give a box's content with zero mean and unit length, so that a dot product is ZNCC."""
    x, y, width, height = boxes.snap(box, *grey.shape[::-1]).astype(int)
    content = cv2.resize(grey[y : y + height, x : x + width], (_PATCH, _PATCH), interpolation=cv2.INTER_AREA)
    centred = content.ravel() - content.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)
