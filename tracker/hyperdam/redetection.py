"""Searching the cube for a lost target, near where its path leads."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from hotc_modal import boxes
from tracker.hyperdam.materials import Materials
from tracker.hyperdam.spectral_choice import Habit


@dataclass(frozen=True)
class SearchSettings:
    """Distances are in lengths of the target."""

    reach: float = 1.0
    reach_a_frame: float = 0.15  # Raising it finds a target that turned while hidden, and more look-alikes.
    max_reach: float = 3.0
    survey_reach: float = 5.0  # Beyond every search, or a twin that was in view all along would be found.
    path: int = 8  # Frames over which the velocity is taken.
    coasting: int = 12  # Frames for which that velocity is believed.
    survey_interval: int = 5
    min_rival_area: float = 0.25  # Of the target's.


class Search:
    """Knows the target's path, and its rivals: other things in view that are made of the same."""

    def __init__(self, materials: Materials, habit: Habit, settings: SearchSettings = SearchSettings()) -> None:
        self._materials, self._habit, self._settings = materials, habit, settings
        self._path: deque[tuple[int, np.ndarray]] = deque(maxlen=settings.path)
        self._rivals = np.empty((0, 2))
        self._surveyed: int | None = None

    def see(self, time: int, cube: np.ndarray, mask: np.ndarray) -> None:
        """Take a non-empty mask that is believed to be the target."""
        settings, box = self._settings, boxes.from_mask(mask)
        self._path.append((time, boxes.centre(box)))
        is_whole = self._habit.is_whole(mask)  # Else its own other parts would pass for rivals.
        if is_whole and (self._surveyed is None or time - self._surveyed >= settings.survey_interval):
            others = self._blobs(cube, self._window(mask.shape, boxes.centre(box), settings.survey_reach) & ~mask)
            large = (blob for blob in others if np.count_nonzero(blob) >= settings.min_rival_area * self._habit.area)
            self._rivals, self._surveyed = np.reshape([_centre(blob) for blob in large], (-1, 2)), time

    def candidate(self, time: int, cube: np.ndarray) -> np.ndarray | None:
        """Give the largest `(H, W)` patch of the target's materials that is nearer its path than any rival's place."""
        settings, (first_time, first), (last_time, last) = self._settings, self._path[0], self._path[-1]
        expected = last + (last - first) / max(1, last_time - first_time) * min(time - last_time, settings.coasting)
        reach = min(settings.reach + settings.reach_a_frame * (time - last_time), settings.max_reach)
        window = self._window(cube.shape, expected, reach)
        for blob in self._blobs(cube, window):
            distances = np.linalg.norm(np.vstack([expected, self._rivals]) - _centre(blob), axis=1)
            if distances.argmin() == 0:
                return blob
        return None

    def _window(self, shape: tuple[int, ...], centre: np.ndarray, reach: float) -> np.ndarray:
        half = (reach + 0.5) * self._habit.size.max()
        x, y, width, height = boxes.snap([*(centre - half), 2 * half, 2 * half], shape[1], shape[0]).astype(int)
        window = np.zeros(shape[:2], bool)
        window[y : y + height, x : x + width] = True
        return window

    def _blobs(self, cube: np.ndarray, where: np.ndarray) -> list[np.ndarray]:
        """Give the patches that could be the target or a part of it, largest first."""
        own = cv2.medianBlur(self._materials.own(cube, where).view(np.uint8), 3)
        count, labels = cv2.connectedComponents(cv2.dilate(own, np.ones((3, 3), np.uint8)))
        labels *= own
        largest = 1 + np.argsort(-np.bincount(labels.ravel(), minlength=count)[1:])[:8]
        return [blob for blob in (labels == label for label in largest) if self._habit.fits(blob)]


def _centre(mask: np.ndarray) -> np.ndarray:
    return boxes.centre(boxes.from_mask(mask))
