import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from pycocotools import mask as coco

from hotc_modal import DataError, HotcError, boxes

ABSENT = [np.nan] * 4
a_box = st.tuples(st.floats(-50, 600), st.floats(-50, 600), st.floats(0.5, 300), st.floats(0.5, 300))


@pytest.mark.parametrize("box", [[-1, -1, -1, -1], [5, 5, 0, 3], [5, 5, 3, -2], [np.nan, 1, 2, 3], [1, 1, np.inf, 3]])
def test_every_spelling_of_absent_becomes_nan_and_overlaps_nothing(box):
    assert_array_equal(boxes.mark_absent([box, [0, -3, 2, 2]]), [ABSENT, [0, -3, 2, 2]])
    assert boxes.iou(box, [-5, -5, 20, 20]) == boxes.iou(box, box) == boxes.area(box) == 0


@given(a_box, a_box)
def test_iou_agrees_with_pycocotools(first, second):
    assert boxes.iou(first, second) == pytest.approx(
        coco.iou(np.array([first]), np.array([second]), [0])[0, 0], abs=1e-9
    )


@given(a_box)
def test_a_box_overlaps_itself_exactly(box):
    assert boxes.iou(box, box) == 1


def test_iou_broadcasts():
    rows = np.array([[0, 0, 2, 2], [1, 0, 2, 2], [2, 0, 2, 2]])
    assert_allclose(boxes.iou(rows[:, None], rows[:2]), [[1, 1 / 3], [1 / 3, 1], [0, 1 / 3]])


@given(a_box, st.sampled_from(boxes.FORMATS), st.sampled_from(boxes.FORMATS))
def test_conversions_return_to_the_start_and_leave_their_input_alone(box, first, second):
    array = np.array(box)
    there = boxes.convert(boxes.convert(array, "xywh", first), first, second)
    assert_allclose(boxes.convert(there, second, "xywh"), box, atol=1e-9)
    assert_array_equal(array, box)


@given(arrays(bool, (3, 4, 5)))
def test_the_box_of_a_mask_is_tight(stack):
    for mask, box in zip(stack, boxes.from_mask(stack), strict=True):
        y, x = np.nonzero(mask)
        assert_array_equal(box, [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1] if mask.any() else ABSENT)


def test_clipping_cuts_to_the_frame_and_loses_what_is_outside():
    assert_array_equal(boxes.clip([[-2, 5, 6, 20], [30, 0, 5, 5], ABSENT], 20, 10), [[0, 5, 4, 5], ABSENT, ABSENT])


@given(a_box)
def test_snapping_gives_whole_pixels_inside_the_frame(box):
    x, y, width, height = snapped = boxes.snap(box, 512, 256)
    assert not (snapped % 1).any() and not np.signbit(snapped).any()
    assert min(width, height) >= 1 and x + width <= 512 and y + height <= 256


@given(a_box, a_box)
def test_expanding_by_the_side_offsets_encloses_both_boxes(modal, amodal):
    sides = boxes.corners([modal, amodal])
    expanded = boxes.expand(modal, boxes.side_offsets(modal, amodal))
    assert_allclose(boxes.corners(expanded), [*sides[:, :2].min(0), *sides[:, 2:].max(0)], atol=1e-9)


def test_visibility_tells_hidden_from_unknown():
    whole = [0, 0, 10, 10]
    assert_array_equal(boxes.visibility([[0, 0, 5, 10], ABSENT, whole], [whole, whole, ABSENT]), [0.5, 0, np.nan])


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ([1, 1, 0, 5], "empty"),
        ([0.2, 0.3, 0.1, 0.1], "fractions"),
        ([900, 400, 80, 80], "outside"),
        ([[1] * 4], "shape"),
    ],
)
def test_a_bad_initial_box_is_refused_with_its_cause(box, cause):
    with pytest.raises(DataError, match=f"init_rect.txt: .*{cause}"):
        boxes.check_prompt(box, 512, 256, "init_rect.txt")


@pytest.mark.parametrize("box", [[-5, 240, 30, 30], [0, 0, 1, 1]])
def test_an_overhanging_or_tiny_initial_box_is_accepted(box):
    assert_array_equal(boxes.check_prompt(box, 512, 256, "init_rect.txt"), box)


@pytest.mark.parametrize("value", [[1, 2, 3], "1,2,3,4", [[1, 2, 3, 4], [1, 2]], None])
def test_what_is_not_a_box_is_refused(value):
    with pytest.raises(HotcError, match=r"\(\.\.\., 4\)"):
        boxes.as_boxes(value)


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(HotcError, match="xywh, xyxy, cxcywh"):
        boxes.convert([1, 2, 3, 4], "xywh", "ltrb")
