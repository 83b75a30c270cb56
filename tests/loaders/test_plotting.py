import io

import numpy as np
import pytest
from matplotlib import pyplot

import hotc_modal as hm
from tests.loaders.trees import Known, encoded, write

KNOWN = Known(r"a$\b$")


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_a_plot_shows_the_mask_both_boxes_and_the_spectrum(tmp_path):
    KNOWN.write(tmp_path, beside=KNOWN.truth() | KNOWN.masks())
    figure = hm.open_dataset(tmp_path)[0].plot(1)
    figure.savefig(io.BytesIO(), dpi=30)
    frame, spectra = figure.axes
    assert [patch.get_bbox().bounds for patch in frame.patches] == [(2, 2, 2, 4), (2, 2, 3, 4)]
    assert np.array_equal(frame.images[1].get_array()[..., 3] > 0, KNOWN.mask(1))
    assert np.array_equal(spectra.lines[0].get_ydata(), np.median(KNOWN.cube(1)[KNOWN.mask(1)], axis=0))


def test_a_plot_shows_only_what_the_frame_has(tmp_path):
    KNOWN.write(tmp_path / "tree", beside=KNOWN.truth() | {"masks/0002.png": encoded(KNOWN.mask(0) & False)})
    (video,) = hm.open_dataset(tmp_path / "tree")
    assert video.plot(0).axes[1].lines[0].get_label() == "inside the box"
    frame, spectra = video.plot(1).axes
    assert frame.get_title().endswith("target hidden") and [line.get_label() for line in spectra.lines] == [
        "background"
    ]
    (frame,) = hm.open_dataset(write(tmp_path / "clip", KNOWN.pictures()))[0].plot().axes
    assert not frame.patches
