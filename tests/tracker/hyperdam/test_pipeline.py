"""The pipeline on a tiny random SAM, with its decisions forced where a test needs one."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

import hotc_modal as hm
from loaders.video import Imagery, Labels
from tracker.hyperdam.recovery import StaticRecovery
from tracker.hyperdam.settings import TRACKERS
from tracker.hyperdam.spectral_gate import SpectralGate
from tracker.hyperdam.tracking import SamTracker
from tracker.sam.distractors import DistractorWatch
from tracker.sam.engine import Engine
from tracker.sam.loading import load_engine
from tracker.sam.operations import Predict


@pytest.fixture(scope="module")
def model(tiny_sam):
    return load_engine(tiny_sam, device="cpu").model


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return hm.open_dataset(hm.simulate(tmp_path_factory.mktemp("sim"), videos=3, frames=12, size=(96, 64)))


class Watched(Engine):
    """Counts what is served, and hides the target from chosen predictions."""

    def __init__(self, model, batch_size=1, hidden=()):
        super().__init__(model, batch_size)
        self.served, self.hidden = {}, hidden

    def serve(self, batch):
        sizes = self.served.setdefault(type(batch[0]).__name__, [])
        sizes.append(len(batch))
        answers = super().serve(batch)
        if isinstance(batch[0], Predict) and len(sizes) in self.hidden:
            return [replace(answer, masks=answer.masks & False, visibles=answer.visibles & False) for answer in answers]
        return answers


class Widening:
    def settings(self):
        return {}

    def follow(self):
        return self

    def offsets(self, prediction):
        yield from ()
        return np.array([0.0, 0, 2, 0])


def run(engine, video, name="hyperdam", expander=None, **parts):
    return SamTracker(name, engine, replace(TRACKERS[name], **parts), expander).track(video)


def assert_same(first, second):
    assert np.mean([hm.masks.iou(*pair) for pair in zip(first.masks, second.masks, strict=True)]) > 0.995
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-3)


@pytest.fixture
def request_at_five(monkeypatch):
    monkeypatch.setattr(DistractorWatch, "requests_anchor", lambda self, time, *rest: time == 5)


def force_verdict(monkeypatch, verdict):
    monkeypatch.setattr(SpectralGate, "__init__", lambda self, *first: setattr(self, "abstention", None))
    monkeypatch.setattr(SpectralGate, "judge", lambda *arguments: {"verdict": verdict})


@pytest.mark.parametrize(("verdict", "predictions"), [("accept", 11), ("veto", 17)])
def test_the_branches_cost_one_until_a_veto(model, videos, monkeypatch, request_at_five, verdict, predictions):
    force_verdict(monkeypatch, verdict)
    reads, read = [], hm.Video.cube
    monkeypatch.setattr(hm.Video, "cube", lambda video, index, region: reads.append(index) or read(video, index))
    engine = Watched(model)
    track, native = run(engine, videos[0]), run(Engine(model), videos[0], "dam4sam")
    assert sum(engine.served["Predict"]) == predictions and sum(engine.served["Encode"]) == 12 and reads == [0, 5]
    assert track.events == [{"frame": 5, "kind": "drm_request", "verdict": verdict}]
    assert np.array_equal(track.scores[:6], native.scores[:6])
    assert np.array_equal(track.scores, native.scores) == (verdict == "accept")


def test_recovery_restarts_from_the_anchor_and_outputs_it(model, videos, monkeypatch):
    anchor, answers = np.array([20.0, 20, 10, 12]), iter(range(1, 12))
    monkeypatch.setattr(StaticRecovery, "restart_box", lambda *frame: anchor if next(answers) == 4 else None)
    track = run(Engine(model), videos[0], spectral_gate=False)
    assert (
        track.boxes[4].tolist() == anchor.tolist()
        and {"frame": 4, "kind": "recovery", "box": [20, 20, 10, 12]} in track.events
    )
    fresh = SamTracker("dam4sam", Engine(model), TRACKERS["dam4sam"])
    fresh.init(videos[0].false_color(4), anchor)
    fresh.update(videos[0].false_color(5))
    assert np.array_equal(fresh.mask, track.masks[5])


def test_an_empty_mask_repeats_the_last_box_until_the_smoother_fills_it(model, videos):
    causal, filled = (run(Watched(model, hidden=(4, 5)), videos[0], gap_filling=fill) for fill in (False, True))
    assert np.isnan(causal.modal_boxes[4:6]).all() and (causal.boxes[4:6] == causal.boxes[3]).all()
    assert np.flatnonzero((causal.boxes != filled.boxes).any(1)).tolist() == [4, 5]
    assert {"frame": 4, "kind": "filled", "frames": 2} in filled.events
    assert causal.boxes[0].tolist() == videos[0].init_box.tolist()


def test_offsets_widen_the_box_and_reach_neither_masks_nor_memory(model, videos):
    plain, widened = (run(Engine(model), videos[0], expander=expander) for expander in (None, Widening()))
    assert plain.masks.rles == widened.masks.rles and np.array_equal(plain.scores, widened.scores)
    expected = hm.boxes.clip(plain.boxes[1:] + np.array([0, 0, 2, 0]), 96, 64)
    assert np.array_equal(widened.boxes[1:], expected) and np.array_equal(widened.boxes[0], plain.boxes[0])


@pytest.mark.parametrize("name", TRACKERS)
def test_frame_at_a_time_gives_the_causal_track(model, videos, name):
    video, tracker = videos[1], SamTracker(name, Engine(model), TRACKERS[name].causal())
    track = tracker.track(video)
    tracker.init(video.false_color(0), video.init_box, video.cube(0))
    for index in range(1, len(video)):
        assert np.array_equal(tracker.update(video.false_color(index), video.cube(index)), track.boxes[index])
        assert np.array_equal(tracker.mask, track.masks[index])


def test_a_result_does_not_depend_on_the_videos_before_or_beside_it(model, videos):
    alone = {video.name: run(Engine(model), video) for video in videos}
    engine = Watched(model, batch_size=2)  # The third video joins a batch whose other memory is fuller.
    tracker = SamTracker("hyperdam", engine, TRACKERS["hyperdam"])
    short = replace(videos[0], title="short", imagery=Looping(videos[0], 5), labels=Start(videos[0]))
    results = {video.name: track for video, track in tracker.track_many([short, *videos[::-1]])}
    assert max(engine.served["Predict"]) == 2
    for name, track in alone.items():
        assert_same(results[name], track)
    assert run(Engine(model), videos[0]).masks.rles == alone[videos[0].name].masks.rles


def test_a_bad_frame_ends_only_its_own_video(model, videos):
    broken = replace(videos[0], title="broken", imagery=Looping(videos[0], 9, bad=6), labels=Start(videos[0]))
    boxless = replace(videos[0], title="boxless", labels=Labels())
    tracker = SamTracker("hyperdam", Engine(model, 2), TRACKERS["hyperdam"])
    results = {video.title: result for video, result in tracker.track_many([broken, boxless, videos[1]])}
    assert "frame 6" in str(results["broken"]) and "no initial box" in str(results["boxless"])
    assert len(results[videos[1].title]) == 12


def test_a_video_without_cubes_says_that_the_gate_was_off(model, videos):
    video = replace(videos[0], imagery=Looping(videos[0], 3), labels=Start(videos[0]))
    assert "no cubes" in run(Engine(model), video).notes[0] and not run(Engine(model), videos[0]).notes


def test_frames_of_the_wrong_kind_are_refused(model):
    tracker, frame = SamTracker("sam", Engine(model), TRACKERS["sam"]), np.zeros((20, 30, 3), np.uint8)
    with pytest.raises(hm.HotcError, match="call init"):
        tracker.update(frame)
    for picture, box, message in [(frame / 255, [1, 1, 5, 5], "uint8"), (frame, [0.1, 0.1, 0.5, 0.5], "fractions")]:
        with pytest.raises(hm.DataError, match=message):
            tracker.init(picture, box)
    tracker.init(frame, [1, 1, 5, 5])
    with pytest.raises(hm.DataError, match="keep them alike"):
        tracker.update(frame[:10])


def live_tensor_bytes():
    storages = (item.untyped_storage() for item in gc.get_objects() if type(item) is torch.Tensor)
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def test_memory_is_flat_from_200_to_2000_frames(model, videos, monkeypatch):
    monkeypatch.setattr(DistractorWatch, "requests_anchor", lambda self, time, *rest: time % 10 == 3)
    video = replace(videos[0], imagery=Looping(videos[0], 2001), labels=Start(videos[0]))
    frames, tensors, host = iter(range(2001)), [], []

    def measure(advanced):
        frame = next(frames)
        if frame in (200, 2000):
            tensors.append(live_tensor_bytes())
        if frame == 1900:  # Tracing is slow, so it covers only the end.
            tracemalloc.start()
        if frame in (1950, 2000):
            host.append(tracemalloc.get_traced_memory()[0])

    try:
        ((_, track),) = SamTracker("hyperdam", Engine(model), TRACKERS["hyperdam"]).track_many([video], advance=measure)
    finally:
        tracemalloc.stop()
    assert len(track) == 2001 and tensors[1] <= tensors[0]
    assert host[1] - host[0] < 50 * 6000  # Each frame's result, and less than one raw mask.


class Looping(Imagery):
    def __init__(self, video, frames, bad=None):
        self.pictures, self.frames, self.bad = [video.false_color(index) for index in range(len(video))], frames, bad

    size = (96, 64)

    def __len__(self):
        return self.frames

    def false_color(self, index):
        if index == self.bad:
            raise hm.DataError(f"frame {index} is damaged")
        return self.pictures[index % len(self.pictures)]

    def fingerprint(self):
        return ""


class Start(Labels):
    init_box = None

    def __init__(self, video):
        self.init_box = video.init_box
