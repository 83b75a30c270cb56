import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler

import hotc_modal as hm
from tests.loaders.trees import Known, encoded, write, write_movie

CAR, DOG, FOX = Known(frames=5), Known("dog", "NIR", frames=4, width=9, height=10), Known("fox", "RedNIR", frames=2)
FIELDS = ("cube", "false_color", "mask", "modal_box", "amodal_box")


@pytest.fixture
def data(tmp_path):
    for known, suffix in ((CAR, ""), (DOG, ".zip"), (FOX, "")):
        known.write(tmp_path / "tree/training", suffix, known.truth() | known.masks())
    return hm.open_dataset(tmp_path / "tree")


def places(dataset):
    return [(sample["video"], np.asarray(sample["frame"]).tolist()) for sample in dataset]


def test_a_sample_holds_every_field_channels_first(data):
    dataset = hm.FrameDataset(data)
    assert places(dataset) == [(video.name, index) for video in data for index in range(len(video))]
    sample = dataset[-2]
    assert sample.keys() == {"video", "frame", *FIELDS}
    assert [sample[field].dtype for field in FIELDS] == [torch.float32, torch.uint8, torch.bool, *[torch.float32] * 2]
    assert np.array_equal(sample["cube"], CAR.cube(3).transpose(2, 0, 1))
    assert np.array_equal(sample["false_color"], data["vis-car1"].false_color(3).transpose(2, 0, 1))
    assert np.array_equal(sample["mask"], CAR.mask(3))
    sample["amodal_box"] += 1
    assert (dataset[-2]["modal_box"].tolist(), dataset[-2]["amodal_box"].tolist()) == ([4, 2, 2, 4], [4, 2, 3, 4])


@pytest.mark.parametrize(("field", "needs"), [*zip(FIELDS, ["cube", "false_color", "mask", "mask", None], strict=True)])
def test_only_the_fields_asked_for_are_read(data, monkeypatch, field, needs):
    for reader in {"cube", "false_color", "mask"} - {needs}:
        monkeypatch.delattr(hm.Video, reader)
    assert hm.FrameDataset(data, field)[0].keys() == {"video", "frame", field}


def test_unlabelled_frames_are_left_out_and_hidden_ones_kept(data):
    masks = data.root / "training/HSI-VIS-FalseColor/car1/masks"
    (masks / "0002.png").unlink()
    write(masks, {"0003.png": encoded(CAR.mask(0) & False)})
    video = data["vis-car1"]
    assert len(hm.FrameDataset(video, "cube")) == 5
    frames = hm.FrameDataset(video, ["modal_box"])
    assert [sample["frame"] for sample in frames] == [0, 2, 3, 4] and frames[1]["modal_box"].isnan().all()
    assert places(hm.ClipDataset(video, 2)) == [("vis-car1", [2, 3]), ("vis-car1", [3, 4])]
    assert places(hm.ClipDataset(video, 2, frame_step=2)) == [("vis-car1", [0, 2]), ("vis-car1", [2, 4])]


def test_clips_stay_inside_one_video(data):
    clips = hm.ClipDataset(data, length=3, clip_step=2)
    assert places(clips) == [("nir-dog", [0, 1, 2]), ("vis-car1", [0, 1, 2]), ("vis-car1", [2, 3, 4])]
    frames = hm.FrameDataset(data["vis-car1"])
    for field in FIELDS:
        assert torch.equal(clips[2][field], torch.stack([frames[index][field] for index in (2, 3, 4)]))


def test_what_cannot_be_served_is_refused_at_once(data, tmp_path):
    movie = hm.open_dataset(write_movie(tmp_path / "walk.mp4", 2))
    for make, cause in [
        (lambda: hm.FrameDataset(data, ["masks"]), "unknown field 'masks'"),
        (lambda: hm.FrameDataset([*data, *movie], "cube"), "walk: has no mosaics"),
        (lambda: hm.FrameDataset(movie, "mask"), "no video has a mask; give open_dataset the annotations"),
        (lambda: hm.FrameDataset(str(tmp_path)), "pass what open_dataset returns"),
        (lambda: hm.ClipDataset(data, 6), "no video has the 6 labelled frames"),
        (lambda: hm.ClipDataset(data, 0), "length is 0"),
    ]:
        with pytest.raises(hm.HotcError, match=cause):
            make()
    assert hm.FrameDataset([*data, *movie]).fields == ("false_color",)
    assert hm.FrameDataset([*data, *movie], "amodal_box")[-1]["amodal_box"].isnan().all()


@pytest.mark.parametrize("make", [hm.FrameDataset, lambda data: hm.ClipDataset(data, 2)])
def test_mixed_sensors_and_sizes_are_padded_and_marked(data, make):
    samples = [make(video)[0] for video in data]
    batch = hm.collate(samples)
    assert batch["cube"].shape[-3:] == (25, 10, 12) and batch["sensor"] == ["nir", "rednir", "vis"]
    for row, (sample, known) in enumerate(zip(samples, (DOG, FOX, CAR), strict=True)):
        assert batch["valid_bands"][row].tolist() == [band < known.bands for band in range(25)]
        assert batch["valid"][row, : known.height, : known.width].all()
        assert batch["valid"][row].sum() == known.height * known.width
        assert torch.equal(batch["cube"][row, ..., : known.bands, : known.height, : known.width], sample["cube"])
        assert all(batch[field][row].sum() == sample[field].sum() for field in FIELDS[1:])
        assert batch["cube"][row].count_nonzero() == sample["cube"].count_nonzero()


def test_the_sampler_batches_each_sample_once_with_its_own_sensor(data):
    dataset = hm.FrameDataset(data, "amodal_box")
    sampler = hm.SensorBatchSampler(dataset, 2)
    first, second = list(sampler), list(sampler)
    assert first != second and len(first) == len(sampler) == 6
    assert sorted(index for batch in first for index in batch) == list(range(11))
    assert all(len({dataset[index]["video"] for index in batch}) == 1 for batch in first)
    sampler.set_epoch(0)
    assert list(sampler) == first
    assert list(hm.SensorBatchSampler(dataset, 4, shuffle=False, drop_last=True)) == [[0, 1, 2, 3], [6, 7, 8, 9]]


@pytest.mark.parametrize(("drop_last", "batches", "distinct"), [(False, 2, 11), (True, 1, 8)])
def test_processes_get_equal_shares_of_the_batches(data, drop_last, batches, distinct):
    dataset = hm.FrameDataset(data, "amodal_box")
    shares = [list(hm.SensorBatchSampler(dataset, 2, drop_last=drop_last, num_replicas=4, rank=n)) for n in range(4)]
    assert {len(share) for share in shares} == {batches}
    assert len({index for share in shares for batch in share for index in batch}) == distinct


def test_the_sampler_follows_the_process_group(data, monkeypatch):
    for name, value in (("is_initialized", True), ("get_world_size", 3), ("get_rank", 2)):
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    dataset = hm.FrameDataset(data, "amodal_box")
    for replicas in (None, 3):
        assert list(hm.SensorBatchSampler(dataset, 1, shuffle=False, num_replicas=replicas)) == [[2], [5], [8], [0]]
    assert len(list(hm.SensorBatchSampler(dataset, 1, num_replicas=1))) == len(dataset)


def test_a_distributed_sampler_covers_every_clip(data):
    clips = hm.ClipDataset(data, 2)
    seen = [
        (name, frames.tolist())
        for rank in range(2)
        for batch in DataLoader(clips, 3, sampler=DistributedSampler(clips, 2, rank), collate_fn=hm.collate)
        for name, frames in zip(batch["video"], batch["frame"], strict=True)
    ]
    assert sorted(seen) == places(clips)


@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & set(torch.multiprocessing.get_all_start_methods())))
def test_workers_read_every_storage_after_the_parent_has(data, tmp_path, start):
    packed = hm.open_dataset(hm.pack(data.root, tmp_path / "cache"))
    movie = hm.open_dataset(write_movie(tmp_path / "walk.mp4", 40))
    dataset = ConcatDataset([hm.FrameDataset(videos, None, hm.TargetCrop(7)) for videos in (data, packed)])
    dataset += hm.FrameDataset(movie)
    expected = [dataset[index] for index in range(len(dataset))]
    order = np.random.default_rng(0).permutation(3 * len(dataset)) % len(dataset)
    loader = DataLoader(dataset, sampler=order, num_workers=2, collate_fn=hm.collate, multiprocessing_context=start)
    for index, batch in zip(order, loader, strict=True):
        assert all(torch.equal(batch[key][0], expected[index][key]) for key in expected[index].keys() & FIELDS)
    assert torch.equal(dataset[0]["cube"], expected[0]["cube"])


def test_what_a_spawned_worker_copies_does_not_grow_with_a_video(tmp_path):
    sizes = []
    for frames in (300, 900):
        files = dict.fromkeys((f"{n}.png" for n in range(frames)), encoded(CAR.picture(0)))
        path = write(tmp_path / f"{frames}.zip", files | {"groundtruth_rect.txt": "1,2,3,4\n" * frames})
        sizes.append(len(pickle.dumps(hm.FrameDataset(hm.open_dataset(path)).videos)))
    assert sizes[0] == sizes[1]
