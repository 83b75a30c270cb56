import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.sam.distractors import DistractorWatch, box_ratio
from tracker.sam.memory import DamMemory, SamMemory
from tracker.sam.model import MAX_POINTERS, MEMORY_FRAMES


def filled(memory, frames, anchors=(), hidden=()):
    for time in range(frames):
        if time not in hidden:
            memory.add(time, time, time == 0 or time in anchors)
    return memory


def test_drm_evicts_its_oldest_frame_but_never_the_first():
    memory = filled(DamMemory(), 50, anchors=(6, 13, 20, 27, 34, 41))
    selection = memory.select(50)
    assert selection.frames == [(0, 6), (27, 6), (34, 6), (41, 6), (49, 0), (45, 1), (40, 2)]
    assert not {6, 13} & set(memory.entries)
    assert dict(selection.pointers)[27] == 23 / 15 and 20 not in dict(selection.pointers)


def test_a_new_anchor_is_a_recent_frame_first_and_evicts_one_frame_later():
    anchors = (6, 13, 20, 30)
    assert filled(DamMemory(), 31, anchors).select(31).frames == [
        (0, 6),
        (6, 6),
        (13, 6),
        (20, 6),
        (30, 0),
        (25, 1),
        (15, 2),
    ]
    assert filled(DamMemory(), 32, anchors).select(32).frames == [
        (0, 6),
        (13, 6),
        (20, 6),
        (30, 6),
        (31, 0),
        (25, 1),
        (15, 2),
    ]


@given(st.lists(st.sampled_from("vvvvhhha"), min_size=1, max_size=150))
def test_forgetting_never_changes_what_is_attended(history):
    memory, kinds = filled(DamMemory(), 1), dict(enumerate("a" + "".join(history)))
    for time in range(1, len(kinds)):
        resolving = [0, *[past for past in range(1, time - 1) if kinds[past] == "a"][-3:]]
        ordinary = [past for past in range(time - 1, 0, -1) if kinds[past] == "v"]
        recent = [time - 1] if time > 1 and kinds[time - 1] != "h" else ordinary[:1]
        recent += [past for past in ordinary if past % 5 == 0 and past < recent[0]]
        selection = memory.select(time)
        assert [past for past, _ in selection.frames] == (resolving + recent)[:MEMORY_FRAMES]
        visible = {past for past in range(max(0, time - 15), time) if kinds[past] != "h"}
        assert {past for past, _ in selection.pointers} == visible | set(resolving)
        assert len(selection.pointers) <= MAX_POINTERS and len(memory.entries) <= 27
        if kinds[time] != "h":
            memory.add(time, time, kinds[time] == "a")


def test_sam_attends_to_the_prompt_and_the_last_six_frames():
    selection = filled(SamMemory(), 40).select(40)
    assert selection.frames == [(0, 6), (34, 5), (35, 4), (36, 3), (37, 2), (38, 1), (39, 0)]
    assert [past for past, _ in selection.pointers] == [0, *range(25, 40)]


def square(x, side=11):
    mask = np.zeros((40, 80), bool)
    mask[5 : 5 + side, x : x + side] = True
    return mask


def test_box_ratio_uses_the_largest_other_piece_and_no_plus_one():
    assert box_ratio(square(0), square(0) | square(20) | square(60, 3)) == pytest.approx(10 / 30)
    assert box_ratio(square(0), square(0, 5)) == 1


def test_anchors_are_requested_from_frame_two_and_then_every_sixth():
    watch = DistractorWatch()
    assert [time for time in range(1, 16) if watch.requests_anchor(time, square(0), 0.9, [square(20)])] == [2, 8, 14]


@pytest.mark.parametrize(
    ("mask", "score", "other"),
    [(square(0), 0.8, square(30)), (square(0, 13), 0.9, square(30)), (square(0), 0.9, square(2))],
    ids=["unsure", "area jumped", "no distractor"],
)
def test_each_condition_can_refuse_an_anchor(mask, score, other):
    watch = DistractorWatch()
    for time in range(1, 5):
        watch.requests_anchor(time, square(0), 0.9, [])
    assert not watch.requests_anchor(5, mask, score, [other])
    assert watch.requests_anchor(6, square(0), 0.9, [square(30)])
