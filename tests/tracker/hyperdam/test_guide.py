"""Spectral choice, with scripted masks in place of SAM."""

import numpy as np
import pytest

import hotc_modal as hm
from tracker.hyperdam.guide import GuideSettings, SpectralGuide
from tracker.hyperdam.materials import Materials
from tracker.sam.frames import Frame
from tracker.sam.results import Prediction

BANDS = np.linspace(0, 1, 16)
TARGET, GROUND = 300 + 150 * np.sin(5 * BANDS), 200 + 150 * BANDS
LOOKALIKE = TARGET * (1 + 0.15 * np.sin(23 * BANDS))
NOTHING = np.zeros((80, 200), bool)


def square(x, y=30, side=16):
    mask = NOTHING.copy()
    mask[y : y + side, x : x + side] = True
    return mask


def paint(*things, light=1.0, seed=0):
    cube = np.broadcast_to(GROUND, (*NOTHING.shape, 16)).copy()
    for mask, material in things:
        cube[mask] = material
    return (cube * light + np.random.default_rng(seed).normal(0, 4, cube.shape)).astype(np.uint16)


def prediction(*masks):
    stack = np.array(masks)
    return Prediction(stack, np.linspace(0.9, 0.5, len(stack)), stack.any((1, 2)), 0, 5.0, None, None, None)


class Script:
    """A guide that has seen the target at x = 20."""

    def __init__(self):
        cube, self.time, self.events = paint((square(20), TARGET)), 0, []
        first = Frame(0, None, None, lambda index: cube)
        self.guide = SpectralGuide(Materials(cube, square(20)), first, square(20), self.record)

    def record(self, frame, kind, **details):
        self.events.append(details.get("how", kind))

    def review(self, things, *masks, light=1.0):
        self.time += 1
        frame = Frame(self.time, None, None, lambda index: paint(*things, light=light, seed=index))
        program, answers = self.guide.review(frame, prediction(*masks)), None
        try:
            while True:
                answers = [prediction(request.given.mask) for request in program.send(answers)]
        except StopIteration as end:
            return end.value.mask


def assert_near(mask, expected):
    assert hm.boxes.iou(hm.boxes.from_mask(mask), hm.boxes.from_mask(expected)) > 0.9


BOTH = [(square(22), TARGET), (square(38), LOOKALIKE)]


@pytest.mark.parametrize("light", [0.5, 1.0, 1.8])
def test_a_right_mask_is_left_alone_whatever_the_exposure(light):
    script = Script()
    assert np.array_equal(script.review(BOTH, square(22), square(38), light=light), square(22))
    assert set(script.events) <= {"new light"}


def test_another_candidate_is_chosen_when_the_winner_is_a_lookalike():
    script = Script()
    assert np.array_equal(script.review(BOTH, square(38), square(22)), square(22))
    assert script.events == ["other candidate"]


@pytest.mark.parametrize("extra", [square(38), square(120, 5, 3)], ids=["merged", "stray"])
def test_foreign_parts_are_cut_off(extra):
    script = Script()
    assert_near(script.review(BOTH, square(22) | extra), square(22))
    assert script.events == ["cut"]


def test_a_side_that_the_first_frame_did_not_show_is_kept():
    script = Script()
    for shown in [*range(1, 17)] + [16] * 5:
        turned = square(20) & (np.arange(200) < 20 + shown)
        assert np.array_equal(script.review([(square(20), TARGET), (turned, LOOKALIKE)], square(20)), square(20))


TINT = 1 + 0.3 * np.cos(7 * BANDS)


def test_a_sudden_change_of_the_light_on_the_target_is_followed():
    script, tinted = Script(), [(mask, material * TINT) for mask, material in BOTH]
    assert script.review(tinted, square(22)).any()
    assert np.array_equal(script.review(tinted, square(38), square(22)), square(22))
    assert script.events == ["new light", "other candidate"]


def test_the_target_is_known_again_after_the_light_changed_while_it_was_hidden():
    script = Script()
    assert not script.review([], NOTHING, light=TINT).any()
    assert_near(script.review(BOTH, square(38), square(22), light=TINT), square(22))


def test_a_saturated_frame_does_no_lasting_harm():
    script = Script()
    for _ in range(3):
        script.review([(~NOTHING, 1023)], NOTHING)
    assert np.array_equal(script.review(BOTH, square(38), square(22)), square(22))


def test_a_lookalike_is_refused_while_the_target_is_hidden_but_not_for_ever():
    script = Script()
    kept = [script.review(BOTH[1:], square(38)).any() for _ in range(GuideSettings().patience + 2)]
    assert kept == [False] * GuideSettings().patience + [True, True]


def test_a_twin_of_the_same_material_is_left_to_sam():
    script = Script()
    assert np.array_equal(
        script.review([(square(22), TARGET), (square(60), TARGET)], square(22), square(60)), square(22)
    )
    assert not script.events


@pytest.mark.parametrize(
    ("material", "side", "separates"), [(TARGET, 16, True), (GROUND, 16, False), (TARGET, 3, False)]
)
def test_spectra_stay_out_unless_the_first_frame_separates_the_target(material, side, separates):
    mask = square(20, side=side)
    assert Materials(paint((mask, material)), mask).separates == separates
