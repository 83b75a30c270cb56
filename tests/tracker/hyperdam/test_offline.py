"""The parts of `hyperdam-plus` that use later frames."""

import numpy as np
import pytest

import hotc_modal as hm
from tracker.hyperdam.settings import TRACKERS, Settings
from tracker.hyperdam.steps import Step, assemble
from tracker.hyperdam.zoom import merge_passes, zoom_window


def step(box, size=(256, 512), last=None):
    mask = np.zeros(size, bool)
    x, y, width, height = box
    mask[y : y + height, x : x + width] = True
    modal = hm.boxes.from_mask(mask)
    return Step(modal if mask.any() else np.array(last, float), modal, hm.masks.encode(mask), 0.9, not mask.any())


def test_slivers_beside_a_gap_are_filled_too():
    truth = np.array([[60 + 4 * time, 50, 20, 30] for time in range(40)])
    steps = []
    for x, y, width, height in truth:  # A wall stands from x = 110 to 160.
        left, right = (x, min(x + width, 110)) if x < 110 else (max(x, 160), x + width)
        steps.append(step((left, y, max(0, right - left), height), last=steps and steps[-1].box))
    plain, widened = (assemble("a", steps, [], [], Settings(gap_filling=True, gap_edges=it)) for it in (False, True))
    assert hm.boxes.iou(plain.boxes, truth).min() < 0.3 and hm.boxes.iou(widened.boxes, truth).min() > 0.7
    assert np.array_equal(widened.boxes[:8], truth[:8]) and np.array_equal(widened.boxes[26:], truth[26:])


def test_a_target_that_never_comes_back_keeps_its_last_slivers():
    steps = [step((50, 50, width, 30), last=(50, 50, 4, 30)) for width in (20, 20, 12, 4, 0, 0)]
    track = assemble("a", steps, [], [], TRACKERS["hyperdam-plus"])
    assert track.boxes[:4, 2].tolist() == [20, 20, 12, 4]


def test_a_still_target_does_not_drift_away_in_long_gaps():
    seen = [step((200 + index % 2, 100, 30, 30 + index % 3)) for index in range(20)]
    gap = [step((0, 0, 0, 0), last=seen[-1].box)] * 300
    track = assemble("a", seen + gap + seen + gap, [], [], TRACKERS["hyperdam-plus"])
    assert hm.boxes.iou(track.boxes, seen[0].box).min() > 0.7


def test_only_a_small_target_that_stays_in_a_small_part_of_the_frame_is_zoomed():
    assert zoom_window([step((100, 100, 20, 20)), step((150, 110, 20, 20))]) == (60, 60, 150, 110)
    assert zoom_window([step((100, 100, 32, 32))] * 2) is None
    assert zoom_window([step((40, 40, 20, 20)), step((440, 200, 20, 20))]) is None


def test_the_first_pass_stands_in_where_the_zoomed_one_lost_the_target():
    first = [step((100, 100, 20, 20))] * 4
    zoomed = [
        step(box, (100, 100), (40, 40, 20, 20))
        for box in [(40, 40, 20, 20), (41, 40, 18, 20), (0, 0, 0, 0), (5, 5, 20, 20)]
    ]
    merged = merge_passes(first, zoomed, (60, 60, 100, 100))
    assert [it.box.tolist() for it in merged] == [[100, 100, 20, 20], [101, 100, 18, 20], *[[100, 100, 20, 20]] * 2]
    assert hm.masks.tight_box(merged[1].mask).tolist() == [101, 100, 18, 20] and merged[1].mask["size"] == [256, 512]


def test_the_zoomed_pass_runs_on_sam3_and_not_when_causal(tiny_sam3, tmp_path, monkeypatch):
    video = hm.open_dataset(hm.simulate(tmp_path, videos=1, frames=4, size=(96, 64)))[0]
    monkeypatch.setattr("tracker.hyperdam.passes.zoom_window", lambda steps: (1, 2, 94, 60))
    zoomed, causal = (hm.load_tracker("hyperdam-plus", tiny_sam3, causal=it).track(video) for it in (False, True))
    assert {"frame": 0, "kind": "zoom", "window": [1, 2, 94, 60]} in zoomed.events
    assert "zoom" not in {event["kind"] for event in causal.events}
    assert all(mask.shape == (64, 96) and not mask[:2].any() for mask in zoomed.masks[1:]) and causal.masks[1][:2].any()


@pytest.mark.parametrize(("window", "told"), [((1, 2, 94, 60), [0, 1] * 3), (None, [0, 1, 0, 2])])
def test_progress_spans_both_passes_and_ends_at_the_videos_length(tiny_sam, tmp_path, monkeypatch, window, told):
    data = hm.open_dataset(hm.simulate(tmp_path, videos=1, frames=3, size=(96, 64)))
    monkeypatch.setattr("tracker.hyperdam.passes.zoom_window", lambda steps: window)
    counts = []
    list(hm.load_tracker("hyperdam-plus", tiny_sam).track_many(data, box=(30, 20, 12, 12), advance=counts.append))
    assert counts == told
