import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from hotc_modal import DataError, HotcError, cube_to_mosaic, mosaic_to_cube


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "f4"])
@pytest.mark.parametrize(("sensor", "cell", "bands"), [("vis", 4, 16), ("NIR", 5, 25), ("RedNIR", 4, 15)])
def test_each_band_comes_from_its_place_in_the_cell_and_goes_back(sensor, cell, bands, dtype):
    mosaic = np.random.default_rng(0).integers(1, 256, (7 * cell, 3 * cell)).astype(dtype).T
    cube = mosaic_to_cube(mosaic, sensor)
    assert cube.dtype == mosaic.dtype and cube.flags.c_contiguous
    assert_array_equal(cube, np.dstack([mosaic[k // cell :: cell, k % cell :: cell] for k in range(bands)]))
    if bands == 15:
        mosaic[3::4, 3::4] = 0
    assert_array_equal(cube_to_mosaic(cube, sensor), mosaic)


def test_an_offset_skips_to_the_first_whole_cell():
    mosaic = np.arange(11 * 14).reshape(11, 14)
    assert_array_equal(mosaic_to_cube(mosaic, "vis", (2, 1)), mosaic_to_cube(mosaic[2:10, 1:13], "vis"))


@pytest.mark.parametrize(
    ("shape", "offset", "cause"),
    [
        ((1088, 2048), None, r"\(3, 0\) for an uncropped XIMEA"),
        ((10, 12), None, "12x10 mosaic does not divide"),
        ((10, 10, 3), None, "one channel"),
        ((0, 0), None, "no whole cell"),
        ((10, 10), (6, 0), "no whole cell"),
        ((10, 10), (-1, 0), "no whole cell"),
    ],
)
def test_a_mosaic_that_would_permute_the_bands_is_refused(shape, offset, cause):
    with pytest.raises(DataError, match=cause):
        mosaic_to_cube(np.zeros(shape, np.uint8), "nir", offset)


def test_a_wrong_sensor_is_refused():
    with pytest.raises(DataError, match=r"\(H, W, 15\), not \(2, 2, 16\)"):
        cube_to_mosaic(np.zeros((2, 2, 16)), "rednir")
    with pytest.raises(HotcError, match="vis, nir, rednir"):
        mosaic_to_cube(np.zeros((4, 4)), "swir")


@pytest.mark.parametrize("name", ["0001.png", "0002.png", "0003.png"])
def test_real_ximea_frames_give_smoother_bands_than_the_wrong_cell(real_data, name):
    mosaic = np.asarray(Image.open(real_data / "mosaics" / name))
    cube = mosaic_to_cube(mosaic, "nir", (3, 0))
    assert cube.shape == (216, 409, 25) and cube.dtype == np.uint8
    assert_array_equal(cube_to_mosaic(cube, "nir"), mosaic[3:1083, :2045])

    def roughness(bands):
        return np.abs(np.diff(bands.astype(np.int16), axis=1)).mean()

    # With the wrong cell, neighbours in one band come from different filters.
    assert roughness(cube) < roughness(mosaic_to_cube(mosaic, "vis"))
