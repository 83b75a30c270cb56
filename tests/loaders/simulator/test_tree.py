import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hotc_modal as hm
from hotc_modal.box_tables import read_table
from hotc_modal.files import exclusive
from loaders.simulator import writing

TINY = {"frames": 3, "size": (32, 24)}


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(root): path.read_bytes() for path in files}


def test_the_dataset_api_reads_back_what_was_rendered(tmp_path, cli):
    assert cli("simulate", tmp_path, "--videos", 3, "--frames", 8, "--seed", 4, "--size", "96x64").status == 0
    data = hm.open_dataset(tmp_path)
    assert len(data) == 3
    for index in range(3):
        scene = hm.Scene(index, 8, 4, size=(96, 64))
        video, frame = data[scene.name], scene.render(4)
        assert video.simulated and video.split == "training" and list(video.attributes) == scene.attributes
        np.testing.assert_array_equal(video.cube(4), frame.cube)
        assert np.abs(video.false_color(4) - frame.false_color.astype(int)).mean() < 5
        np.testing.assert_array_equal(video.mask(4), scene.mask(4))
        np.testing.assert_array_equal(video.amodal_boxes, scene.amodal_boxes)
        np.testing.assert_array_equal(video.init_box, scene.amodal_boxes[0])
    ids = read_table(tmp_path / "sample_submisson.csv").ids()
    assert ids == [(name, n) for name in sorted(video.name for video in data) for n in range(1, 9)]
    with Image.open(next(tmp_path.glob("training/HSI-NIR/*/0001.png"))) as mosaic:
        assert (mosaic.mode, mosaic.size) == ("I;16", (480, 320))


def test_a_set_can_be_extended_and_finished_videos_are_not_written_again(tmp_path):
    grown = hm.simulate(tmp_path / "grown", 2, **TINY)
    times = {path: path.stat().st_mtime_ns for path in grown.rglob("*.png")}
    hm.simulate(grown, 4, **TINY)
    hm.simulate(grown, 1, **TINY)
    assert contents(grown) == contents(hm.simulate(tmp_path / "direct", 4, **TINY))
    assert all(path.stat().st_mtime_ns == time for path, time in times.items())


def test_a_full_disk_leaves_whole_videos_and_a_rerun_finishes(tmp_path, monkeypatch, cli):
    write_image = writing.write_image

    def fill_up(folder, frame, image):
        if frame == 2 and (tmp_path / "cut/training").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        write_image(folder, frame, image)

    arguments = ("simulate", tmp_path / "cut", "--videos", 2, "--frames", 3, "--size", "32x24")
    with monkeypatch.context() as patch:
        patch.setattr(writing, "write_image", fill_up)
        assert "cut: no space left" in cli(*arguments).error
    assert [len(video) for video in hm.open_dataset(tmp_path / "cut")] == [3]
    assert cli(*arguments).status == 0
    assert contents(tmp_path / "cut") == contents(hm.simulate(tmp_path / "whole", 2, **TINY))


def test_a_rerun_repairs_what_a_kill_can_leave(tmp_path):
    expected = contents(hm.simulate(tmp_path, 1, **TINY))
    (tmp_path / ".simulating").mkdir()
    next(tmp_path.glob("training/*-FalseColor/*")).rename(tmp_path / ".simulating/pictures")
    assert contents(hm.simulate(tmp_path, 1, **TINY)) == expected


@pytest.mark.parametrize("other", [{"seed": 1}, {"frames": 4}, {"size": None}, {"scenes": "dim"}, {"sensors": "nir"}])
def test_other_settings_are_refused(tmp_path, other):
    before = contents(hm.simulate(tmp_path, 1, **TINY))
    with pytest.raises(hm.DataError, match=f"was simulated with {next(iter(other))}"):
        hm.simulate(tmp_path, 2, **TINY | other)
    assert contents(tmp_path) == before


def test_splits_share_a_root_and_no_name(tmp_path):
    hm.simulate(tmp_path, 2, **TINY)
    hm.simulate(tmp_path, 2, split="validation", frames=2, size=(32, 24))
    assert len({video.name for video in hm.open_dataset(tmp_path)}) == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("training/HSI-VIS/car/0001.png", "real"),
        ("training/HSI-NIR-FalseColor/car.zip", "real"),
        ("sample_submisson.csv", "ID,x,y,width,height\nvis-car_1,0,0,0,0\n"),
        ("sample_submisson.csv", "ID,x,y,width,height\nvis-sim_car1_1,1,2,3,4\n"),
        ("sample_submisson.csv", "my notes"),
    ],
)
def test_a_users_files_are_neither_overwritten_nor_mixed_with(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(hm.DataError, match="another folder"):
        hm.simulate(tmp_path, 1, **TINY)
    assert contents(tmp_path) == {Path(name): text.encode()}


def test_a_second_run_on_one_folder_is_refused(tmp_path):
    with exclusive(tmp_path), pytest.raises(hm.HotcError, match="another run"):
        hm.simulate(tmp_path, 1, **TINY)


def test_a_version_1_record_resumes_and_a_newer_one_is_refused(tmp_path):
    settings = {"scenes": "clear", "sensors": "vis", **TINY}
    records = list(hm.simulate(tmp_path, 1, **settings).rglob("simulated.json"))
    for record in records:
        shutil.copy(Path(__file__).parent / "version1/simulated.json", record)
    assert len(hm.open_dataset(hm.simulate(tmp_path, 2, **settings))) == 2
    records[0].write_text(json.dumps(json.loads(records[0].read_text()) | {"version": 2}))
    with pytest.raises(hm.DataError, match="version 2 is newer"):
        hm.simulate(tmp_path, 2, **settings)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--videos", 0), "videos is 0"),
        (("--frames", 10_000), "frames is 10000"),
        (("--seed", -1), "seed is -1"),
        (("--size", "96"), "such as 96x64"),
        (("--size", ""), "such as 96x64"),
        (("--size", "8x64"), "width is 8"),
        (("--scenes", "crossing,rain"), "'rain'"),
        (("--sensors", "swir"), "'swir'"),
        (("--split", "../up"), "unknown split"),
        (("--over", "clip", "--size", "96x64"), "--size does not apply"),
    ],
)
def test_a_bad_setting_gets_one_line_and_writes_nothing(tmp_path, cli, arguments, cause):
    assert cause in cli("simulate", tmp_path / "out", *arguments).error
    assert not (tmp_path / "out").exists()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    hm.simulate("~/sim", videos=1, frames=2, size=(32, 32))
    assert len(hm.open_dataset("~/sim")) == 1
