"""Telling a fixed camera from a moving one (section 4.5)."""

from dataclasses import dataclass

import cv2
import numpy as np

from hotc_modal import boxes


@dataclass(frozen=True)
class CameraSettings:
    """Limits on the 90th percentile of the background's motion from frame to frame."""

    pairs: int = 10
    max_shift: float = 0.5  # pixels
    max_scale: float = 0.002
    max_degrees: float = 0.1
    min_corners: int = 8


class CameraWatch:
    """`is_static` is None until enough frame pairs have yielded a transform."""

    def __init__(self, settings: CameraSettings = CameraSettings()) -> None:
        self._settings = settings
        self._motions: list[tuple[float, float, float]] = []
        self.is_static: bool | None = None

    def see(self, before: np.ndarray, after: np.ndarray, target: np.ndarray) -> None:
        """Take two consecutive grey frames, and the target's box in the first."""
        settings = self._settings
        if self.is_static is not None or (motion := self._motion(before, after, target)) is None:
            return
        self._motions.append(motion)
        if len(self._motions) == settings.pairs:
            limits = settings.max_shift, settings.max_scale, settings.max_degrees
            self.is_static = bool((np.percentile(self._motions, 90, axis=0) < limits).all())

    def _motion(self, before: np.ndarray, after: np.ndarray, target: np.ndarray) -> tuple[float, float, float] | None:
        height, width = before.shape
        background = np.full(before.shape, 255, np.uint8)
        left, top, right, bottom = boxes.corners(boxes.snap(target, width, height)).astype(int)
        background[top:bottom, left:right] = 0
        corners = cv2.goodFeaturesToTrack(before, maxCorners=300, qualityLevel=0.01, minDistance=7, mask=background)
        if corners is None:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, None)
        if (kept := found.ravel() == 1).sum() < self._settings.min_corners:
            return None
        transform, _ = cv2.estimateAffinePartial2D(corners[kept], moved[kept], ransacReprojThreshold=1.0)
        if transform is None:
            return None
        centre = np.array([width / 2, height / 2])
        turn = complex(transform[0, 0], transform[1, 0])
        shift = np.linalg.norm(transform @ [*centre, 1] - centre)
        return float(shift), abs(abs(turn) - 1), abs(float(np.angle(turn, deg=True)))
