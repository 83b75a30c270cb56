import cv2
import numpy as np
import pytest

from tracker.hyperdam.recovery import RecoverySettings, StaticRecovery, has_grown

ANCHOR, SPREAD = np.array([40.0, 30, 20, 20]), np.array([40.0, 30, 30, 30])
WORLD = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (100, 260, 3), np.uint8), (0, 0), 1.2)


def firings(track, pan=0):
    pictures = [WORLD[:, pan * index : pan * index + 140].copy() for index in range(len(track) + 1)]
    for picture in pictures:
        picture[30:50, 40:60] = WORLD[:20, :20] // 2
    recovery = StaticRecovery(pictures[0], ANCHOR)
    restarts = [recovery.restart_box(picture, box) for picture, box in zip(pictures[1:], track, strict=True)]
    return {index: box.tolist() for index, box in enumerate(restarts, 1) if box is not None}, recovery.camera.is_static


def test_fires_on_the_third_frame_in_a_still_scene_and_only_once():
    assert firings(([ANCHOR] * 12 + [SPREAD] * 4) * 2) == ({15: ANCHOR.tolist()}, True)


def test_stays_out_of_a_moving_scene():
    assert firings([ANCHOR] * 12 + [SPREAD] * 4, pan=2) == ({}, False)


@pytest.mark.parametrize("interruption", [ANCHOR, np.full(4, np.nan)])
def test_a_suspicion_that_lapses_starts_again(interruption):
    assert firings([ANCHOR] * 12 + [SPREAD, SPREAD, interruption, SPREAD, SPREAD]) == ({}, True)


def test_a_target_that_really_grew_is_left_alone():
    recovery, grown = StaticRecovery(WORLD, ANCHOR), WORLD.copy()
    grown[30:60, 40:70] = cv2.resize(WORLD[30:50, 40:60], (30, 30))
    frames = [(WORLD, ANCHOR)] * 12 + [(grown, SPREAD)] * 4
    assert all(recovery.restart_box(*frame) is None for frame in frames) and recovery.camera.is_static


@pytest.mark.parametrize(
    "box",
    [[40, 30, 24, 24], [35, 25, 30, 30], [40, 30, 40, 20], [45, 30, 30, 30]],
    ids=["small", "even", "long", "off"],
)
def test_other_growth_is_not_suspect(box):
    assert has_grown(ANCHOR, SPREAD, RecoverySettings().onset)
    assert not has_grown(ANCHOR, np.array(box, float), RecoverySettings().onset)
