import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hotc_modal.errors import DataError, HotcError, ModelError
from hotc_modal.files import exclusive
from tests.tracker.training import toy_task
from tests.tracker.training.toy_task import FORMAT, RECIPE, at_step, make_task
from tracker.training.loop import fit
from tracker.training.recipe import Recipe
from tracker.training.weights import read_tensors


def train(out, recipe=RECIPE, workers=0, **changes):
    task = make_task(**changes)
    return task, fit(task, recipe, out, device="cpu", workers=workers, progress=False)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def test_training_learns_and_reports_its_speed_and_curves(tmp_path):
    _, progress = train(tmp_path)
    assert progress.best["closeness"] > -0.25
    assert (progress.step, progress.samples) == (30, 480)
    assert progress.samples_per_second > 0 and 0 < progress.waiting_share < 1
    curves = EventAccumulator(str(tmp_path / "curves")).Reload()
    assert [event.step for event in curves.Scalars("validation/closeness")] == [10, 20, 30]
    assert curves.Scalars("train/loss")


def test_the_best_model_is_kept_rather_than_the_last(tmp_path):
    seen = []

    def validate(model):
        assert not model.training
        seen.append({name: value.clone() for name, value in model.state_dict().items()})
        return {"score": [0.1, 0.9, 0.5][len(seen) - 1]}

    _, progress = train(tmp_path, validate=validate)
    assert (progress.best_step, progress.best) == (20, {"score": 0.9})
    assert same(FORMAT.load(tmp_path)[1], seen[1])


def test_without_validation_the_last_model_is_kept(tmp_path):
    task, _ = train(tmp_path, validate=None)
    assert same(FORMAT.load(tmp_path)[1], task.model.state_dict())


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    killed = subprocess.run([sys.executable, toy_task.__file__, tmp_path / "killed", "17"], check=False)
    assert killed.returncode == -9
    calls = []
    resumed, _ = train(tmp_path / "killed", loss=lambda *given: calls.append(1) or toy_task.loss(*given))
    whole, _ = train(tmp_path / "whole")
    assert len(calls) == 20
    assert same(resumed.model.state_dict(), whole.model.state_dict())
    assert same(FORMAT.load(tmp_path / "killed")[1], FORMAT.load(tmp_path / "whole")[1])


def test_a_finished_run_is_not_repeated(tmp_path):
    _, first = train(tmp_path)
    assert train(tmp_path, loss=None)[1] == first


def test_workers_do_not_change_the_result(tmp_path):
    assert same(train(tmp_path / "a")[0].model.state_dict(), train(tmp_path / "b", workers=1)[0].model.state_dict())


def test_two_processes_under_torchrun_end_with_one_model(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *launch, toy_task.__file__, tmp_path], env=os.environ | loopback, check=True)
    assert same(read_tensors(tmp_path / "rank0.safetensors"), read_tensors(tmp_path / "rank1.safetensors"))
    task, progress = train(tmp_path, loss=None)
    assert progress.samples == 480 and progress.best["closeness"] > -0.25
    assert not same(task.model.state_dict(), train(tmp_path / "alone")[0].model.state_dict())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda loss: loss * torch.nan, "the loss is nan"), (lambda loss: (loss * 0).sqrt(), "gradient norm is nan")],
)
def test_a_non_finite_step_stops_with_the_last_checkpoint_intact(tmp_path, spoil, cause):
    with pytest.raises(ModelError, match=f"{cause} at step 15; the checkpoint of step 10 is intact"):
        train(tmp_path / "run", loss=at_step(15, spoil))
    assert same(train(tmp_path / "run")[0].model.state_dict(), train(tmp_path / "whole")[0].model.state_dict())


def test_mixed_precision_computes_in_bfloat16_and_keeps_float32_weights(tmp_path):
    types = set()

    def loss(model, batch):
        types.add(model(batch["x"]).dtype)
        return toy_task.loss(model, batch)

    task, _ = train(tmp_path, replace(RECIPE, precision="bfloat16", steps=2), loss=loss)
    assert types == {torch.bfloat16} and task.model[0].weight.dtype == torch.float32


def test_other_settings_in_the_same_folder_are_refused(tmp_path):
    train(tmp_path, settings={"data": "a"})
    with pytest.raises(HotcError, match=r"recipe.learning_rate = 0.05, not 0.1"):
        train(tmp_path, replace(RECIPE, learning_rate=0.1), settings={"data": "a"})
    with pytest.raises(HotcError, match="data = a, not b"):
        train(tmp_path, settings={"data": "b"})


def test_someone_elses_files_and_a_busy_folder_are_left_alone(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(HotcError, match="would overwrite"):
        train(tmp_path)
    assert (tmp_path / "config.json").read_text() == "mine"
    with exclusive(tmp_path / "busy"), pytest.raises(HotcError, match="another run"):
        train(tmp_path / "busy")


def test_a_data_error_in_a_worker_arrives_as_its_own_line(tmp_path):
    with pytest.raises(DataError, match=r"^0007.png: damaged$"):
        train(tmp_path, workers=1, draw=damaged_draw)


def damaged_draw(rng, size):
    raise DataError("0007.png: damaged")


def test_the_callers_random_state_is_untouched(tmp_path):
    before = torch.get_rng_state()
    train(tmp_path)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_version_1_folder_resumes(tmp_path):
    for file in (Path(__file__).parent / "version1").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    assert FORMAT.load(tmp_path)[0] == {"width": 8}
    calls = []
    _, progress = train(tmp_path, loss=lambda *given: calls.append(1) or toy_task.loss(*given))
    assert len(calls) == 20 and progress.best["closeness"] > -0.25


def test_a_newer_folder_is_refused_by_name(tmp_path):
    (tmp_path / "training.json").write_text(json.dumps({"format": "hotc-modal training", "version": 2}))
    with pytest.raises(DataError, match="version 2 is newer"):
        train(tmp_path)


def test_schedules():
    stepped = Recipe(steps=15, batch_size=1, learning_rate=1.0, drop_step=10)
    assert [stepped.rate(step) for step in (0, 9, 10)] == [1.0, 1.0, 0.1]
    cosine = Recipe(steps=100, batch_size=1, learning_rate=1.0, warmup_steps=3)
    assert [cosine.rate(step) for step in (0, 50)] == pytest.approx([0.25, 0.5])
    with pytest.raises(HotcError, match="learning_rate is nan"):
        Recipe(steps=1, batch_size=1, learning_rate=float("nan"))


def test_the_callers_own_accelerator_neither_rules_nor_suffers(tmp_path):
    script = """if True:
        import sys
        from accelerate import Accelerator
        from tests.tracker.training.toy_task import RECIPE, make_task
        from tracker.training.loop import fit

        fit(make_task(), RECIPE, sys.argv[1] + "/before", device="cpu")
        assert Accelerator(mixed_precision="bf16").mixed_precision == "bf16"
        fit(make_task(), RECIPE, sys.argv[1] + "/after", device="cpu")
    """
    environment = os.environ | {"ACCELERATE_GRADIENT_ACCUMULATION_STEPS": "1000"}
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, env=environment, cwd=Path(__file__).parents[3])
    train(tmp_path / "plain")
    before, after, plain = (FORMAT.load(tmp_path / name)[1] for name in ("before", "after", "plain"))
    assert same(before, plain) and same(after, plain)


def test_a_setting_that_only_the_folder_has_is_refused_but_a_moved_model_is_not(tmp_path):
    train(tmp_path, settings={"base": "abc", "sam": {"model": "here", "weights": "1"}})
    _, progress = train(tmp_path, settings={"base": "abc", "sam": {"model": "there", "weights": "1"}})
    assert progress.step == RECIPE.steps
    with pytest.raises(HotcError, match=r"sam\.weights = 1, not 2"):
        train(tmp_path, settings={"base": "abc", "sam": {"model": "here", "weights": "2"}})
    with pytest.raises(HotcError, match="base = abc, not None"):
        train(tmp_path, settings={"sam": {"model": "here", "weights": "1"}})
