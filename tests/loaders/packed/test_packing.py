import json
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from PIL import ExifTags, Image

import hotc_modal as hm
from hotc_modal.files import exclusive
from loaders.packed.container import close_files
from tests.loaders.trees import Known, box_text, encoded, write, write_movie

CAR, DOG = Known(), Known("dog", "NIR")
CAR_FILE = "training/vis-car1.h5"


@pytest.fixture
def root(tmp_path):
    CAR.write(tmp_path / "mes données/training", beside=CAR.truth() | CAR.masks())
    DOG.write(tmp_path / "mes données/training", ".zip")
    return tmp_path / "mes données"


@pytest.fixture
def cache(root, tmp_path):
    return hm.pack(root, tmp_path / "cache")


def written(cache):
    return {path.name: path.stat().st_ino for path in cache.rglob("*.h5")}


def assert_same(source, cache, **options):
    for ours, theirs in zip(hm.open_dataset(cache), hm.open_dataset(source, **options), strict=True):
        assert len(ours) == len(theirs) and ours.imagery.fingerprint() == theirs.imagery.fingerprint()
        for name, member in vars(hm.Video).items():
            if isinstance(member, property):
                np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name, strict=True)
        assert (ours.split, ours.sensor) == (theirs.split, theirs.sensor)
        for index in range(len(ours)):
            assert ours.imagery.stored_picture(index) == theirs.imagery.stored_picture(index)
            for read in ("false_color", "mask", "cube")[: 2 + ours.has_cubes]:
                np.testing.assert_array_equal(getattr(ours, read)(index), getattr(theirs, read)(index), strict=True)


def test_every_kind_of_video_comes_back_bit_for_bit(root, tmp_path):
    hm.simulate(root, videos=3, frames=3, size=(130, 70), split="ranking")
    Known("no cubes").write(root / "validation", beside={"init_rect.txt": "1,2,3,4", "description.txt": "OCC"})
    shutil.rmtree(root / "validation/HSI-VIS")
    write(root / "ranking/HSI-RedNIR/raw only", {"1.png": encoded(CAR.raw[0].astype(np.uint8))})
    labels = {"groundtruth_rect.txt": "1,2,3,4\n-1,-1,-1,-1\n.5,0,3,4", "masks/3.png": encoded(CAR.mask(0) & False)}
    Known("gaps é").write(root / "training", beside=labels)
    cache = hm.pack(root, tmp_path / "cache", workers=3)
    assert_same(root, cache)
    assert (cache / "sample_submisson.csv").read_bytes() == (root / "sample_submisson.csv").read_bytes()


def test_plain_clips_and_video_files_are_packed_too(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (5, 90, 90, 3), np.uint8)
    write(tmp_path / "clips/nir-lookalike", {f"{n}.png": encoded(frame) for n, frame in enumerate(noise)})
    write_movie(tmp_path / "clips/walk.v2.mp4", 5)
    assert_same(tmp_path / "clips", hm.pack(tmp_path / "clips", tmp_path / "cache"))


def test_real_mosaics_are_packed_with_their_offset(real_data, tmp_path, cli):
    assert cli("pack", real_data / "mosaics", tmp_path, "--sensor", "nir", "--mosaic-offset", "3,0").status == 0
    assert_same(real_data / "mosaics", tmp_path, sensor="nir", mosaic_offset=(3, 0))


def test_a_region_is_right_across_tiles_and_reads_no_others(tmp_path):
    known = Known(frames=1, width=130, height=70)
    known.write(tmp_path / "training")
    path = hm.pack(tmp_path / "training", tmp_path / "cache") / CAR_FILE
    with h5py.File(path) as file:
        last = file["cubes"].id.get_chunk_info(file["cubes"].id.get_num_chunks() - 1).byte_offset
    with path.open("r+b") as file:
        file.seek(last + 100)
        file.write(b"spoilt")
    (video,) = hm.open_dataset(path)
    assert np.array_equal(video.cube(0, (30, 20, 40, 50)), known.cube(0)[20:, 30:70])
    with pytest.raises(hm.DataError, match=r"vis-car1\.h5: damaged; delete it"):
        video.cube(0)


def test_threads_and_pickled_copies_read_alike(cache):
    video = hm.open_dataset(cache / "training")["vis-car1"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(CAR.check, [video] * 8))
    CAR.check(pickle.loads(pickle.dumps(video)))


def test_packing_again_writes_only_what_is_missing_or_damaged(root, tmp_path, cli):
    cache = tmp_path / "cache"
    assert cli("pack", root, cache, "--videos", "vis-car1", "--split", "training").status == 0
    assert hm.open_dataset(cache).names == ["vis-car1"]
    first = written(cache)
    assert first.items() < written(hm.pack(root, cache)).items()
    (cache / CAR_FILE).write_bytes((cache / CAR_FILE).read_bytes()[:3000])
    with pytest.raises(hm.DataError, match="damaged"):
        len(hm.open_dataset(cache)["vis-car1"])
    assert_same(root, hm.pack(root, cache))


CHANGES = {
    "mosaics": {"HSI-VIS/car1/0002.png": encoded(CAR.raw[0] // 2)},
    "false colour": {"HSI-VIS-FalseColor/car1/0003.jpg": encoded(CAR.picture(0))},
    "masks": {"HSI-VIS-FalseColor/car1/masks/0002.png": encoded(CAR.mask(0) * np.uint8(255))},
    "boxes": {"HSI-VIS-FalseColor/car1/groundtruth_rect.txt": box_text(CAR.boxes[[0, 2, 1]])},
}


@pytest.mark.parametrize("part", CHANGES)
def test_a_changed_source_is_refused_until_it_is_packed_again(root, cache, part):
    write(root / "training", CHANGES[part])
    data, before = hm.open_dataset(cache), written(cache)
    with pytest.raises(hm.DataError, match=rf"vis-car1\.h5: stale, .* has changed \({part}\); run `hotc-modal pack`"):
        data["vis-car1"].cube(0)
    DOG.check(data["nir-dog"])
    assert_same(root, hm.pack(root, cache))
    assert written(cache)["nir-dog.h5"] == before["nir-dog.h5"]


def test_a_video_packed_again_while_in_use_is_not_mixed_with_its_old_self(root, cache):
    video = hm.open_dataset(cache)["vis-car1"]
    video.cube(0)
    write(root / "training", CHANGES["mosaics"])
    hm.pack(root, cache)
    with pytest.raises(hm.DataError, match="packed again while in use"):
        video.cube(0)


def test_an_update_makes_the_cache_stale(root, cache):
    Known("dog", "NIR", seed=1).write(root / "training/update", ".zip")
    with pytest.raises(hm.DataError, match="stale"):
        len(hm.open_dataset(cache)["nir-dog"])


@pytest.mark.parametrize("gone", ["", "training", "training/HSI-VIS", "training/HSI-VIS-FalseColor"])
def test_the_cache_outlives_its_source_and_can_move(root, cache, gone):
    shutil.rmtree(root / gone)
    CAR.check(hm.open_dataset(cache.rename(cache.with_name("moved")))["vis-car1"])


def test_a_source_that_moved_is_followed_without_packing_again(root, cache):
    before, moved = written(cache), root.rename(root.with_name("moved"))
    assert written(hm.pack(moved, cache)) == before
    write(moved / "training", CHANGES["boxes"])
    with pytest.raises(hm.DataError, match="stale"):
        len(hm.open_dataset(cache)["vis-car1"])


def test_a_broken_source_is_reported(root, cache):
    (root / "training/HSI-VIS/car1/0002.png").unlink()
    with pytest.raises(hm.DataError, match=r"move that away to use the cache as it is.*frame 2 is missing"):
        len(hm.open_dataset(cache)["vis-car1"])


def test_cubes_that_only_the_cache_holds_are_never_replaced(root, cache):
    shutil.rmtree(root / "training/HSI-VIS")
    before = written(cache)
    assert written(hm.pack(root, cache)) == before
    write(root / "training", CHANGES["boxes"])
    with pytest.raises(hm.DataError, match="has lost its mosaics"):
        hm.pack(root, cache)
    assert written(cache) == before


def test_a_namesake_from_another_tree_replaces_nothing(cache, tmp_path):
    Known(seed=1).write(tmp_path / "other/training")
    with pytest.raises(hm.DataError, match="holds a different video of this name"):
        hm.pack(tmp_path / "other", cache)
    CAR.check(hm.open_dataset(cache)["vis-car1"])


def test_bad_videos_are_each_reported_and_stop_no_other(root, tmp_path, cli):
    write(Known("a").write(root / "training")[0], {"0002.png": b"<html>"})
    write(Known("b").write(root / "training")[0], {"0003.png": encoded(CAR.raw[0].astype(np.uint8))})
    write(Known("c").write(root / "training")[1], {"groundtruth_rect.txt": "1,1,1,1\n2,2,2,2"})
    outcome = cli("pack", root, tmp_path / "cache")
    assert outcome.status == 1 and len(outcome.err.splitlines()) == 3
    assert all(cause in outcome.err for cause in ("a web page", "frame 2 has 8 bits", "2 boxes for 3 frames"))
    data = hm.open_dataset(tmp_path / "cache")
    CAR.check(data["vis-car1"])
    assert len(written(tmp_path / "cache")) == 2
    with pytest.raises(hm.DataError, match=r"vis-a\.h5: not packed yet"):
        len(data["vis-a"])


def test_too_little_space_is_found_before_writing(root, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert " are free; free some, or pack fewer" in cli("pack", root, tmp_path / "cache").error
    assert not written(tmp_path / "cache")


def test_other_folders_and_other_runs_are_left_alone(root, cache, cli):
    assert "holds other files" in cli("pack", root, root).error
    assert "a packed cache already" in cli("pack", cache, root / "again").error
    with exclusive(cache):
        assert "another run is writing here" in cli("pack", root, cache).error


MISHAPS = {
    "kill": "hm.Video.cube = lambda video, index, cube=hm.Video.cube: "
    "os.kill(os.getpid(), 9) if (video.title, index) == ('zebra', 2) else cube(video, index)",
    "full disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_run_that_dies_keeps_finished_videos_and_resumes(root, tmp_path, mishap):
    Known("zebra", width=64, height=64).write(root / "training")
    cache = tmp_path / "cache"
    code = f"import os, sys, hotc_modal as hm, hotc_modal.cli; {MISHAPS[mishap]}; sys.exit(hm.cli.main())"
    run = subprocess.run([sys.executable, "-c", code, "pack", root, cache], capture_output=True, text=True)
    if mishap == "kill":
        assert run.returncode == -signal.SIGKILL
    else:
        assert (run.returncode, run.stderr.count("\n")) == (1, 1) and "vis-zebra.h5: File too large" in run.stderr
    finished = {name: inode for name, inode in written(cache).items() if not name.startswith(".")}
    assert sorted(finished) == ["nir-dog.h5", "vis-car1.h5"]
    assert_same(root, hm.pack(root, cache))
    assert finished.items() < written(cache).items() and len(written(cache)) == 3


def test_a_version_1_cache_opens():
    (video,) = hm.open_dataset(Path(__file__).with_name("version1"))
    Known(frames=2).check(video)
    assert np.array_equal(video.mask(1), CAR.mask(1)) and video.attributes == ("OCC",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(version=2), "packed cache version 2 is newer"),
        (lambda manifest: manifest["videos"][0].update(split=".."), "a damaged list of videos"),
        (lambda manifest: manifest["videos"][0].pop("origin"), "a damaged list of videos"),
    ],
)
def test_a_newer_or_damaged_list_is_refused(root, cache, change, cause):
    manifest = json.loads((cache / "packed.json").read_text())
    change(manifest)
    (cache / "packed.json").write_text(json.dumps(manifest))
    for action in (lambda: hm.open_dataset(cache), lambda: hm.pack(root, cache)):
        with pytest.raises(hm.DataError, match=cause):
            action()
    before = written(cache)
    (cache / "packed.json").unlink()
    assert written(hm.pack(root, cache)) == before and len(hm.open_dataset(cache)) == 2


def test_a_users_own_hdf5_file_is_not_taken_for_a_damaged_one(root, tmp_path, cli):
    (own := tmp_path / "mine" / CAR_FILE).parent.mkdir(parents=True)
    with h5py.File(own, "w") as file:
        file["features"] = [1, 2, 3]
    before = own.read_bytes()
    result = cli("pack", root, tmp_path / "mine")
    assert own.read_bytes() == before
    assert "holds other files" in result.error


@pytest.mark.parametrize("header", [None, "my notes", '{"version": 1}'])
def test_a_users_hdf5_file_in_place_of_a_packed_video_is_kept(root, cache, cli, header):
    (cache / CAR_FILE).unlink()
    with h5py.File(cache / CAR_FILE, "w") as file:
        file.attrs.update({"header": header} if header else {})
    before = (cache / CAR_FILE).read_bytes()
    assert "vis-car1.h5: is not a video that was packed here; move it away" in cli("pack", root, cache).error
    assert (cache / CAR_FILE).read_bytes() == before
    DOG.check(hm.open_dataset(cache)["nir-dog"])


@pytest.mark.parametrize("kind", ["not HDF5", "from another cache"])
def test_a_file_that_the_cache_does_not_list_is_kept_on_every_run(root, tmp_path, cli, kind):
    cache = hm.pack(root, tmp_path / "cache", videos="nir-dog")
    Known(seed=1).write(tmp_path / "other/training")
    other = hm.pack(tmp_path / "other", tmp_path / "other cache") / CAR_FILE
    write(cache, {CAR_FILE: (content := b"notes" if kind == "not HDF5" else other.read_bytes())})
    for _ in range(2):
        assert "is not a video that was packed here" in cli("pack", root, cache).error
        assert (cache / CAR_FILE).read_bytes() == content


def test_our_own_file_is_repaired_wherever_its_tables_are_damaged(root, cache):
    whole = (cache / CAR_FILE).read_bytes()
    for at in (0, 60, whole.index(b"header"), whole.index(b"hotc-modal packed")):
        close_files()
        (cache / CAR_FILE).write_bytes(whole[:at] + b"spoilt" + whole[at + 6 :])
        CAR.check(hm.open_dataset(hm.pack(root, cache))["vis-car1"])


def test_the_sample_follows_its_source_until_it_is_filled_in(root, cache):
    blank = "ID,x,y,width,height\nvis-a_1,0,0,0,0\nvis-a_2,0,0,0,0\n"
    for text in (blank, newer := blank.replace("vis-a", "vis-b")):
        assert (
            hm.pack(write(root, {"sample_submisson.csv": text}), cache) / "sample_submisson.csv"
        ).read_text() == text
    write(cache, {"sample_submisson.csv": (filled := newer.replace("0,0,0,0", "1,2,3,4", 1))})
    assert (hm.pack(root, cache) / "sample_submisson.csv").read_text() == filled


def test_a_cache_file_can_be_open_in_h5py_too(cache):
    with h5py.File(cache / CAR_FILE):
        CAR.check(hm.open_dataset(cache)["vis-car1"])
    DOG.check(hm.open_dataset(cache)["nir-dog"])
    with h5py.File(cache / "training/nir-dog.h5") as file:
        assert np.array_equal(file["cubes"][0], DOG.cube(0))


def test_a_file_that_cannot_be_locked_is_read(cache):
    fcntl = pytest.importorskip("fcntl")
    with (cache / CAR_FILE).open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        CAR.check(hm.open_dataset(cache)["vis-car1"])


def test_an_mpo_picture_keeps_the_way_up_that_stored_masks_fit(tmp_path):
    picture, exif = Image.new("RGB", (12, 8)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    write(tmp_path / "clip", {"1.jpg": encoded(picture, "MPO", save_all=True, append_images=[picture], exif=exif)})
    for (video,) in map(hm.open_dataset, (tmp_path / "clip", hm.pack(tmp_path / "clip", tmp_path / "cache"))):
        assert (video.height, video.width, 3) == video.false_color(0).shape == (8, 12, 3)
