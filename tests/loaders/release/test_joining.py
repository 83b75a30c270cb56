import hashlib
import multiprocessing
import pickle
import shutil

import numpy as np
import pytest

import hotc_modal as hm
from loaders.release.checksums import frame_checksum
from tests.loaders.labels import plain, random_masks
from tests.loaders.trees import Known

KNOWN = Known()


@pytest.fixture
def tree(tmp_path):
    KNOWN.write(tmp_path / "tree/training", beside=KNOWN.truth() | KNOWN.masks())
    return tmp_path / "tree"


@pytest.fixture
def release(tree, tmp_path):
    hm.write_annotations(hm.read_annotations(tree), tmp_path / "release")
    return tmp_path / "release"


def test_masks_join_the_imagery_and_other_videos_keep_their_labels(tree, tmp_path):
    Known("bus").write(tree / "training")
    stack = [random_masks(1)[0], None, np.zeros((8, 12), bool)]
    hm.write_annotations([plain(stack, annotation_only=True), plain(stack, "nir-absent")], tmp_path / "release")
    other, video = hm.open_dataset(tree, annotations=tmp_path / "release")
    KNOWN.check(video)
    assert np.array_equal(video.mask(0), stack[0]) and video.mask(1) is None and not video.mask(2).any()
    assert video.labelled.tolist() == [True, False, True]
    assert np.array_equal(video.modal_boxes[0], hm.boxes.from_mask(stack[0])) and np.isnan(video.modal_boxes[1:]).all()
    assert video.annotation_only and not other.annotation_only and not other.labelled.any()


def test_a_release_supplies_the_boxes_that_the_imagery_lacks(release, tmp_path):
    KNOWN.write(tmp_path / "bare/training", beside={})
    KNOWN.check(hm.open_dataset(tmp_path / "bare", annotations=release)[0])


def test_one_name_in_two_splits_is_two_videos(tree, tmp_path):
    KNOWN.write(tree / "validation")
    KNOWN.write(tree / "ranking")
    stacks = random_masks(3, 0), random_masks(3, 1)
    hm.write_annotations([plain(stacks[0], split="train"), plain(stacks[1], split="validation")], tmp_path / "release")
    ranking, *joined = hm.open_dataset(tree, annotations=tmp_path / "release")
    assert ranking.mask(0) is None
    assert all(np.array_equal(video.mask(0), stack[0]) for video, stack in zip(joined, stacks, strict=True))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (Known(frames=4), "has 4 frames, but its annotations have 3"),
        (Known(width=16), "is 16x8, but its masks are 12x8"),
        (Known(seed=1), "checksum of frame 0, 1, 2"),
        (Known("car2"), "annotates none of these videos"),
    ],
)
def test_other_imagery_is_refused_with_the_cause(release, tmp_path, other, cause):
    other.write(tmp_path / "other/training")
    with pytest.raises(hm.DataError, match=cause):
        hm.open_dataset(tmp_path / "other", annotations=release)[0].mask(0)
    with pytest.raises(hm.DataError, match=f"{cause}|has no video"):
        list(hm.read_annotations(release, hm.open_dataset(tmp_path / "other")))


@pytest.mark.parametrize("half", ["both", "mosaics"])
def test_a_tree_its_zips_and_its_cache_have_the_same_checksums(tree, tmp_path, half):
    KNOWN.write(tmp_path / "zips/training", ".zip")
    expected = f"file:{hashlib.sha256(KNOWN.pictures()['0002.jpg']).hexdigest()}"
    if half == "mosaics":
        expected = f"cube:{hashlib.sha256(KNOWN.cube(1).tobytes()).hexdigest()}"
        for root in (tree, tmp_path / "zips"):
            shutil.rmtree(root / "training/HSI-VIS-FalseColor")
    hm.pack(tree, tmp_path / "cache")
    for root in (tree, tmp_path / "zips", tmp_path / "cache"):
        assert frame_checksum(hm.open_dataset(root)[0], 1) == expected


def test_masks_drawn_on_pictures_join_mosaics_alone(tree, release):
    shutil.rmtree(tree / "training/HSI-VIS-FalseColor")
    assert np.array_equal(hm.open_dataset(tree, annotations=release)[0].mask(1), KNOWN.mask(1))


def test_joined_videos_are_read_in_workers_after_the_parent_has_read(tree, release):
    (video,) = hm.open_dataset(tree, annotations=release)
    video.mask(0)
    assert len(pickle.dumps(video)) < 5000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(video.mask, [2]).get(60), KNOWN.mask(2))


def test_an_accent_matches_however_the_system_spells_it(tmp_path):
    Known("cafe\N{COMBINING ACUTE ACCENT}").write(tmp_path / "tree/training")
    hm.write_annotations([plain(stack := random_masks(3), "vis-café")], tmp_path / "release")
    (video,) = hm.open_dataset(tmp_path / "tree", annotations=tmp_path / "release")
    assert np.array_equal(video.mask(1), stack[1])
