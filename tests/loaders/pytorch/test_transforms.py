import numpy as np
import pytest
import torch

import hotc_modal as hm
from tests.loaders.trees import Known, encoded, write

TRANSFORMS = [
    hm.RandomFlip(1),
    hm.RandomFlip(1, vertical=True),
    hm.RandomCrop((30, 24)),
    hm.TargetCrop(16, jitter=0.1),
    hm.Resize((80, 90)),
    hm.Resize((20, 15)),
]


def painted(*frames):
    """A sample whose every field shows the same rectangle."""
    boxes = torch.tensor([[12.0 + 2 * frame, 8, 8, 6] for frame in frames])
    mask = torch.zeros(len(frames), 30, 40, dtype=torch.bool)
    for plane, (x, y, width, height) in zip(mask, boxes.int(), strict=True):
        plane[y : y + height, x : x + width] = True
    sample = {
        "cube": mask[:, None].repeat(1, 5, 1, 1) * 1000.0,
        "false_color": mask[:, None].repeat(1, 3, 1, 1).to(torch.uint8) * 255,
        "mask": mask,
        "modal_box": boxes,
        "amodal_box": boxes.clone(),
    }
    return {field: value.squeeze(0) for field, value in sample.items()}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("frames", [[0], [0, 1, 2]])
def test_all_fields_move_together(transform, frames):
    torch.manual_seed(0)
    before = painted(*frames)
    after = transform(before)
    assert not torch.equal(after["amodal_box"], before["amodal_box"])
    assert torch.equal(after["cube"][..., 4, :, :] > 420, after["mask"])
    assert torch.equal(after["false_color"][..., 0, :, :] > 107, after["mask"])
    assert np.array_equal(hm.boxes.from_mask(after["mask"].numpy()), after["amodal_box"].numpy())
    assert torch.equal(after["modal_box"], after["amodal_box"])
    for field, value in painted(*frames).items():
        assert torch.equal(before[field], value) and after[field].dtype == value.dtype


def test_a_crop_cuts_the_modal_box_and_not_the_amodal():
    for sample in (painted(0), {key: value for key, value in painted(0).items() if key != "mask"}):
        after = hm.TargetCrop(4)(sample)
        assert (after["modal_box"].tolist(), after["amodal_box"].tolist()) == ([0, 0, 4, 4], [-2, -1, 8, 6])


def test_crops_stay_inside_the_frame_and_reach_all_of_it():
    torch.manual_seed(0)
    corners = {tuple(hm.RandomCrop((39, 99))(painted(0))["amodal_box"][:2].tolist()) for _ in range(20)}
    assert corners == {(12, 8), (11, 8)}
    assert hm.TargetCrop(36)(painted(0))["mask"].shape == (30, 36)


def test_a_crop_falls_back_on_the_mask_and_then_the_centre():
    sample = painted(0) | {"amodal_box": torch.full((4,), torch.nan)}
    del sample["modal_box"]
    assert hm.TargetCrop((8, 6))(sample)["mask"].all()
    sample["mask"] = torch.zeros(30, 40, dtype=torch.bool)
    after = hm.TargetCrop(10)(sample)
    assert torch.equal(after["cube"], sample["cube"][:, 10:20, 15:25]) and after["amodal_box"].isnan().all()


def test_a_leading_crop_reads_only_its_region_and_changes_nothing_else(tmp_path, monkeypatch):
    known = Known()
    known.write(tmp_path, beside=known.truth() | known.masks())
    data, crop, flip = hm.open_dataset(tmp_path), hm.TargetCrop((5, 4)), hm.RandomFlip(1)
    expected = flip(crop(hm.ClipDataset(data, 2)[1]))
    regions, cube = [], hm.Video.cube
    monkeypatch.setattr(hm.Video, "cube", lambda *arguments: regions.append(arguments[2]) or cube(*arguments))
    sample = hm.ClipDataset(data, 2, transform=[crop, flip])[1]
    assert regions == [(2, 2, 5, 4)] * 2
    assert all(torch.equal(sample[key], expected[key]) for key in expected.keys() - {"video"})


def test_the_modal_box_stays_tight_without_the_mask_field(tmp_path):
    mask = np.zeros((8, 12), bool)
    mask[0, 0] = mask[4, 5] = True
    write(Known().write(tmp_path, beside={})[1], {"masks/0001.png": encoded(mask)})
    (sample,) = hm.FrameDataset(hm.open_dataset(tmp_path), "modal_box", hm.TargetCrop((12, 3)))
    assert sample["modal_box"].isnan().all() and "mask" not in sample


@pytest.mark.parametrize("size", [0, 2.5, (1, 2, 3), "96"])
def test_a_size_is_whole_pixels(size):
    with pytest.raises(hm.HotcError, match="whole pixels"):
        hm.Resize(size)
