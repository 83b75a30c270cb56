import io

import numpy as np
import pytest

import hotc_modal as hm
from hotc_modal.timing import Setup
from loaders.benchmark import benchmark, gather_cube, large_tree, worker_memory
from tests.loaders.trees import CELLS, Known


@pytest.mark.parametrize("sensor", CELLS)
def test_the_peer_decodes_the_same_cube(sensor):
    known = Known(sensor=sensor)
    assert np.array_equal(gather_cube(io.BytesIO(known.mosaics()["0001.png"]), hm.Sensor(sensor)), known.cube(0))


@pytest.mark.parametrize("zipped", [False, True])
def test_the_large_tree_is_a_readable_one(tmp_path, zipped):
    data = hm.open_dataset(large_tree(tmp_path, 3, 4, zipped))
    assert [(len(video.amodal_boxes), video.cube(3).shape) for video in data] == [(4, (8, 8, 16))] * 3


def test_the_users_own_videos_are_measured(tmp_path):
    Known(sensor="NIR").write(tmp_path / "tree", ".zip")
    rows = list(benchmark(Setup(tmp_path / "scratch", quick=True, rounds=1, data=tmp_path / "tree", only=("whole",))))
    assert [row.contender for row in rows] == ["Pillow + index gather", "from PNG", "from the cache"]
    assert all(row.case == "whole cube, nir" and row.note.startswith("12x8, cache is") for row in rows)


def test_a_workers_memory_is_measured(tmp_path):
    assert worker_memory(Setup(tmp_path), 2, 3, samples=3).peak_bytes > 2**20
