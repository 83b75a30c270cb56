import numpy as np
import pytest

from hotc_modal.box_files import write_boxes


@pytest.fixture
def truth():
    return {
        name: np.array([[10.0 + frame, 8, 20, 10] for frame in range(frames)])
        for name, frames in {"nir-car": 4, "vis-car": 6, "vis-ball&mirror9": 2}.items()
    }


@pytest.fixture
def results(truth):
    """Exact on nir-car, an IoU of one half on vis-car, and lost on the third."""
    return {
        "nir-car": truth["nir-car"],
        "vis-car": truth["vis-car"] * [1, 1, 0.5, 1],
        "vis-ball&mirror9": np.full((2, 4), np.nan),
    }


@pytest.fixture
def save(tmp_path):
    """Write boxes by name into a folder."""

    def write(folder, videos, pattern="{}.txt"):
        for name, rows in videos.items():
            write_boxes(tmp_path / folder / pattern.format(name), rows)
        return tmp_path / folder

    return write
