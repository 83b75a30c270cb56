"""Normalising a video's cubes by statistics of the target in its first frame.

A pixel becomes its log ratio to the target's mean spectrum, which no exposure or bit depth changes, times a matrix.
"""

import numpy as np
from torch import Tensor

DARK_FLOOR = 0.05  # of the target's mean level; keeps the noise of dark bands out of the logarithm
SHAPE_SPREAD = 0.25  # how far bands differ from each other, in log units
BRIGHTNESS_SPREAD = 1.0
NOISE_SPREAD = 0.03
WHITENED_SPREADS = 4.0  # this many of the target's own deviations become 1

Levels = dict[str, np.ndarray]  # `spectrum` (bands,) and `mixing` (bands, bands)


def measure_levels(pixels: np.ndarray, whiten: bool) -> Levels:
    """Measure the target's `(h, w, bands)` pixels.

    With `whiten`, the ways in which they differ from each other shrink, so that every other material stands out.
    """
    bands = pixels.shape[-1]
    spectra = pixels.reshape(-1, bands).astype(np.float64)
    spectrum = spectra.mean(0)
    covariance = SHAPE_SPREAD**2 * np.eye(bands)
    if whiten:
        logs = np.log(spectra + DARK_FLOOR * max(spectrum.mean(), 1e-6))
        covariance = WHITENED_SPREADS**2 * (np.cov(logs.T, bias=True) + NOISE_SPREAD**2 * np.eye(bands))
    variances, axes = np.linalg.eigh(covariance + BRIGHTNESS_SPREAD**2)
    return {"spectrum": spectrum.astype(np.float32), "mixing": (axes / np.sqrt(variances) @ axes.T).astype(np.float32)}


def normalise_cube(cube: Tensor, spectrum: Tensor, mixing: Tensor, whiten: bool) -> Tensor:
    """Normalise `(B, S, S, bands)` crops by a batch of levels."""
    spectrum = spectrum[:, None, None]
    floor = DARK_FLOOR * spectrum.mean(-1, keepdim=True).clamp(min=1e-6)
    ratio = (cube.float() + floor).div_(spectrum + floor).log_()
    mixed = (ratio.flatten(1, 2) @ mixing).float().view_as(ratio)
    # Whitened, the size of a deviation tells more than its sign, and ASD, being linear, could not take it.
    return mixed.abs_().tanh_().mul_(-2).add_(1) if whiten else mixed
