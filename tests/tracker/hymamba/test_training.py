import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import hotc_modal as hm
from loaders.video import Labels
from tests.tracker.hymamba.tiny import SETTINGS, TINY, checkpoint
from tracker.hymamba import training
from tracker.hymamba.loss import clip_loss
from tracker.hymamba.model import FORMAT, HyMamba
from tracker.hymamba.presets import PRESETS
from tracker.hymamba.samples import Sampler, Source
from tracker.hymamba.sutrack import load_checkpoint
from tracker.hymamba.tracking import HyMambaTracker
from tracker.training.loop import seeded

QUICK = {"preset": "small", "settings": SETTINGS, "steps": 3, "batch_size": 4, "validation": 0, "device": "cpu"}
OPTIONS = ["--preset", "small", "--steps", 2, "--batch-size", 2, *(f"--set={k}={v}" for k, v in SETTINGS.items())]


def train(data, out, **changes):
    return hm.train_hymamba(data, out, **QUICK | changes, progress=False)


@pytest.mark.parametrize("train_base", [False, True])
def test_the_base_changes_only_when_asked(videos, tmp_path, train_base):
    torch.save({"net": checkpoint()}, tmp_path / "base.pth.tar")
    train(videos, tmp_path / "out", base=tmp_path / "base.pth.tar", train_base=train_base)
    with seeded(0):
        start = HyMamba(replace(TINY, sensors=("nir", "rednir", "vis")))
    load_checkpoint(tmp_path / "base.pth.tar", start.encoder, start.head)
    before, after = start.state_dict(), FORMAT.load(tmp_path / "out")[1]
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    spectral = {name for name in before if name.startswith(("inputs.", "layers."))}
    assert changed == (set(before) - {"encoder.text_token"} if train_base else spectral)


def test_the_default_is_the_papers_recipe():
    recipe = PRESETS["paper"].recipe
    assert (recipe.batch_size, recipe.weight_decay, recipe.steps / recipe.validate_every) == (14, 1e-4, 15)
    assert [recipe.stretched(150).rate(step) for step in (0, 99, 100)] == pytest.approx([6e-5, 6e-5, 6e-6])


def test_an_interrupted_run_resumes_to_the_same_weights(videos, tmp_path, monkeypatch):
    train(videos, tmp_path / "whole")
    losses = iter([clip_loss, clip_loss])
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(training, "clip_loss", lambda *given: next(losses)(*given))
        train(videos, tmp_path / "cut")
    assert (tmp_path / "cut" / "checkpoint.safetensors").exists()
    train(videos, tmp_path / "cut")
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "cut")}) == 1
    with pytest.raises(hm.HotcError, match="training_data = 6 videos"):
        train(videos[:5], tmp_path / "cut")


def test_the_command_trains_a_model_that_tracks_its_own_sensors(cli, tree, videos, tmp_path):
    outcome = cli("train", "hymamba", tree, "--out", tmp_path, "--sensor", "nir", "--device", "cpu", *OPTIONS)
    assert outcome.status == 0 and "validation auc" in outcome.out and "samples a second" in outcome.out
    tracker = HyMambaTracker.load(tmp_path)
    assert tracker.config.sensors == ("nir",) and len(tracker.track(videos.select(sensor="nir")[0])) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "ssi_layers"], "write NAME=VALUE"),
        (["--preset", "huge"], "use one of paper, t224, small"),
        (["--base", "nowhere.pth"], "no such file"),
        (["--steps", 0], "steps is 0"),
        (["--set", "sensors=vis"], "leave it out with --sensor"),
    ],
)
def test_bad_options_end_in_one_line_and_write_nothing(cli, tree, tmp_path, options, message):
    assert message in cli("train", "hymamba", tree, "--out", tmp_path / "out", *OPTIONS, *options).error
    assert not (tmp_path / "out").exists()


def test_of_several_splits_only_training_is_learned_from(tree, tmp_path):
    root = hm.simulate(shutil.copytree(tree, tmp_path / "sim"), videos=1, frames=6, size=(96, 64), split="validation")
    train(hm.open_dataset(root), tmp_path / "out", steps=1)
    assert '"training_data": "6 videos' in (tmp_path / "out" / "training.json").read_text()


def test_videos_that_must_not_or_cannot_be_learned_from_are_refused(videos, tmp_path):
    class Barred(Labels):
        annotation_only = True

    with pytest.raises(hm.DataError, match="annotation-only"):
        train(videos, tmp_path, validation=[replace(videos[0], labels=Barred())])
    with pytest.raises(hm.DataError, match="choose videos with ground truth"):
        train([replace(videos[0], labels=Labels())], tmp_path)
    with pytest.raises(hm.DataError, match="among the training videos too"):
        train(videos, tmp_path, validation=videos[:1])
    with pytest.raises(hm.DataError, match="--validation-share 0"):
        train(videos[:1], tmp_path, validation=0.1)


def test_search_frames_are_in_time_order_and_show_the_target(tmp_path):
    (video,) = hm.open_dataset(hm.simulate(tmp_path, videos=1, frames=24, size=(96, 64), scenes="hiding"))
    visible, config = hm.boxes.visibility(video.modal_boxes, video.amodal_boxes), replace(TINY, search_frames=3)
    source, rng = Source.of(video, config), np.random.default_rng(0)
    assert visible.min() == 0
    for templates, search in (source.frames(rng, config) for _ in range(50)):
        assert search[0] < search[1] < search[2] and visible[search].min() >= 0.25 and visible[templates].min() >= 0.9


def test_a_samples_box_lies_on_the_target_after_jitter_and_mirroring(videos, monkeypatch):
    video = videos[0]

    def painted(index):
        x, y, width, height = video.amodal_boxes[index].astype(int)
        frame = np.zeros((64, 96, 3), np.uint8)
        frame[y : y + height, x : x + width] = 200
        return frame

    monkeypatch.setattr(video.imagery, "false_color", painted)
    config = TINY.changed({"search_size": 128, "centre_jitter": 1.5, "scale_jitter": 0.1, "cubes": False})
    (group,) = Sampler([Source.of(video, config)], config)(np.random.default_rng(0), 8).values()
    for crops in group.values():
        seen = hm.boxes.from_mask(crops["false_color"][..., 0] > 100) / crops["false_color"].shape[1]
        assert hm.boxes.iou(seen, crops["box"]).min() > 0.8
