import shutil

import numpy as np
import pytest

import hotc_modal as hm
from tests.loaders.labels import plain, random_masks
from tests.loaders.trees import Known, encoded, write


def problems(outcome):
    *lines, summary = outcome.out.splitlines()
    assert (outcome.status, outcome.err) == (int(bool(lines)), "")
    assert summary.endswith(f"Problems: {len(lines) or 'none'}.")
    return lines


def assert_each_once(lines, *causes):
    assert [sum(cause in line for line in lines) for cause in causes] == [1] * len(lines), lines


@pytest.fixture
def tree(tmp_path):
    return hm.simulate(tmp_path / "tree", videos=2, frames=6, size=(32, 32))


def test_a_sound_tree_cache_and_release_pass(cli, tree, tmp_path):
    hm.pack(tree, tmp_path / "cache")
    assert cli("export", tree, tmp_path / "release").status == 0
    assert problems(cli("check", tmp_path / "release")) == []
    for root in (tree, tmp_path / "cache"):
        assert problems(cli("check", root, "--annotations", tmp_path / "release")) == []
    next(tmp_path.glob("cache/**/*.h5")).write_bytes(b"damaged")
    assert_each_once(problems(cli("check", tmp_path / "cache")), ".h5")


def test_every_problem_of_a_tree_is_listed(cli, tmp_path):
    mosaics, pictures = Known("frames").write(tmp_path / "training")
    write(mosaics, {"0002.png": Known().mosaics()["0001.png"][:200], "0003.png": encoded(np.ones((8, 8), np.uint16))})
    write(pictures, {"0003.jpg": "<html>"})
    (Known("gap").write(tmp_path / "training")[1] / "0002.jpg").unlink()
    shutil.rmtree(Known("half").write(tmp_path / "training")[0])
    for title, truth in (("short", "1,1,2,2\n" * 2), ("far", "1,1,2,2\n" + "40,40,9,9\n" * 2)):
        Known(title).write(tmp_path / "training", beside={"groundtruth_rect.txt": truth})
    Known("nobox").write(tmp_path / "validation", beside={})
    Known("cut").write(tmp_path / "validation")
    write(
        tmp_path, {"sample_submisson.csv": "ID,x,y,width,height\n" + "".join(f"vis-cut_{n},0,0,0,0\n" for n in "1234")}
    )
    assert_each_once(
        problems(cli("check", tmp_path)),
        "0002.png: a truncated",
        "0003.png: this mosaic holds a 2x2 cube",
        "0003.jpg: a web page",
        "gap: frame 2 is missing",
        "vis-half: has no mosaics",
        "2 boxes for 3 frames",
        "vis-far: most of its boxes lie outside",
        "vis-nobox: has no initial box",
        "vis-cut: has 3 frames",
    )


def test_every_frame_is_compared_with_its_checksum(cli, tree, tmp_path):
    cli("export", tree, tmp_path / "release")
    frame = next(tree.glob("training/*FalseColor/**/0002.jpg"))
    shutil.copy(frame.with_name("0003.jpg"), frame)
    assert_each_once(problems(cli("check", tree, "--annotations", tmp_path / "release")), "checksum of frame 1 ")


def test_a_loose_modal_box_and_a_damaged_file_are_both_listed(cli, tmp_path):
    loose = plain(random_masks(3), split="training")
    loose.modal_boxes[1, 2] += 1
    hm.write_annotations([loose, plain(random_masks(3), split="validation")], tmp_path)
    next(tmp_path.glob("data/validation-*")).write_bytes(b"")
    assert_each_once(problems(cli("check", tmp_path)), "frame 1: the modal box", "SHA-256")
