import io
import json
import os

import h5py
import numpy as np
import pytest

import hotc_modal as hm
from loaders import limits
from tests.loaders.labels import plain, random_masks
from tests.loaders.trees import Known, write, write_movie


def export(name, format):
    def make(folder):
        hm.write_annotations([plain(random_masks(3))], folder / name, format)
        return lambda: list(hm.read_annotations(folder / name))

    return make


def imagery(write_it):
    def make(folder):
        path = write_it(folder)
        return lambda: hm.open_dataset(path)[0].false_color(0)

    return make


def cache_alone(folder):
    cache = hm.pack(write(folder / "clip", Known().pictures()), folder / "cache")
    (folder / "clip").rename(folder / "gone")
    return cache


def rows(folder):
    lines = [{"video": "clip", "frame": frame, "mask": None, "width": 12, "height": 8} for frame in range(3)]
    write(folder, {"rows.jsonl": "\n".join(map(json.dumps, lines))})
    return lambda: list(hm.read_annotations(folder / "rows.jsonl"))


READERS = {
    "folder": imagery(lambda folder: write(folder / "clip", Known().pictures())),
    "zip": imagery(lambda folder: write(folder / "clip.zip", Known().pictures())),
    "mp4": imagery(lambda folder: write_movie(folder / "clip.mp4", 3)),
    "mkv": imagery(lambda folder: write_movie(folder / "clip.mkv", 3)),
    "cache": imagery(cache_alone),
    "release": export("out", "release"),
    "png": export("out", "png"),
    "coco": export("out.json", "coco"),
    "youtube-vis": export("out.json", "youtube-vis"),
    "hdf5": export("out.h5", "hdf5"),
    "rows": rows,
}


@pytest.mark.parametrize(("limit", "value", "cause"), [("MAX_FRAMES", 2, "2 frames"), ("MAX_SIDE", 11, "11 pixels")])
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_keeps_to_the_limits(tmp_path, monkeypatch, reader, limit, value, cause):
    read = READERS[reader](tmp_path)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(hm.DataError, match=f"more than {cause}"):
        read()


@pytest.mark.parametrize("shape", [(1_000_001, 8, 8), (5000, 8193, 8193)])
def test_an_array_is_refused_by_its_header(tmp_path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    write(tmp_path / "a.zip", {"masks.npy": header.getvalue()}).rename(tmp_path / "a.npz")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("masks", shape, "u1", chunks=True)
    for name in ("a.npz", "a.h5"):
        with pytest.raises(hm.DataError, match="more than"):
            hm.read_annotations(tmp_path / name)


def test_a_box_file_beside_frames_has_the_limit_of_any_other(tmp_path):
    os.truncate(write(tmp_path, Known().pictures() | Known().truth()) / "groundtruth_rect.txt", (128 << 20) + 1)
    with pytest.raises(hm.DataError, match="over 128 MiB"):
        hm.open_dataset(tmp_path)[0].amodal_boxes  # noqa: B018


def test_an_endless_outline_never_reaches_native_code(tmp_path):
    row = {"video": "clip", "frame": 0, "width": 12, "height": 8, "mask": [[0, 0, 16000, 16000] * 40]}
    with pytest.raises(hm.DataError, match="outline is more than 1,000,000 pixels"):
        hm.read_annotations(write(tmp_path, {"rows.jsonl": json.dumps(row)}))
