from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from hotc_modal import DataError, boxes, masks


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.integers(1, 40))
def test_what_pycocotools_encodes_decodes_to_the_same_mask_area_and_box(small, scale):
    mask = small.repeat(scale, 0).repeat(scale, 1)
    rle = masks.encode(mask)
    assert_array_equal(masks.decode(rle), mask)
    assert masks.area(rle) == mask.sum()
    assert_array_equal(masks.tight_box(rle), boxes.from_mask(mask))


@given(st.lists(st.integers(0, 7), max_size=8))
def test_plain_runs_even_of_no_length_give_their_masks_box(runs):
    rle = {"size": [8, 8], "counts": [*runs, 64 - sum(runs)]}
    assert_array_equal(masks.tight_box(rle), boxes.from_mask(masks.decode(rle)))


@pytest.mark.parametrize(
    "rle",
    [
        {"size": [2, 2], "counts": [1, 3]},
        {"size": (2, 2), "counts": b"13"},
        {"size": np.array([2, 2]), "counts": "13"},
        {"size": [np.int32(2), np.int32(2)], "counts": np.array([1, 3], np.uint32)},
    ],
)
def test_rle_as_json_pycocotools_and_pandas_hold_it_decodes(rle):
    assert masks.decode(rle).tolist() == [[False, True], [True, True]]


def test_any_non_zero_value_is_foreground():
    assert masks.area(masks.encode(np.array([[0, 255], [256, 2]]))) == 3


@pytest.mark.parametrize(
    "rle",
    [
        None,
        "13",
        {"size": [2, 2]},
        {"size": [2], "counts": "13"},
        {"size": [2.0, 2], "counts": "13"},
        {"size": [True, 4], "counts": "13"},
        {"size": [-2, -2], "counts": "13"},
        {"size": [10**6, 10**6], "counts": [10**12]},
        *({"size": [2, 2], "counts": text} for text in ["", "12", "14", "1é", "1P", "5O", "o" * 20 + "0"]),
        *({"size": [2, 2], "counts": runs} for runs in [[], [5, -1], [1.5, 2.5], [[1, 3]], [10**30], ["4"]]),
    ],
)
def test_malformed_rle_is_refused_before_native_code(rle, monkeypatch):
    monkeypatch.setattr(masks, "coco", None)
    for read in (masks.decode, masks.area, masks.tight_box):
        with pytest.raises(DataError, match="malformed RLE"):
            read(rle)


@given(st.integers(0, 200), st.text(st.characters(min_codepoint=40, max_codepoint=130), max_size=2))
def test_damaged_rle_gives_a_mask_of_its_size_or_a_data_error(position, damage):
    text = masks.encode(np.random.default_rng(0).random((20, 30)) < 0.2)["counts"]
    with suppress(DataError):
        assert masks.decode({"size": [20, 30], "counts": text[:position] + damage + text[position + 1 :]}).size == 600


@pytest.mark.parametrize("shape", [(4,), (2, 2, 1), (0, 3)])
def test_only_a_mask_that_could_be_decoded_is_encoded(shape):
    with pytest.raises(DataError, match="shape"):
        masks.encode(np.zeros(shape))


def test_mask_iou_counts_two_empty_masks_as_agreeing():
    assert masks.iou([[1, 1, 0]], [[0, 1, 1]]) == 1 / 3
    assert masks.iou([[0]], [[0]]) == 1
    with pytest.raises(DataError, match="cannot be compared"):
        masks.iou([[1, 1]], [[1], [1]])


def test_a_mask_sequence_indexes_and_slices_like_a_list():
    stack = np.eye(3, dtype=bool)[:, None]
    sequence = masks.MaskSequence(map(masks.encode, stack))
    assert_array_equal(list(sequence[1:]), stack[1:])
    assert_array_equal(sequence[-1], stack[-1])
