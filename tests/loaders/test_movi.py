import pickle
import shutil
import tarfile

import numpy as np
import pytest
from PIL import Image

import hotc_modal as hm

FRAMES = 4


@pytest.fixture(autouse=True)
def user_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write_scene(folder):
    """Object 2 slides over object 1, and object 3 is never in view."""
    for camera in ("camera_0000", "camera_0003"):
        for frame in range(FRAMES):
            whole = np.zeros((3, 32, 40), bool)
            whole[0, 8:20, 10:22] = whole[1, 4:28, 22 - 4 * frame : 38 - 4 * frame] = True
            indices = Image.fromarray(np.where(whole[1], 2, whole[0]).astype(np.uint8))
            indices.putpalette([9, 9, 9, 200, 0, 0, 200, 0, 0])  # Colours tell nothing apart.
            files = {"rgba": Image.new("RGBA", (40, 32), (frame, 2, 3, 255)), "segmentation": indices, "depth": indices}
            files |= {
                f"obj_{k + 1:04d}/segmentation": Image.fromarray(m * np.uint8(k + 1)) for k, m in enumerate(whole)
            }
            for name, image in files.items():
                path = folder / camera / f"{name}_{frame:05d}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                image.save(path)
    return folder


def pack(scene, inner=None):
    archive = scene.with_name(f"{scene.name}.tar.gz")
    with tarfile.open(archive, "w:gz") as file:
        file.add(scene, inner or scene.name)
    shutil.rmtree(scene)
    return archive


LAYOUTS = {
    "folder": lambda train: write_scene(train / "ab12"),
    "doubled": lambda train: write_scene(train / "ab12/ab12").parent,
    "archive": lambda train: pack(write_scene(train / "ab12")),
    "bare archive": lambda train: pack(write_scene(train / "ab12"), "."),
    "both": lambda train: (pack(write_scene(train / "ab12")), write_scene(train / "ab12"))[1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_videos_from_any_level(tmp_path, layout):
    scene = LAYOUTS[layout](tmp_path / "movi/train")
    for root in (scene, scene.parent, scene.parent.parent):
        data = hm.open_dataset(root)
        assert data.names == [f"movi_ab12_{camera}000{number}" for camera in (0, 3) for number in (1, 2, 3)]
        video = pickle.loads(pickle.dumps(data[0]))
        assert (len(video), video.width, video.height, video.split) == (FRAMES, 40, 32, "training")
        assert video.false_color(2)[0, 0].tolist() == [2, 2, 3]
        assert video.amodal_boxes.tolist() == [[10, 8, 12, 12]] * FRAMES
        np.testing.assert_equal(video.modal_boxes[:, 2], [12, 8, 4, np.nan])
        assert video.labelled.all() and video.simulated and video.init_box.tolist() == [10, 8, 12, 12]
        assert data[2].init_box is None and np.isnan(data[2].amodal_boxes).all()


def test_a_scene_stays_in_one_fold(tmp_path):
    for name in ("train/scene1", "train/scene2", "test/scene3"):
        write_scene(tmp_path / name)
    assert hm.open_dataset(tmp_path).splits == ["test", "training"]
    for side in hm.hold_out(hm.open_dataset(tmp_path, "training")):
        assert len(side) == 6 and len({name.split("_")[1] for name in side.names}) == 1


def test_an_archive_is_read_once(tmp_path, user_cache):
    archive = pack(write_scene(tmp_path / "train/a"))
    hm.open_dataset(archive)
    (copy,) = user_cache.rglob("*.zip")
    written = copy.stat().st_mtime_ns
    assert len(hm.open_dataset(archive)) == 6 and copy.stat().st_mtime_ns == written


@pytest.mark.parametrize("keep", [0, 0.5, 0.9])
def test_an_archive_cut_short_is_named_and_leaves_no_copy(tmp_path, user_cache, keep):
    archive = pack(write_scene(tmp_path / "train/a"))
    archive.write_bytes(archive.read_bytes()[: int(keep * archive.stat().st_size)])
    with pytest.raises(hm.DataError, match=r"a\.tar\.gz: damaged or cut short"):
        hm.open_dataset(tmp_path)
    assert not list(user_cache.rglob("*.zip"))


def test_a_missing_mask_is_named(tmp_path):
    (write_scene(tmp_path / "a") / "camera_0000/obj_0001/segmentation_00002.png").unlink()
    with pytest.raises(hm.DataError, match=r"obj_0001/segmentation_00002\.png"):
        _ = hm.open_dataset(tmp_path)[0].amodal_boxes


def test_another_archive_beside_a_tree_is_left_alone(tmp_path):
    root = hm.simulate(tmp_path / "sim", videos=1, frames=2, size=(32, 32))
    (root / "notes").mkdir()
    pack(root / "notes")
    assert len(hm.open_dataset(root)) == 1
