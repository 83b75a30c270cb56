import numpy as np
import pytest
from PIL import Image, ImageFilter

import hotc_modal as hm
from loaders.images import decode_mask
from tests.loaders.trees import Known, box_text, encoded, under, write

KNOWN = Known()


def with_files(root, files):
    KNOWN.write(root / "training", beside=files)
    return hm.open_dataset(root)[0]


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3,4\n2,2,3,4\n3,2,3,4",
        "\ufeff1\t2\t3\t4\t\r\n2\t\t2\t3\t4\t\r\n3\t2\t3\t4\t\r\n\r\n",
        "1.0 2.0 3.0 4.0\n2 2 3 4\n3 2 3 4\n",
        "1,2,4,2,4,6,1,6\n2,2,5,2,5,6,2,6\n4,2,6,4,5,6,3,4\n",
    ],
)
def test_box_files_are_read_however_they_are_spelled(tmp_path, text):
    KNOWN.check(with_files(tmp_path, {"groundtruth_rect.txt": text}))


@pytest.mark.parametrize("absent", ["-1,-1,-1,-1", "NaN,NaN,NaN,NaN", "5,5,0,3", "0,0,0,0"])
def test_an_absent_target_is_nan_and_stays_as_written_for_scoring(tmp_path, absent):
    video = with_files(tmp_path, {"groundtruth_rect.txt": f"1,2,3,4\n{absent}\n0,0,3,4\n"})
    assert np.isnan(video.amodal_boxes).all(1).tolist() == [False, True, False]
    assert np.array_equal(video.written_boxes[1], np.array(absent.split(","), float), equal_nan=True)


def test_changing_returned_boxes_leaves_the_video_alone(tmp_path):
    video = with_files(tmp_path, KNOWN.truth())
    for values in (video.amodal_boxes, video.written_boxes, video.init_box):
        values += 5
    KNOWN.check(video)


def test_one_line_of_truth_is_only_the_initial_box(tmp_path):
    video = with_files(tmp_path, {"groundtruth_rect.txt": "1,2,3,4\n"})
    assert video.amodal_boxes is None and video.init_box.tolist() == [1, 2, 3, 4]


def test_truth_of_another_length_is_refused(tmp_path):
    with pytest.raises(hm.DataError, match=r"groundtruth_rect\.txt: 2 boxes for 3 frames"):
        _ = with_files(tmp_path, {"groundtruth_rect.txt": box_text(KNOWN.boxes[:2])}).amodal_boxes


def test_the_false_colour_boxes_win_over_those_beside_the_mosaics(tmp_path):
    write(tmp_path / "training/HSI-VIS/car1", {"groundtruth_rect.txt": box_text(KNOWN.boxes * 4)})
    write(tmp_path / "training/HSI-VIS/car1", {"init_rect.txt": box_text(KNOWN.boxes[:1] * 4)})
    KNOWN.check(with_files(tmp_path, KNOWN.truth()))


def test_attributes_come_from_the_description(tmp_path):
    assert with_files(tmp_path, {"description.txt": "\ufeffSV\r\nocc \r\n\r\n"}).attributes == ("OCC", "SV")


def table(*blocks):
    rows = [
        f"vis-car1_{16305 + 100 * block + row},{','.join(map(str, box))}"
        for block, boxes in enumerate(blocks)
        for row, box in enumerate(boxes)
    ]
    return {"2026training.csv": "\n".join(["ID,x,y,width,height", "nir-other_1,1,1,1,1", *rows])}


@pytest.mark.parametrize("part", ["", "training", "training/HSI-VIS/car1"])
def test_the_training_table_gives_the_block_that_fits(tmp_path, part):
    write(tmp_path, table(KNOWN.boxes[:2], KNOWN.boxes + 2, KNOWN.boxes, KNOWN.boxes))
    KNOWN.write(tmp_path / "training", beside={"init_rect.txt": "1,2,3,4"})
    KNOWN.check(hm.open_dataset(tmp_path / part)[0])


@pytest.mark.parametrize(
    ("blocks", "cause"), [([KNOWN.boxes[:2]], "no block of rows"), ([KNOWN.boxes, KNOWN.boxes + 1], "2 different")]
)
def test_the_training_table_is_never_guessed_at(tmp_path, blocks, cause):
    with pytest.raises(hm.DataError, match=f"2026training.csv: {cause}"):
        _ = with_files(write(tmp_path, table(*blocks)), {"init_rect.txt": "1,2,3,4"}).amodal_boxes


def test_the_training_table_labels_no_other_video(tmp_path):
    KNOWN.write(write(tmp_path, table(KNOWN.boxes)) / "validation", beside={})
    Known("unlisted").write(tmp_path / "training", beside={})
    assert [(video.amodal_boxes, video.init_box) for video in hm.open_dataset(tmp_path)] == [(None, None)] * 2


def test_unlabelled_and_hidden_frames_differ(tmp_path):
    masks = {"masks/0001.png": encoded(KNOWN.mask(0)), "masks/0003.png": encoded(np.zeros((8, 12), bool))}
    video = with_files(tmp_path, masks)
    assert video.labelled.tolist() == [True, False, True]
    assert video.mask(1) is None and not video.mask(2).any()
    assert video.init_box.tolist() == video.modal_boxes[0].tolist() == [1, 2, 2, 4]
    assert np.isnan(video.modal_boxes[1:]).all()


def palette(values):
    image = Image.fromarray(values.astype(np.uint8))
    image.putpalette(list(range(256)) * 3)
    return image


@pytest.mark.parametrize(
    "save",
    [
        lambda mask: mask,
        lambda mask: mask.astype(np.uint8),
        lambda mask: np.where(mask, 255, 3).astype(np.uint8),
        lambda mask: mask.astype(np.uint16) * 65535,
        lambda mask: palette(np.where(mask, 2, 255 * (np.arange(12) == 11))),
        lambda mask: mask[..., None] * np.array([128, 0, 0], np.uint8),
        lambda mask: np.dstack([np.full((8, 12, 3), 90), mask * 255]).astype(np.uint8),
    ],
)
def test_masks_are_read_however_they_are_saved(tmp_path, save):
    video = with_files(tmp_path, {"masks/0001.png": encoded(save(KNOWN.mask(0)))})
    assert np.array_equal(video.mask(0), KNOWN.mask(0))


@pytest.mark.parametrize(
    ("name", "mask", "cause"),
    [
        ("0001.png", np.ones((32, 48), bool), "a 48x32 mask for a 12x8 frame"),
        ("0001.png", np.arange(96, dtype=np.uint8).reshape(8, 12) % 3, "several objects"),
        ("0001.png", np.eye(3, dtype=np.uint8)[np.arange(96).reshape(8, 12) % 2] * 128, "several objects"),
        ("0001.png", np.linspace(0, 255, 96).astype(np.uint8).reshape(8, 12), "or a photograph"),
        ("0001.png", np.pad(np.repeat(np.uint8([[128, 255]] * 3), 3, 1), ((0, 5), (0, 6))), "several objects"),
        ("0009.png", KNOWN.mask(0), "no frame has this number"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(tmp_path, name, mask, cause):
    with pytest.raises(hm.DataError, match=f"{name}: .*{cause}"):
        with_files(tmp_path, {f"masks/{name}": encoded(mask)}).mask(0)


def test_a_blurred_mask_is_cut_at_half_and_a_value_picks_one_object():
    mask = np.pad(np.ones((20, 30), bool), 25)
    blurred = Image.fromarray(mask * np.uint8(255)).filter(ImageFilter.GaussianBlur(1))
    assert hm.masks.iou(decode_mask(encoded(blurred), "blurred"), mask) > 0.98
    assert np.array_equal(decode_mask(encoded(palette(mask + 1)), "two objects", value=2), mask)


def test_masks_counted_from_zero_match_frames_counted_from_one(tmp_path):
    masks = {f"{index:05d}.png": encoded(KNOWN.mask(index)) for index in range(3)}
    assert with_files(tmp_path, under("masks/", masks)).modal_boxes[:, 0].tolist() == [1, 2, 3]


def test_the_real_clips_open_with_their_labels(real_data):
    data = hm.open_dataset(real_data / "clips")
    assert len(data) == 6 and all(video.amodal_boxes.shape == (len(video), 4) for video in data)
    assert np.array_equal(data["davis_libby"].modal_boxes, data["davis_libby"].amodal_boxes, equal_nan=True)


@pytest.mark.parametrize(
    ("palette", "options", "inside"),
    [
        ([255, 255, 255, 0, 0, 0], {}, 0),
        ([0, 0, 0, 255, 0, 0], {"transparency": 1}, 0),
        ([255, 255, 255, 0, 0, 0], {"transparency": 0}, 1),
        ([255, 255, 255, 255, 0, 0], {}, 1),
    ],
)
def test_a_palettes_background_is_its_clear_or_black_entry_wherever_that_stands(palette, options, inside):
    mask = np.tri(8, 12, dtype=bool)
    image = Image.fromarray(np.where(mask, inside, 1 - inside).astype(np.uint8))
    image.putpalette(palette)
    assert np.array_equal(decode_mask(encoded(image, **options), "mask"), mask)
