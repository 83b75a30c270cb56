import numpy as np
from numpy.testing import assert_allclose

from hotc_modal.spectra import median_spectrum, similarity


def test_similarity_is_correlation_and_so_ignores_gain_and_offset():
    spectra = np.random.default_rng(0).integers(0, 1024, (5, 16)).astype(np.uint16)
    assert_allclose(similarity(3 * spectra + 40, spectra[0]), np.corrcoef(spectra)[0])


def test_a_flat_spectrum_resembles_nothing():
    assert similarity(np.full(25, 1023), np.arange(25)) == 0


def test_the_median_ignores_a_hot_pixel_and_the_background():
    cube = np.array([[[1, 2], [1, 2], [1023, 2], [9, 9], [9, 9]]], np.uint16)
    assert median_spectrum(cube, np.array([[1, 1, 1, 0, 0]], bool)).tolist() == [1, 2]
