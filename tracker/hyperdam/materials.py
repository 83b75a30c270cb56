"""What the target is made of, learnt from the first frame, and which pixels of a later frame are made of the same."""

from dataclasses import dataclass

import cv2
import numpy as np

from hotc_modal import boxes
from tracker.hyperdam.spectral_gate import ring

_SAMPLES = 3000
_ROUNDS = 8
_MAX_DIMMING = 4


@dataclass(frozen=True)
class MaterialSettings:
    """How finely the scene is described, and how sure the first frame must be."""

    target_materials: int = 6
    background_materials: int = 24
    pixels_a_material: int = 20
    tolerance: float = 1.7  # Times the distance within which 90% of the target lies. Raising it lets look-alikes in.
    min_separation: float = 0.7  # How much more of the target than of its surroundings must count as its own.


class Materials:
    """Spectra are compared by shape, whitened by how the scene's own materials vary: by noise, shading and texture.

    So a difference that the false colour hides counts in full, and the camera's noisy bands count little.
    """

    def __init__(self, cube: np.ndarray, mask: np.ndarray, settings: MaterialSettings = MaterialSettings()) -> None:
        self._settings, self._light = settings, np.ones(cube.shape[-1], np.float32)
        self.separates = False
        outside = ~(mask | ring(mask, 2))
        if min(np.count_nonzero(mask), np.count_nonzero(outside)) < max(settings.pixels_a_material, cube.shape[-1]):
            return
        spectra = _thinned(cube[core(mask)])
        target, background = self._shapes(spectra), self._shapes(_thinned(cube[outside]))
        count = int(np.clip(len(target) // settings.pixels_a_material, 1, settings.target_materials))
        self._target, target_spread = _cluster(target, count)
        self._background, background_spread = _cluster(background, settings.background_materials)
        variances, axes = np.linalg.eigh(target_spread + background_spread)
        self._whitening = (axes / np.sqrt(variances + 0.02 * variances.mean() + 1e-9)).astype(np.float32)
        distances = self._distances(target, self._target)
        self._radius = settings.tolerance * np.quantile(distances.min(1), 0.9)
        members = distances.argmin(1)[:, None] == np.arange(count)
        self._brightness = spectra.mean(1) @ members / np.maximum(members.sum(0), 1)
        around = outside & ring(mask, boxes.from_mask(mask)[2:].max())
        own = self.own(cube, mask | around)
        self.separates = share(own, core(mask)) - share(own, around) >= settings.min_separation

    def own(self, cube: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Give the part of an `(H, W)` mask that is near a material of the target, and nearer than to any other."""
        spectra = cube[where]
        shapes = self._shapes(spectra)
        distances = self._distances(shapes, self._target)
        # Shot noise blurs the shape of a pixel that is darker than its material was in the first frame.
        dimming = self._brightness[distances.argmin(1)] / np.maximum(spectra.mean(1), 1e-9)
        distance = distances.min(1)
        is_own = distance <= self._radius * np.sqrt(dimming.clip(1, _MAX_DIMMING))
        is_own[is_own] = distance[is_own] < self._distances(shapes[is_own], self._background).min(1)
        own = np.zeros_like(where)
        own[where] = is_own
        return own

    def follow_light(self, cube: np.ndarray, mask: np.ndarray, rate: float) -> None:
        """Take `rate` of the drift in a trusted, non-empty mask's spectra as a change in the colour of the light."""
        shapes = self._shapes(_thinned(cube[mask]))
        expected = self._target[self._distances(shapes, self._target).argmin(1)]
        drift = (shapes.mean(0) + 1e-3) / (expected.mean(0) + 1e-3)
        self._light = self._light * drift**rate

    def _shapes(self, spectra: np.ndarray) -> np.ndarray:
        balanced = spectra.astype(np.float32) / self._light
        return balanced / np.maximum(balanced.mean(1, keepdims=True), 1e-9)

    def _distances(self, shapes: np.ndarray, materials: np.ndarray) -> np.ndarray:
        return np.sqrt(_squared_distances((shapes - 1) @ self._whitening, (materials - 1) @ self._whitening))


def core(mask: np.ndarray) -> np.ndarray:
    """Give a mask without its rim, whose spectra are mixed, unless the rim is most of it."""
    inner = cv2.erode(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool)
    return inner if 2 * np.count_nonzero(inner) >= np.count_nonzero(mask) else mask


def share(part: np.ndarray, whole: np.ndarray) -> float:
    """Give the share of `whole` that `part` covers, which is 0 if there is no whole."""
    return float(np.count_nonzero(part & whole) / max(1, np.count_nonzero(whole)))


def _thinned(spectra: np.ndarray) -> np.ndarray:
    return spectra[np.linspace(0, len(spectra) - 1, min(len(spectra), _SAMPLES)).astype(int)]


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)).clip(min=0)


def _cluster(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give k-means centres, and the covariance around them. OpenCV's own seeding would depend on earlier calls."""
    rng = np.random.default_rng(0)
    centres = points[[len(points) // 2]]
    while len(centres) < min(count, len(points)):
        weights = _squared_distances(points, centres).min(1).astype(np.float64) + 1e-12
        centres = np.vstack([centres, points[rng.choice(len(points), p=weights / weights.sum())]])
    start = _squared_distances(points, centres).argmin(1).astype(np.int32)[:, None]
    stop = (cv2.TERM_CRITERIA_MAX_ITER, _ROUNDS, 0)
    _, labels, centres = cv2.kmeans(points, len(centres), start, stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)
    return centres, np.cov(points - centres[labels.ravel()], rowvar=False)
