"""What the target is made of, learnt from the first frame, and which pixels of a later frame are made of the same."""

from dataclasses import dataclass

import cv2
import numpy as np

from hotc_modal import boxes
from tracker.hyperdam.spectral_gate import ring

_SAMPLES = 2000
_ROUNDS = 8
_RIM = 6
_DIMMEST = 0.25


@dataclass(frozen=True)
class MaterialSettings:
    """How finely the scene is described, and how sure the first frame must be."""

    target_materials: int = 6
    background_materials: int = 24
    pixels_a_material: int = 20
    tolerance: float = 1.7  # Times a material's radius. Raising it lets look-alikes in.
    same: float = 0.6  # Times the radius, within which a material of the scene is one of the target's.
    min_close: float = 0.3  # Share of a region that must lie within the radius itself.
    min_contrast: float = 1.25  # Radii from the target to a typical material of the scene. Low signal fails this.
    min_separation: float = 0.7  # How much more of the target than of its surroundings must count as its own.


class Materials:
    """Spectra are compared by shape, whitened by how the scene's own materials vary: by noise, shading and texture.

    So a difference that the false colour hides counts in full, and the camera's noisy bands count little.
    """

    def __init__(self, cube: np.ndarray, mask: np.ndarray, settings: MaterialSettings = MaterialSettings()) -> None:
        self._settings, self.separates = settings, False
        outside = ~(mask | ring(mask, 2))
        if min(np.count_nonzero(mask), np.count_nonzero(outside)) < max(settings.pixels_a_material, cube.shape[-1]):
            return
        spectra = _thinned(cube[core(mask)])
        target = _shapes(spectra)
        count = int(np.clip(len(target) // settings.pixels_a_material, 1, settings.target_materials))
        self._target, target_spread = _cluster(target, count)
        self._scene, scene_spread = _cluster(_shapes(_thinned(cube[outside])), settings.background_materials)
        variances, axes = np.linalg.eigh(target_spread + scene_spread)
        self._whitening = (axes / np.sqrt(variances + 0.02 * variances.mean() + 1e-9)).astype(np.float32)
        self._radii = _radii(self._distances(target, self._target))
        is_kept = ~self._are_leaks(target, _shapes(_thinned(cube[outside & ring(mask, _RIM)])))
        if not is_kept.any():
            return
        self._target, self._radii = self._target[is_kept], self._radii[is_kept]
        contrasts = (self._distances(self._scene, self._target) / self._radii).min(1)
        # Where the scene holds the very same material, which of the two is nearer would be decided by noise.
        self._others = self._scene[contrasts > settings.same]
        self._brightness, self._exposure = max(float(spectra.mean()), 1e-9), 1.0
        self._scene_light = self._target_light = np.ones(cube.shape[-1], np.float32)
        self._first_drift = self._drift(_sampled(cube), self._scene)
        around = outside & ring(mask, boxes.from_mask(mask)[2:].max())
        own = self.own(cube, mask | around)
        separation = share(own, core(mask)) - share(own, around)
        self.separates = bool(separation >= settings.min_separation and np.median(contrasts) >= settings.min_contrast)

    def own(self, cube: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Give the part of an `(H, W)` mask that is near a material of the target, and nearer than to any other."""
        spectra, settings = cube[where] / self._scene_light, self._settings
        distances = self._distances(_shapes(spectra / self._target_light), self._target)
        # Shot noise blurs a spectrum's shape when the light is dimmer than in the first frame.
        radii_away = (distances / self._radii).min(1) * np.sqrt(min(1.0, self._exposure))
        is_near = radii_away <= settings.tolerance
        to_others = self._distances(_shapes(spectra[is_near]), self._others).min(1, initial=np.inf)
        is_near[is_near] = distances[is_near].min(1) < to_others
        near = np.zeros_like(where)
        near[where] = is_near
        # A similar material has many pixels at the edge of the tolerance, and few well within it.
        count, labels = cv2.connectedComponents(near.view(np.uint8), connectivity=8)
        sizes, close = (
            np.bincount(labels[where][part], minlength=count) for part in (is_near, is_near & (radii_away <= 1))
        )
        return (close > settings.min_close * sizes)[labels]

    def follow_scene(self, cube: np.ndarray) -> None:
        """Follow the colour of the light on the whole frame, which works while the target is hidden too."""
        spectra = _sampled(cube)
        # A saturated frame can throw the estimate so far that it would not find its own way back.
        lights = self._scene_light, np.ones_like(self._scene_light)
        self._scene_light = min(
            lights, key=lambda light: np.median(self._distances(_shapes(spectra / light), self._scene).min(1))
        )
        for _ in range(2):
            drift = self._drift(spectra / self._scene_light, self._scene) / self._first_drift
            self._scene_light = _shapes(self._scene_light[None] * drift)[0]

    def follow_target(self, cube: np.ndarray, mask: np.ndarray, rate: float) -> None:
        """Take `rate` of the drift in a trusted, non-empty mask's spectra as a change in the light that falls on it."""
        spectra = _thinned(cube[mask])
        drift = self._drift(spectra / (self._scene_light * self._target_light), self._target)
        self._target_light = _shapes(self._target_light[None] * drift**rate)[0]
        self._exposure += rate * (max(_DIMMEST, float(spectra.mean()) / self._brightness) - self._exposure)

    def _are_leaks(self, inside: np.ndarray, rim: np.ndarray) -> np.ndarray:
        """Tell which materials are about as common just outside the first mask as in it: a loose mask let them in."""
        counts = [
            (self._distances(shapes, self._target) <= self._radii).sum(0) / max(1, len(shapes))
            for shapes in (inside, rim)
        ]
        return counts[1] >= 0.5 * counts[0]

    def _drift(self, spectra: np.ndarray, materials: np.ndarray) -> np.ndarray:
        """Give each band's median ratio of spectra to their nearest materials."""
        shapes = _shapes(spectra)
        ratios = (shapes + 1e-3) / (materials[self._distances(shapes, materials).argmin(1)] + 1e-3)
        return np.median(ratios, axis=0).clip(0.5, 2) if (shapes > 0).mean() > 0.5 else np.ones_like(shapes[0])

    def _distances(self, shapes: np.ndarray, materials: np.ndarray) -> np.ndarray:
        return np.sqrt(_squared_distances((shapes - 1) @ self._whitening, (materials - 1) @ self._whitening))


def core(mask: np.ndarray) -> np.ndarray:
    """Give a mask without its rim, whose spectra are mixed, unless the rim is most of it."""
    inner = cv2.erode(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool)
    return inner if 2 * np.count_nonzero(inner) >= np.count_nonzero(mask) else mask


def share(part: np.ndarray, whole: np.ndarray) -> float:
    """Give the share of `whole` that `part` covers, which is 0 if there is no whole."""
    return float(np.count_nonzero(part & whole) / max(1, int(np.count_nonzero(whole))))


def _radii(distances: np.ndarray) -> np.ndarray:
    """Give, from `(N, K)` distances, the one within which 90% of each material's pixels lie. Dark ones are noisier."""
    nearest, least = distances.argmin(1), distances.min(1)
    overall = np.quantile(least, 0.9)
    members = (least[nearest == material] for material in range(distances.shape[1]))
    return np.array([np.quantile(own, 0.9) if len(own) >= 10 else overall for own in members]).clip(
        1e-6, 1.5 * overall + 1e-6
    )


def _shapes(spectra: np.ndarray) -> np.ndarray:
    values = spectra.astype(np.float32, copy=False)
    return values / np.maximum(values.mean(1, keepdims=True), 1e-9)


def _sampled(cube: np.ndarray) -> np.ndarray:
    return _thinned(cube.reshape(-1, cube.shape[-1]))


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
