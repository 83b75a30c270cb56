"""Materials, and what a simulated camera makes of them.

The official band centres are unknown, so spectra lie on an axis from 0 to 1 that stands for no wavelengths.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from hotc_modal.sensors import Sensor

FULL_SCALE = 1023
_AXIS = np.linspace(0, 1, 64)
_COUNTS_PER_ELECTRON = 0.12
_READ_NOISE = 0.9  # Counts.
_DISPLAY_GAMMA = np.rint(255 * np.linspace(0, 1, 4096) ** (1 / 1.8)).astype(np.uint8)


def _bumps(centres: np.ndarray, widths: np.ndarray | float) -> np.ndarray:
    return np.exp(-0.5 * ((_AXIS[:, None] - centres) / widths) ** 2).T


@dataclass(frozen=True)
class Optics:
    """One sensor's filters. A material is its reflectance in each band, `(B,)`."""

    position: np.ndarray  # (B,) each band's place on the axis
    response: np.ndarray  # (B, axis), rows summing to 1
    gain: np.ndarray  # (B,) counts from a white surface, relative to the strongest band
    to_colour: np.ndarray  # (B, 3) from reflectance to linear false colour

    def material(self, rng: np.random.Generator, lightness: float, contrast: float) -> np.ndarray:
        """Draw a smooth reflectance: one absorption edge and a few bands, `contrast` strong in log units."""
        edge = np.tanh((_AXIS - rng.uniform(0.15, 0.85)) / rng.uniform(0.08, 0.3)) * rng.normal(0, 0.7)
        curve = edge + rng.normal(0, 0.7, 5) @ _bumps(rng.random(5), rng.uniform(0.05, 0.2, 5))
        reflectance = self.response @ np.exp(contrast * curve)
        return (reflectance * min(lightness / reflectance.mean(), 0.9 / reflectance.max())).clip(min=0.02)

    def metamer(self, rng: np.random.Generator, material: np.ndarray, difference: float) -> np.ndarray:
        """Give a material of exactly the same false colour, whose bands differ by up to `difference` (relative RMS)."""
        ripple = self.response @ (rng.normal(size=12) @ _bumps(np.linspace(0, 1, 12), 0.06))
        seen = self.to_colour * material[:, None]
        ripple -= seen @ np.linalg.lstsq(seen, ripple, rcond=None)[0]
        headroom = np.where(ripple > 0, 1 / material - 1, 0.85) / np.abs(ripple)
        return material * (1 + ripple * min(difference / np.sqrt(np.mean(ripple**2)), headroom.min()))

    def tint(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a smooth change of the light's colour, `(B,)` in log units, reaching 1 or -1."""
        wave = np.sin(self.position * rng.uniform(3, 8) + rng.uniform(0, 2 * np.pi))
        wave -= wave.mean()
        return wave / np.abs(wave).max()

    def false_colour(self, cube: np.ndarray, white_level: float) -> np.ndarray:
        """Turn `(H, W, B)` float32 counts into `(H, W, 3)` uint8, balanced for the scene's first light."""
        steps = len(_DISPLAY_GAMMA) - 1
        matrix = self.to_colour / self.gain[:, None] * (steps / (0.85 * white_level))
        linear = cube.reshape(-1, len(matrix)) @ matrix.astype(np.float32)
        return _DISPLAY_GAMMA.take(linear.clip(0, steps).astype(np.uint16)).reshape(*cube.shape[:2], 3)


@cache
def optics_of(sensor: Sensor) -> Optics:
    """Give a sensor's filters, which are the same in every video. As on the real chips, bands are out of order."""
    rng = np.random.default_rng(sensor.bands)
    position = rng.permutation(np.linspace(0.04, 0.96, sensor.bands))
    # An interference filter also leaks at a second peak, and a little everywhere.
    response = _bumps(position, 0.03) + 0.15 * _bumps((position + 0.45) % 1, 0.03) + 0.01
    # Uneven gains give all raw spectra a common shape, which makes them harder to tell apart.
    gain = np.exp(-0.5 * ((position - rng.uniform(0.3, 0.6)) / 0.38) ** 2) * rng.uniform(0.5, 1, sensor.bands)
    to_colour = np.exp(-0.5 * ((position[:, None] - [0.8, 0.5, 0.2]) / 0.12) ** 2)
    return Optics(position, response / response.sum(1, keepdims=True), gain / gain.max(), to_colour / to_colour.sum(0))


@lru_cache(maxsize=3)
def _normal_samples(count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(2 * count, dtype=np.float32)


def add_noise(signal: np.ndarray, rng: np.random.Generator) -> None:
    """Add shot and read noise to float32 counts in place, then round and saturate them."""
    deviation = signal * np.float32(_COUNTS_PER_ELECTRON)
    deviation += np.float32(_READ_NOISE**2)
    np.sqrt(deviation, out=deviation)
    # Drawing a frame of normal samples takes longer than all the rest, so each frame takes a stretch of a stock.
    start = rng.integers(signal.size)
    deviation *= _normal_samples(signal.size)[start : start + signal.size].reshape(signal.shape)
    signal += deviation
    np.rint(signal, out=signal)
    signal.clip(0, FULL_SCALE, out=signal)
