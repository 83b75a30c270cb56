import shutil

import numpy as np
import pytest
from PIL import Image

import hotc_modal as hm

FRAMES = 20


@pytest.fixture
def clip(tmp_path):
    """A white box that moves over grey."""
    folder = tmp_path / "box"
    for name in ("img", "masks"):
        (folder / name).mkdir(parents=True)
    for frame in range(FRAMES):
        mask = np.zeros((64, 96), np.uint8)
        mask[20:44, 20 + frame : 50 + frame] = 255
        Image.fromarray(mask).save(folder / f"masks/{frame + 1:04d}.png")
        Image.fromarray(mask.clip(min=60)).convert("RGB").save(folder / f"img/{frame + 1:04d}.jpg", quality=98)
    return folder


def test_masks_lose_what_is_covered_and_boxes_keep_the_whole_target(clip, tmp_path, cli):
    assert cli("simulate", tmp_path / "out", "--over", clip, "--videos", 3).status == 0
    source, copies = hm.open_dataset(clip)[0], hm.open_dataset(tmp_path / "out")
    whole = np.array([source.mask(frame) for frame in range(FRAMES)])
    least_visible = []
    for video in copies:
        modal = np.array([video.mask(frame) for frame in range(FRAMES)])
        white = np.array([video.false_color(frame).min(-1) > 215 for frame in range(FRAMES)])
        assert video.simulated and np.array_equal(modal[0], whole[0]) and not (modal & ~whole).any()
        assert white[modal].mean() > 0.95 and white[whole & ~modal].mean() < 0.1
        np.testing.assert_array_equal(video.amodal_boxes, hm.boxes.from_mask(whole))
        least_visible.append(modal.sum((1, 2)).min() / whole[0].sum())
    assert 0 < least_visible[0] < 0.8 and least_visible[1] != least_visible[0] and least_visible[2] == 0


def test_pasting_is_seeded_resumes_and_refuses_other_settings(clip, tmp_path):
    (first,), (second, _) = hm.paste_occluders(clip, tmp_path / "a"), hm.paste_occluders(clip, tmp_path / "b", 2)
    assert (first / "img/0008.jpg").read_bytes() == (second / "img/0008.jpg").read_bytes()
    assert hm.paste_occluders(hm.open_dataset(clip)[0], tmp_path / "a", 2)[0] == first
    with pytest.raises(hm.DataError, match="seed 0, not 1"):
        hm.paste_occluders(clip, tmp_path / "a", seed=1)


def test_a_frame_where_the_real_target_is_hidden_has_no_box(clip, tmp_path):
    Image.new("L", (96, 64)).save(clip / "masks/0010.png")
    video = hm.open_dataset(hm.paste_occluders(clip, tmp_path / "out")[0])[0]
    assert np.flatnonzero(~hm.boxes.present(video.amodal_boxes)).tolist() == [9]


def test_a_missing_mask_is_named_and_the_frames_before_it_can_be_used(clip, tmp_path, cli):
    (clip / f"masks/{FRAMES:04d}.png").unlink()
    assert "frame 20 of 20 has no mask" in cli("simulate", tmp_path / "out", "--over", clip).error
    assert len(hm.open_dataset(hm.paste_occluders(clip, tmp_path / "out", frames=19)[0])[0]) == 19


def test_the_clip_and_other_folders_are_left_alone(clip, tmp_path):
    with pytest.raises(hm.DataError, match="lies inside"):
        hm.paste_occluders(clip, clip)
    (tmp_path / "out/sim_box_occluded1").mkdir(parents=True)
    with pytest.raises(hm.DataError, match="not a simulated video"):
        hm.paste_occluders(clip, tmp_path / "out")


def test_a_real_clip_gets_partly_hidden_frames(real_data, tmp_path):
    source = hm.open_dataset(real_data / "clips/davis_breakdance")[0]
    video = hm.open_dataset(hm.paste_occluders(source, tmp_path, frames=12)[0])[0]
    assert min(video.mask(frame).sum() / source.mask(frame).sum() for frame in range(12)) < 0.8


def test_a_copy_of_a_validation_video_cannot_be_fitted_on(clip, tmp_path):
    for split in ("training", "validation"):
        shutil.copytree(clip, tmp_path / "tree" / split / "box")
        hm.paste_occluders(tmp_path / "tree" / split, tmp_path / f"from {split}")
    assert not hm.open_dataset(tmp_path / "from training")[0].annotation_only
    with pytest.raises(hm.DataError, match="sim_box_occluded1: it is annotation-only"):
        hm.hold_out(hm.open_dataset(tmp_path / "from validation"))
    with pytest.raises(hm.DataError, match="box occurs in several splits"):
        hm.paste_occluders(tmp_path / "tree", tmp_path / "from both")
