"""A small regression with dropout and batch statistics. As a script: toy_task.py OUT [STEP_TO_DIE_AT]."""

import os
import signal
import sys
from pathlib import Path

import torch
from torch import nn

from tracker.training.loop import Task, fit, seeded
from tracker.training.recipe import Recipe
from tracker.training.weights import ModelFormat, write_tensors

FORMAT = ModelFormat("hotc-modal toy", 1)
RECIPE = Recipe(steps=30, batch_size=16, learning_rate=0.05, warmup_steps=3, validate_every=10)


def draw(rng, size):
    x = rng.standard_normal((size, 3), dtype="float32")
    return {"x": x, "y": x[:, :1] - 2 * x[:, 1:2]}


def loss(model, batch):
    return {"loss": (model(batch["x"]).float() - batch["y"]).square().mean()}


def validate(model):
    return {"closeness": -(model(torch.eye(3))[:, 0] - torch.tensor([1, -2, 0])).abs().mean()}


def make_task(**changes):
    with seeded(0):
        model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.Linear(8, 1))
    fields = {"model": model, "format": FORMAT, "config": {"width": 8}, "draw": draw, "loss": loss}
    return Task(**fields | {"validate": validate} | changes)


def at_step(step, action):
    """Give a loss that passes its value through `action` at this 1-based step."""
    calls = iter(range(1, 10**6))
    return lambda model, batch: {"loss": (action if next(calls) == step else torch.clone)(loss(model, batch)["loss"])}


if __name__ == "__main__":
    out, last = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    task = make_task(loss=at_step(last, lambda _: os.kill(os.getpid(), signal.SIGKILL)))
    progress = fit(task, RECIPE, out, device="cpu")
    ended = dict(task.model.named_parameters()) | {"best_step": torch.tensor(progress.best_step)}
    write_tensors(out / f"rank{os.environ.get('RANK', 0)}.safetensors", ended)
