"""Comparing spectra by shape, whatever their brightness (Eq. 2)."""

import numpy as np
from numpy.typing import ArrayLike


def signature(spectra: ArrayLike) -> np.ndarray:
    """Centre `(..., B)` spectra across bands and scale them to unit length. A flat spectrum becomes zero."""
    array = np.asarray(spectra, dtype=np.float64)
    centred = array - array.mean(-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(length > 1e-9, length, np.inf)


def similarity(spectra: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """Give the cosine, from -1 to 1, between the signatures of `(..., B)` spectra and of one `(B,)` reference."""
    return signature(spectra) @ signature(reference)


def median_spectrum(cube: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Give the band-wise median `(B,)` of an `(H, W, B)` cube over a non-empty `(H, W)` bool mask."""
    return np.median(cube[mask], axis=0)
