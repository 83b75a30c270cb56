import json
import shutil

import numpy as np
import pytest
import torch

import hotc_modal as hm
from tests.tracker.hymamba.tiny import random_model
from tracker.hymamba.crops import Picture, Window, read_region
from tracker.hymamba.follower import Follower
from tracker.hymamba.tracking import HyMambaTracker
from tracker.sam import graphs


def tracker_for(batch_size=None, read_ahead=None, **settings):
    return HyMambaTracker(Follower(random_model(**settings)), batch_size, read_ahead)


@pytest.fixture(scope="module")
def alone(videos):
    tracker = tracker_for()
    return {video: tracker.track(video) for video in videos}


def test_a_track_starts_at_the_given_box_and_stays_in_the_frame(alone):
    for video, track in alone.items():
        assert len(track) == 6 and track.masks is None and np.array_equal(track.boxes[0], video.init_box)
        assert hm.boxes.clip(track.boxes, 96, 64) == pytest.approx(track.boxes)


@pytest.mark.parametrize(("batch_size", "read_ahead"), [(4, False), (2, True)])
def test_sharing_a_batch_with_other_sensors_changes_nothing(videos, alone, batch_size, read_ahead):
    counted = []
    together = dict(tracker_for(batch_size, read_ahead).track_many(videos, advance=counted.append))
    assert sum(counted) == 36
    for video in videos:
        assert together[video].boxes == pytest.approx(alone[video].boxes, abs=1e-2)


def test_one_frame_at_a_time_gives_the_same_boxes(videos, alone):
    video, tracker = videos[2], tracker_for()
    tracker.init(video.false_color(0), video.init_box, video.cube(0))
    found = [tracker.update(video.false_color(frame), video.cube(frame)) for frame in range(1, 6)]
    assert np.array_equal(found, alone[video].boxes[1:]) and tracker.score == alone[video].scores[-1]


def test_a_video_of_one_frame_gives_its_first_box(videos):
    assert np.array_equal(tracker_for().track(videos[0], max_frames=1).boxes, [videos[0].init_box])


def test_the_dynamic_template_is_cut_on_schedule_and_only_when_trusted(videos, alone):
    cut, kept = alone[videos[0]], tracker_for(template_threshold=1).track(videos[0])
    assert cut.events == [{"frame": 2, "kind": "template"}, {"frame": 4, "kind": "template"}] and kept.events == []
    assert np.array_equal(cut.scores[:3], kept.scores[:3]) and cut.scores[3] != kept.scores[3]


def test_only_the_confident_video_of_a_batch_carries_its_state(videos):
    def advanced(threshold):
        follower, pair = Follower(random_model(state_threshold=threshold)), videos[:2]
        targets = [follower.start(video.sensor, Picture.of(video, 0, True), video.init_box) for video in pair]
        follower.advance([follower.look(t, Picture.of(video, 1, True)) for t, video in zip(targets, pair, strict=True)])
        return sorted(targets, key=lambda target: target.confidence)

    doubtful, confident = advanced(np.mean([target.confidence for target in advanced(0)]))
    assert not any(part.any() for part in doubtful.state) and all(part.any() for part in confident.state)


@pytest.mark.parametrize("read_ahead", [False, True])
def test_a_damaged_frame_ends_its_own_video_only(tree, tmp_path, read_ahead):
    copy = shutil.copytree(tree, tmp_path / "sim")
    next(copy.glob("training/HSI-NIR/*/0004.png")).write_bytes(b"damaged")
    results = [result for _, result in tracker_for(3, read_ahead).track_many(hm.open_dataset(copy))]
    (error,) = [result for result in results if isinstance(result, hm.DataError)]
    assert len(results) == 6 and "0004.png" in str(error)


def test_it_never_tracks_with_untrained_weights(videos):
    with pytest.raises(hm.ModelError, match="run `hotc-modal train hymamba"):
        HyMambaTracker.load(None)
    with pytest.raises(hm.DataError, match="trained on vis only"):
        tracker_for(sensors="vis").track(videos.select(sensor="nir")[0])


@pytest.mark.parametrize(
    ("cube", "message"),
    [(None, "has no cubes"), (np.ones((64, 96, 7)), "has 7 bands"), (np.full((64, 96, 16), -1.0), "negative values")],
)
def test_a_cube_that_the_model_cannot_read_is_refused(videos, cube, message):
    with pytest.raises(hm.DataError, match=message):
        tracker_for().init(videos[0].false_color(0), videos[0].init_box, cube)


def test_a_false_colour_model_needs_no_cube(videos):
    video, tracker = videos[0], tracker_for(cubes=False)
    tracker.init(video.false_color(0), video.init_box)
    assert np.array_equal(tracker.update(video.false_color(1)), tracker.track(video).boxes[1])


def test_settings_are_json_and_tell_weights_apart(saved_model):
    settings = HyMambaTracker.load(saved_model, "cpu").settings()
    assert json.loads(json.dumps(settings)) == settings == tracker_for().settings()
    assert settings["weights"] != tracker_for(state_size=3).settings()["weights"]


def test_bfloat16_stays_close_to_float32(saved_model, videos, alone):
    track = HyMambaTracker.load(saved_model, "cpu", "bfloat16").track(videos[0], max_frames=2)
    assert track.scores[1] == pytest.approx(alone[videos[0]].scores[1], rel=0.05)


def test_replaying_into_fixed_buffers_keeps_each_videos_own_state(videos, alone, monkeypatch):
    replays = []

    def record(operation, inputs):
        outputs = operation(*inputs)
        return graphs.Recording(
            inputs, lambda: replays.append([*map(torch.Tensor.copy_, outputs, operation(*inputs))]), outputs
        )

    monkeypatch.setattr(graphs, "CudaRecorder", lambda device: record)
    found = dict(HyMambaTracker(Follower(random_model(), graphs=True), 3).track_many(videos))
    assert len(replays) >= 20
    for video in videos:
        assert found[video].scores == pytest.approx(alone[video].scores, abs=1e-5)


@pytest.mark.parametrize("fast", [False, True])
def test_cuda_graphs_give_the_boxes_of_the_eager_path(cuda, saved_model, videos, alone, fast, monkeypatch, caplog):
    monkeypatch.setenv("HOTC_MODAL_EAGER", "0")
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found = dict(HyMambaTracker.load(saved_model, "cuda", "float32", 5, fast).track_many(videos))
    assert "Running without" not in caplog.text
    for video in videos:
        assert found[video].boxes[:3] == pytest.approx(alone[video].boxes[:3], abs=0.1)


def test_a_window_reads_only_its_own_region_and_pads_the_rest():
    image, asked = np.ones((20, 30, 25), np.uint16), []

    def read(region):
        asked.append(region)
        return read_region(image, region)

    crop = Window(2, 18, 8).cut(read, 30, 20, 8)
    assert asked == [(0, 14, 6, 5)] and crop[:5, 2:].all() and crop.sum() == 5 * 6 * 25
    assert not Window(-50, 0, 8).cut(read, 30, 20, 8).any()


def test_a_search_box_decodes_to_itself():
    box, window = np.array([10.5, 20, 13, 7]), Window(20.25, 21, 40)
    learned = hm.boxes.convert(window.box_in_crop(box), "xywh", "cxcywh")
    assert window.box_in_frame(learned, 96, 64, 4) == pytest.approx(box, abs=1e-4)
