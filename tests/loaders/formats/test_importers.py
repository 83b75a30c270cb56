"""Files as other tools write them, made here without our exporters."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import h5py
import hdf5plugin
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pycocotools import mask as coco

import hotc_modal as hm
from tests.loaders.labels import random_masks
from tests.loaders.trees import Known, encoded, write

STACK = random_masks(4)
STACK[2] = False


def rle(mask):
    return {"size": list(mask.shape), "counts": coco.encode(np.asfortranarray(mask, "uint8"))["counts"].decode()}


def plain_runs(mask):
    flat = np.concatenate([[False], mask.T.ravel()])
    return np.diff([0, *np.flatnonzero(np.diff(flat)), mask.size]).tolist()


def palette(values):
    image = Image.fromarray(values.astype("uint8"))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


def saved(path, document):
    path.write_text("\n".join(map(json.dumps, document)) if path.suffix == ".jsonl" else json.dumps(document))
    return path


def expect(source, stack=STACK, name="vis-car1", data=None, **options):
    (video,) = hm.read_annotations(source, data, **options)
    assert (video.name, len(video)) == (name, len(stack))
    assert all(np.array_equal(video.mask(index), mask) for index, mask in enumerate(stack))
    return video


def refused(source, cause, data=None, **options):
    with pytest.raises(hm.DataError, match=cause) as caught:
        list(hm.read_annotations(source, data, **options))
    assert str(source) in str(caught.value)


@pytest.fixture
def data(tmp_path):
    Known(frames=4).write(tmp_path / "tree/training")
    return hm.open_dataset(tmp_path / "tree")


@pytest.mark.parametrize(
    ("top", "pattern", "first", "convert"),
    [
        ("masks", "vis-car1/{:04d}.png", 1, lambda mask: mask),
        ("masks", "Annotations/480p/VIS-car1/{:05d}.png", 0, palette),
        ("masks.zip", "train/HSI-VIS-FalseColor/car1/masks/frame_{}.png", 1, lambda mask: mask * np.uint8(255)),
        ("vis/car1.zip", "{}.PNG", 0, lambda mask: mask.astype("uint8")),
    ],
)
def test_png_folders_and_zips(tmp_path, top, pattern, first, convert):
    files = {pattern.format(n): encoded(convert(mask)) for n, mask in enumerate(STACK, first)}
    expect(write(tmp_path / top, files | {"Thumbs.db": b"", "__MACOSX/._0001.png": b""}))


def test_some_frames_are_placed_by_the_imagery(tmp_path, data):
    folder = write(tmp_path / "car1", {"0002.png": encoded(STACK[1]), "0003.png": encoded(STACK[2])})
    refused(folder, "only 2 frames .* add --data")
    video = expect(folder, [None, STACK[1], STACK[2], None], data=data)
    assert video.split == "training" and np.array_equal(video.amodal_boxes, data[0].amodal_boxes)
    assert all(frame.checksum.startswith("file:") for frame in video.frames)
    refused(write(folder, {"0009.png": encoded(STACK[0])}), "frame 9 is outside the 4 frames", data)


def test_numbers_that_could_start_at_0_or_1_are_not_guessed(tmp_path, data):
    path = saved(tmp_path / "rows.jsonl", [{"video": "vis-car1", "frame": 1, "mask": rle(STACK[0])}])
    refused(path, "from 0 or from 1", data)
    expect(path, [STACK[0], None, None, None], data=data, first_frame=1)
    expect(path, [None, STACK[0], None, None], data=data, first_frame=0)


def test_a_title_under_two_sensors_is_not_guessed(tmp_path, data):
    Known(frames=4, sensor="NIR").write(data.root / "training")
    np.savez(tmp_path / "masks.npz", car1=STACK)
    refused(tmp_path / "masks.npz", "could be nir-car1 or vis-car1", hm.open_dataset(data.root))


def test_one_of_several_objects_is_chosen_never_merged(tmp_path):
    values = np.where(STACK, 2, np.eye(8, 12, dtype=int))
    write(tmp_path / "vis-car1", {f"{n}.png": encoded(palette(frame)) for n, frame in enumerate(values)})
    np.savez(tmp_path / "vis-car1.npz", values)
    for source in (tmp_path / "vis-car1", tmp_path / "vis-car1.npz"):
        refused(source, "several objects|--object")
        refused(source, "no object 7", target=7)
        expect(source, target=2)


def test_masks_of_two_sizes_are_refused(tmp_path):
    refused(
        write(tmp_path, {"1.png": encoded(STACK[0]), "2.png": encoded(STACK[0].T)}), "2.png: a 8x12 mask among 12x8"
    )


def coco_document():
    images = [{"id": 9 - n, "file_name": f"vis-car1\\{n + 1}.jpg", "height": 8, "width": 12} for n in range(4)]
    spellings = {9: rle(STACK[0]), 8: {"size": [8, 12], "counts": plain_runs(STACK[1])}, 6: [[1, 1, 5, 1, 5, 4, 1, 4]]}
    annotations = [{"image_id": key, "category_id": 1, "segmentation": value} for key, value in spellings.items()]
    return {"images": images[::-1], "annotations": annotations}


def test_coco_rle_polygons_and_images_without_annotations(tmp_path):
    path, square = saved(tmp_path / "instances.json", coco_document()), np.zeros((8, 12), bool)
    square[1:4, 1:5] = True
    refused(path, "3.jpg: has no annotation.*--unannotated")
    expect(path, [*STACK[:3], square], unannotated="hidden")
    expect(path, [*STACK[:2], None, square], unannotated="unlabelled")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segmentation": []}, "not boxes alone"),
        ({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, "not a polygon"),
        ({"segmentation": {"size": [12, 8], "counts": [96]}}, r"write \[height, width\]"),
        ({"segmentation": {"size": [8, 12], "counts": "123"}}, "malformed RLE"),
        ({"segmentation": {"size": [8, 12]}}, "'counts' is missing"),
        ({"image_id": 1}, "not listed"),
        ({"image_id": 8}, "several objects"),
        ({"category_id": 2}, "several objects"),
    ],
)
def test_bad_coco_is_refused(tmp_path, change, cause):
    document = coco_document()
    document["annotations"][0] |= change
    refused(saved(tmp_path / "bad.json", document), cause, unannotated="hidden")


def test_youtube_vis(tmp_path):
    video = {"id": 5, "width": 12, "height": 8, "file_names": [f"vis-car1/{n:05d}.jpg" for n in range(4)]}
    track = {"video_id": 5, "segmentations": [rle(mask) if mask.any() else None for mask in STACK]}
    expect(saved(tmp_path / "a.json", {"videos": [video], "annotations": [track]}))
    both = [{"video_id": 5, "segmentations": [None] * 4}, track]
    refused(saved(tmp_path / "b.json", {"videos": [video], "annotations": both}), "2 objects")
    expect(tmp_path / "b.json", target=2)


def test_stacks(tmp_path, data):
    np.savez_compressed(tmp_path / "vis-car1.npz", masks=STACK[:, None] * 255.0, amodal_masks=~STACK, boxes=np.ones(4))
    expect(tmp_path / "vis-car1.npz")
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["train/vis/car1/mask"], file["train/vis/car1/frames"] = STACK[::3], [0, 3]
    expect(tmp_path / "all.h5", [STACK[0], None, None, STACK[3]], data=data)
    for name, cause, array in (
        ("logits", "save binary masks", STACK - 0.5),
        ("nan", "save binary masks", np.where(STACK, np.nan, 0)),
        ("pickled", "no array of frames", np.array([{}])),
        ("transposed", "has 4 frames, but its annotations have 8", STACK.transpose(1, 2, 0)),
    ):
        np.savez(tmp_path / f"{name}.npz", array)
        refused(tmp_path / f"{name}.npz", cause, data)


@pytest.mark.parametrize(
    "spell",
    [
        rle,
        lambda mask: json.dumps(rle(mask)),
        lambda mask: rle(mask)["counts"].encode() if mask.any() else b"",
        plain_runs,
        lambda mask: {"bytes": encoded(mask), "path": None},
    ],
)
def test_parquet_shards_with_each_spelling_of_a_mask(tmp_path, spell):
    rows = [
        {"Sequence": "car1", "sensor": "VIS", "frame_index": n + 1.0, "height": 8, "width": 12, "mask": spell(mask)}
        for n, mask in enumerate(STACK)
    ]
    for shard in (0, 1):
        pq.write_table(pa.Table.from_pylist(rows[shard::2]), tmp_path / f"train-0000{shard}-of-00002.parquet")
    assert expect(tmp_path).split == "training"


def test_mapped_columns_running_ids_and_provenance(tmp_path):
    when = datetime(2026, 5, 1, tzinfo=UTC)
    rows = [
        {"ID": f"vis-car1_{16305 + n}", "label": {"rle": rle(mask), "at": when}, "gt": [1, 2, 3, 4], "status": "ok"}
        for n, mask in enumerate(STACK)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "frames.parquet")
    refused(path, r"has no mask among the columns ID, label, gt, status.*--column")
    refused(path, "label has no field typo", columns={"mask": "label.typo"})
    video = expect(path, columns={"mask": "label.rle", "time": "label.at", "amodal_box": "gt"})
    assert video.frames[1][1:] == ("imported", None, None, when.isoformat(), None, (1, 2, 3, 4), "vis-car1_16306")


def test_json_lines_with_a_byte_order_mark_blank_lines_and_nulls(tmp_path):
    stack = [STACK[0], None, *STACK[2:]]
    rows = [
        {"video": "vis-car1", "frame": str(n), "rle": None if mask is None else rle(mask)}
        for n, mask in enumerate(stack)
    ]
    (path := tmp_path / "rows.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)), "utf-8")
    expect(path, stack)
    refused(saved(path, [*rows, rows[0] | {"frame": 3}]), "line 5: a second, different mask")
    refused(saved(path, [rows[0] | {"frame": 0.5}]), "line 1: 0.5 is not a whole number")


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".parquet", ".h5", ".npz", ".zip"])
@pytest.mark.parametrize("content", [b"", b"<html>Quota exceeded</html>"])
def test_a_failed_download_is_one_line(cli, tmp_path, suffix, content):
    (path := tmp_path / f"masks{suffix}").write_bytes(content)
    assert str(path) in cli("import", path, tmp_path / "out").error
    assert not (tmp_path / "out").exists()


def test_an_unknown_layout_lists_what_was_found(tmp_path, data):
    refused(data.root, "holds imagery but no masks")
    folder = write(tmp_path / "set", {"index.json": '{"clips": []}', "masks.tar": b""})
    refused(folder, r"index.json \(JSON with the keys clips\).*masks.tar")


def test_hdf5_with_a_plugins_compression_and_chunks_of_many_frames(tmp_path):
    stack = random_masks(7, height=64, width=64)
    with h5py.File(tmp_path / "clip.h5", "w") as file:
        file.create_dataset("masks", data=stack, chunks=(3, 32, 32), **hdf5plugin.Zstd())
    # Only a new process shows whether the importer loads the plugins itself.
    subprocess.run([sys.executable, "-m", "hotc_modal", "import", tmp_path / "clip.h5", tmp_path / "out"], check=True)
    (video,) = hm.open_release(tmp_path / "out")
    assert np.array_equal([video.mask(index) for index in range(7)], stack)


def test_a_split_spelled_loosely_and_runs_saved_as_floats_give_one_video(tmp_path):
    rle = {"size": [2, 2], "counts": [1.0, 3.0]}
    rows = [
        {"video": "a", "frame": n, "split": split, "mask": rle} for n, split in enumerate(["training", "Training "])
    ]
    (video,) = hm.read_annotations(write(tmp_path, {"rows.jsonl": "\n".join(map(json.dumps, rows))}))
    assert (video.split, len(video), video.mask(1).sum()) == ("training", 2, 3)


@pytest.mark.parametrize("splits", [["training", ""], [None, "training"]])
def test_a_split_left_blank_in_some_rows_does_not_start_a_second_video(tmp_path, splits):
    mask = {"size": [2, 2], "counts": [1, 3]}
    rows = [{"video": "a", "frame": n, "split": split, "mask": mask} for n, split in enumerate(splits)]
    with pytest.raises(hm.DataError, match="line 2: some rows of a have the split training and some have none"):
        list(hm.read_annotations(write(tmp_path, {"rows.jsonl": "\n".join(map(json.dumps, rows))})))


@pytest.mark.parametrize("name", ["rows.jsonl", "coco.json"])
def test_json_too_large_to_parse_is_refused_unread(tmp_path, monkeypatch, name):
    monkeypatch.setattr("loaders.limits.MAX_JSON_BYTES", 1)
    with pytest.raises(hm.DataError, match="GiB of JSON; split it"):
        list(hm.read_annotations(write(tmp_path, {name: "{}"})))
