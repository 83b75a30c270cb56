import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import hotc_modal as hm
from loaders.formats.exporting import FORMATS
from tests.loaders.labels import by_name, varied

NAMES = {"coco": "out.json", "youtube-vis": "out.json", "hdf5": "out.h5"}
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("format", FORMATS)
def test_every_export_imports_back_bit_for_bit(cli, tmp_path, format):
    hm.write_annotations(varied(), tmp_path / "first")
    out = tmp_path / NAMES.get(format, "out")
    assert cli("export", tmp_path / "first", out, "--format", format).status == 0
    assert cli("import", out, tmp_path / "second").status == 0
    assert by_name(hm.open_release(tmp_path / "second")) == by_name(varied())
    assert hm.open_release(tmp_path / "second").files == hm.open_release(tmp_path / "first").files
    assert {path.name for path in tmp_path.iterdir()} == {"first", "second", out.name}
    assert cli("export", tmp_path / "first", out, "--format", format).error.startswith(f"error: {out}")


def test_a_release_file_alone_keeps_its_rows(tmp_path):
    hm.write_annotations(varied(), tmp_path / "release")
    for video in varied()[:2]:
        (found,) = hm.read_annotations(next(tmp_path.glob(f"release/data/{video.split}-*")))
        assert (found.frames, found.split, found.annotation_only) == (video.frames, video.split, video.annotation_only)


def test_pycocotools_reads_the_coco_export_and_sees_no_unlabelled_frame(tmp_path):
    hm.write_annotations(varied()[:1], tmp_path / "out.json")
    coco = COCO(tmp_path / "out.json")
    assert [image["frame_id"] for image in coco.imgs.values()] == [1, 2, 4]
    assert coco.imgs[1]["file_name"] == "training/HSI-NIR-FalseColor/ball&mirror9/0002.jpg"
    (drawn,), hidden = coco.imgToAnns[1], coco.imgToAnns[2]
    assert np.array_equal(coco.annToMask(drawn), np.tri(8, 12))
    assert (drawn["bbox"], drawn["area"], hidden) == ([0, 0, 8, 8], 36, [])


def test_youtube_vis_has_null_for_a_hidden_target(tmp_path):
    hm.write_annotations(varied()[:1], tmp_path / "out.json", "youtube-vis")
    document = json.loads((tmp_path / "out.json").read_text())
    assert (document["videos"][0]["length"], document["annotations"][0]["areas"]) == (3, [36, None, 96])


def test_hdf5_has_plain_arrays(tmp_path):
    hm.write_annotations(varied()[:1], tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        group = file["training/nir-ball&mirror9"]
        assert group["masks"][:].sum((1, 2)).tolist() == [0, 36, 0, 0, 96, 0]
        assert np.flatnonzero(group["labelled"]).tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("format", "mode", "value"), [("png", "L", 255), ("png-binary", "L", 1), ("png-palette", "P", 1)]
)
def test_png_styles(tmp_path, format, mode, value):
    hm.write_annotations(varied()[:1], tmp_path / "out", format)
    with Image.open(tmp_path / "out/training/nir-ball&mirror9/0002.png") as image:
        assert image.mode == mode and np.array_equal(image, np.tri(8, 12) * value)


def test_a_mask_changed_outside_loses_its_reviewer(tmp_path):
    hm.write_annotations(varied()[:1], tmp_path / "out", "png")
    folder = tmp_path / "out/training/nir-ball&mirror9"
    shutil.copy(folder / "0005.png", folder / "0002.png")
    (folder / "0005.png").unlink()
    (video,) = hm.read_annotations(shutil.make_archive(str(tmp_path / "zipped"), "zip", tmp_path / "out"))
    assert video.mask(1).all() and video.mask(4) is None
    assert [(frame.status, frame.reviewer) for frame in video.frames[1:3]] == [("imported", None), ("accepted", "=1+1")]


@pytest.mark.parametrize(
    ("old", "new", "cause"), [('"version": 1', '"version": 2', "newer"), ('"reviewer"', '"other"', "damaged")]
)
def test_newer_or_damaged_details_are_refused(tmp_path, old, new, cause):
    hm.write_annotations(varied(), path := tmp_path / "out.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(hm.DataError, match=cause):
        hm.read_annotations(path)


def test_an_interrupted_png_export_resumes_and_keeps_nothing_stale(tmp_path):
    def interrupted():
        yield from varied()[:3]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hm.write_annotations(interrupted(), tmp_path / "out", "png")
    assert not (tmp_path / "out").exists()
    (written,) = tmp_path.glob(".*/*/0005.png")
    before = written.stat().st_mtime_ns
    videos = [varied()[0], replace(varied()[1], frames=varied()[1].frames[::-1])]
    hm.write_annotations(videos, tmp_path / "out", "png")
    assert next(tmp_path.glob("out/*/*/0005.png")).stat().st_mtime_ns == before
    assert list(hm.read_annotations(tmp_path / "out")) == videos
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_full_disk_during_a_png_export_names_the_place(cli, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    root = hm.simulate(tmp_path / "sim", videos=1, frames=2, size=(32, 32))
    monkeypatch.setattr("PIL.Image.Image.save", full)
    error = cli("export", root, tmp_path / "masks", "--format", "png").error
    assert str(tmp_path) in error and "no space left" in error and not (tmp_path / "masks").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_goes_where_a_link_points(tmp_path, format):
    target, link = tmp_path / "big disk" / NAMES.get(format, "out"), tmp_path / "link"
    (target.parent if format in NAMES else target).mkdir(parents=True)
    link.symlink_to(target)
    hm.write_annotations(varied(), link, format)
    assert link.is_symlink() and by_name(hm.read_annotations(target)) == by_name(varied())
    assert {path.name for path in tmp_path.iterdir()} == {"big disk", "link"}


@pytest.mark.parametrize("format", ["release", "png"])
def test_a_broken_link_is_named(cli, tmp_path, format):
    hm.write_annotations(varied(), tmp_path / "release")
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    assert "link: is a broken link" in cli("export", tmp_path / "release", tmp_path / "link", "--format", format).error


def test_a_png_export_fills_the_current_folder_and_does_not_replace_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hm.write_annotations(varied()[:2], ".", "png")
    assert sorted(path.name for path in Path().iterdir()) == ["training", "validation"]


def test_a_png_export_stopped_while_it_fills_a_folder_is_not_taken_for_whole(tmp_path, monkeypatch):
    def move_then_stop(path, target, rename=Path.rename):
        rename(path, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", move_then_stop)
        hm.write_annotations(varied(), tmp_path, "png")
    with pytest.raises(hm.DataError, match="its export was interrupted"):
        hm.read_annotations(tmp_path)
    hm.write_annotations(varied(), tmp_path, "png")
    assert by_name(hm.read_annotations(tmp_path)) == by_name(varied())
