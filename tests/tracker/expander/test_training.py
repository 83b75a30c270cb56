import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import hotc_modal as hm
from loaders.video import Labels
from tests.tracker.expander import oracle
from tracker.expander import training
from tracker.expander.cache import Cache, read_recording
from tracker.expander.head import Config, Head
from tracker.expander.loading import load_expander, read_head
from tracker.expander.samples import HIDDEN_SHARE, Sampler, head_inputs, loss
from tracker.expander.validation import proposals, validate
from tracker.training.loop import seeded
from tracker.training.weights import read_tensors, write_tensors

SHORT = {"preset": "narrow", "steps": 6, "batch_size": 4, "device": "cpu"}
OPTIONS = [word for name, value in SHORT.items() for word in (f"--{name.replace('_', '-')}", str(value))]
VERSION1 = Path(__file__).with_name("version1")


@pytest.fixture(autouse=True)
def with_oracle(monkeypatch, engine):
    monkeypatch.setattr(training, "load_engine", lambda *_, **__: engine)
    monkeypatch.setattr("tracker.sam.loading.load_engine", lambda *_, **__: engine)


@pytest.fixture(scope="module")
def data(tree):
    return hm.open_dataset(tree)


@pytest.fixture(scope="module")
def cache(tmp_path_factory, engine, data):
    cache = Cache(tmp_path_factory.mktemp("cache"), engine)
    cache.fill(data)
    return cache


@pytest.fixture
def train(data, cache):
    return lambda out, videos=data, **changes: hm.train_expander(videos, out, cache=cache.folder, **SHORT | changes)


def run_script(tree, tiny_sam, out, *options, launch=(), dies_at=0):
    arguments = [oracle.__file__, tree, str(dies_at), "train", "expander", tree, "--out", out, "--model", tiny_sam]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.run([sys.executable, *launch, *arguments, *OPTIONS, *options], env=loopback, check=False)


def test_the_command_trains_a_head_that_tracks_and_compares(cli, tree, cache, engine, tmp_path):
    trained = cli("train", "expander", tree, "--out", tmp_path, "--cache", cache.folder, "--start", "builtin", *OPTIONS)
    assert "validation auc" in trained.out and "samples a second" in trained.out
    assert list((tmp_path / "curves").iterdir()) and load_expander(tmp_path, engine).reads_features
    assert torch.equal(read_head(tmp_path)[0].embed.weight, read_head("builtin")[0].embed.weight)
    options = ("expanders", tree, "--cache", cache.folder, "--expander", tmp_path)
    result = json.loads(cli(*options, "--json").out)
    assert list(result["scores"]) == ["no expander", "last full size", str(tmp_path)]
    assert result["scores"]["no expander"]["clear_auc"] > 0.99 and result["counts"]["frames"] == 40
    assert "Simulated." in cli(*options).out


def test_a_killed_run_resumes_to_the_same_weights(train, tree, tiny_sam, cache, tmp_path):
    killed = run_script(tree, tiny_sam, tmp_path / "killed", "--cache", cache.folder, dies_at=4)
    assert killed.returncode == -signal.SIGKILL and (tmp_path / "killed/checkpoint.safetensors").exists()
    for name in ("killed", "whole"):
        train(tmp_path / name)
    for file in ("model.safetensors", "checkpoint.safetensors"):
        resumed, whole = (read_tensors(tmp_path / name / file) for name in ("killed", "whole"))
        assert all(torch.equal(resumed[name], whole[name]) for name in whole if name != "progress")


def test_two_processes_share_the_caching_and_train_one_head(tree, tiny_sam, engine, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    assert run_script(tree, tiny_sam, tmp_path, launch=launch).returncode == 0
    assert len(list((tmp_path / "cache").iterdir())) == 4
    assert load_expander(tmp_path, engine).head.decide.weight.any()


def test_a_non_finite_loss_leaves_the_last_good_head(train, monkeypatch, tmp_path):
    scales = iter([1, 1, 1, np.nan])
    monkeypatch.setattr(training, "loss", lambda *given: {"loss": loss(*given)["loss"] * next(scales)})
    with pytest.raises(hm.ModelError, match="checkpoint of step 2 is intact"):
        train(tmp_path)
    assert read_head(tmp_path)[0].config.blocks


def test_sam_runs_once_a_video_and_again_at_another_resolution(cache, data, engine, tree, tiny_sam):
    before = engine.encoded
    cache.fill(data)
    assert engine.encoded == before
    other = Cache(cache.folder, oracle.load_oracle(tree, tiny_sam, resolution=96))
    assert not any(other.path(video).exists() for video in data)


def test_a_version_1_cache_opens_and_a_newer_or_damaged_one_is_named(data, tmp_path):
    recording = read_recording(VERSION1 / "cache.safetensors", data[0])
    assert recording.found.tolist() == [[4, 5, 6, 7]]
    assert head_inputs(recording, 0, True)["crops"].shape == (7, 33, 24, 24)
    path = tmp_path / "cache.safetensors"
    write_tensors(path, read_tensors(VERSION1 / path.name) | {"version": torch.tensor(2)})
    with pytest.raises(hm.DataError, match="version 2 is newer"):
        read_recording(path, data[0])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(hm.DataError, match="delete this file"):
        read_recording(path, data[0])


def test_a_version_1_head_opens(engine):
    assert load_expander(VERSION1, engine).threshold == 0.5


def test_annotation_only_and_maskless_videos_are_refused(train, data, tmp_path):
    class Public(Labels):
        annotation_only = True

    public = [replace(data[0], labels=Public(), split="validation")]
    for videos, held in ((public, 0.2), (data[1:], public)):
        with pytest.raises(hm.DataError, match="annotation-only"):
            train(tmp_path, videos, validation=held)
    with pytest.raises(hm.DataError, match="--annotations"):
        train(tmp_path, [replace(data[0], labels=Labels())])
    with pytest.raises(hm.DataError, match="among the training videos"):
        train(tmp_path, validation=data[:1])


def test_a_folder_that_cannot_be_used_is_refused_before_sam_loads(train, monkeypatch, tmp_path):
    train(tmp_path / "run")
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setattr(training, "load_engine", lambda *_, **__: pytest.fail("SAM was loaded"))
    with pytest.raises(hm.HotcError, match="training would overwrite this"):
        train(tmp_path)
    with pytest.raises(hm.HotcError, match=r"recipe\.seed = 0, not 1"):
        train(tmp_path / "run", seed=1)


def test_a_start_of_another_size_is_refused(train, eager_head, tmp_path):
    with pytest.raises(hm.ModelError, match="not of the narrow size"):
        train(tmp_path, start=eager_head)


def test_rare_hidden_frames_fill_their_share_of_a_batch(cache, data):
    recordings = cache.recordings(data)
    clear = [replace(each, modal=each.amodal) for each in recordings]
    batch = Sampler(recordings + 20 * clear, with_features=False)(np.random.default_rng(0), 2000)
    assert batch["growths"].any(1).mean() == pytest.approx(HIDDEN_SHARE, abs=0.04)
    with pytest.raises(hm.DataError, match="nothing to learn"):
        Sampler(clear, with_features=False)


def test_validation_switches_off_a_head_that_only_does_harm(cache, data):
    head = Head(Config(blocks=0)).eval()
    torch.nn.init.constant_(head.decide.bias, 9.0)
    assert validate(cache.recordings(data), head)["auc_gain"] == 0 and head.threshold == 1


def test_validation_keeps_to_the_least_threshold(cache, data):
    builtin, recordings = read_head("builtin")[0].eval(), cache.recordings(data)
    assert validate(recordings, builtin)["threshold"] < 0.95 <= validate(recordings, builtin, least=0.95)["threshold"]


def test_a_head_started_from_builtin_begins_with_its_answers(cache, data):
    head, (builtin, _) = Head(Config(blocks=1, width=8, stride=4)), read_head("builtin")
    head.load_state_dict(builtin.state_dict(), strict=False)
    recording = cache.recordings(data)[0]
    np.testing.assert_allclose(proposals(head.eval(), recording), proposals(builtin.eval(), recording), atol=1e-6)


def test_sams_features_alone_can_overfit_a_batch(cache, data):
    is_full = bool(os.environ.get("HOTC_MODAL_LONG_TESTS"))
    config = Config() if is_full else Config(blocks=1, width=16, stride=4, readout=64)
    draw, rng = Sampler(cache.recordings(data), with_features=True), np.random.default_rng(1)
    drawn = next(each for each in (draw(rng, 2) for _ in range(50)) if each["growths"].any(1).sum() == 1)
    batch = {name: torch.from_numpy(values) for name, values in drawn.items()}
    batch["geometry"].zero_()  # So that only the 3-D blocks can tell the hidden frame from the clear one.
    with seeded(0):
        head = Head(config).eval()
    optimizer = torch.optim.Adam([{"params": head.body.parameters(), "lr": 0.04 / config.width}], 0.01)
    optimizer.add_param_group({"params": head.decide.parameters()})
    for step in range(80):
        optimizer.zero_grad()
        losses = loss(head, batch)
        print(step, {name: round(value.item(), 4) for name, value in losses.items()})
        if losses["confidence"] < 0.02:
            return
        losses["loss"].backward()
        optimizer.step()
    pytest.fail("the confidences never fitted")
