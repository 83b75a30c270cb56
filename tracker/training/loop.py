"""The training loop: one process or many, resumable to the bit."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from hotc_modal import terminal
from hotc_modal.errors import HotcError, ModelError
from hotc_modal.files import StrPath, exclusive
from tracker.devices import resolve_dtype
from tracker.launch import is_leader
from tracker.training.batches import Batch, Draw, StepBatches
from tracker.training.curves import Curves
from tracker.training.folder import CURVES_FOLDER, Progress, check_folder, claim, restore_checkpoint, save_checkpoint
from tracker.training.processes import Processes
from tracker.training.recipe import Recipe
from tracker.training.weights import ModelFormat

CHECKPOINT_SECONDS = 300
CURVE_STEPS = 20


@dataclass(frozen=True)
class Task:
    """What to train. Parameters that do not require a gradient stay as they are."""

    model: nn.Module
    format: ModelFormat
    config: Mapping[str, Any]  # saved beside the weights
    draw: Draw  # (rng, size) -> a dict of arrays or tensors. It takes all its randomness from rng, and must pickle
    loss: Callable[[Any, Batch], Mapping[str, Tensor]]  # (model, batch) -> scalars; "loss" is minimised
    validate: Callable[[Any], Mapping[str, float]] | None = None  # model -> figures; the first is maximised
    settings: Mapping[str, Any] = field(default_factory=dict)  # whatever else shapes the result, such as the data


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, such as to build a model, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        torch.manual_seed(seed)
        yield


def fit(
    task: Task, recipe: Recipe, out: StrPath, *, device: str = "auto", workers: int | None = 0, progress: bool = True
) -> Progress:
    """Train `task.model`, resuming if `out` holds this run. The best model ends up in `out`, the last in `task`.

    `workers` processes draw the batches; None takes as many as suit the device.
    """
    processes = Processes(device)
    check_start(recipe, out, processes, workers)
    folder = Path(out).expanduser()
    settings = {"model": task.format.kind, "config": dict(task.config), "recipe": asdict(recipe), **task.settings}
    with ExitStack() as stack:
        # Kernels, pinned memory and random numbers belong to the current GPU.
        stack.enter_context(torch.cuda.device(processes.device if processes.device.type == "cuda" else -1))
        stack.enter_context(seeded(recipe.seed))
        processes.on_first(lambda: stack.enter_context(exclusive(folder)))
        processes.on_first(lambda: claim(folder, settings))
        run = _Run(task, recipe, folder, processes)
        return run.finish(processes.workers if workers is None else workers, progress and is_leader())


def check_start(recipe: Recipe, out: StrPath, processes: Processes, workers: int | None) -> None:
    """Refuse what `fit` would, as far as that can be told before a long preparation of its task."""
    if workers is not None and workers < 0:
        raise HotcError(f"workers is {workers}; give 0 or more")
    if recipe.batch_size % processes.count:
        raise HotcError(
            f"a batch of {recipe.batch_size} does not divide among {processes.count} processes; "
            "give a batch size that does"
        )
    check_folder(Path(out).expanduser(), {"recipe": asdict(recipe)})


class _Objective(nn.Module):
    """Makes the whole loss one forward pass, as distributed training needs, however often it calls the model."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.model, self.loss = task.model, task.loss

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return dict(self.loss(self.model, batch))


class _Run:
    def __init__(self, task: Task, recipe: Recipe, folder: Path, processes: Processes) -> None:
        self.task, self.recipe, self.folder, self.processes = task, recipe, folder, processes
        self.objective = processes.place(_Objective(task)).train()
        self.parameters = [parameter for parameter in task.model.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self.parameters if p.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [p for p in self.parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)
        self.progress = restore_checkpoint(folder, task.model, self.optimizer)
        self.saved_step, self.saved_at = self.progress.step, time.monotonic()
        self.curves: Curves | None = None
        self.mixed = resolve_dtype(recipe.precision, processes.device) == torch.bfloat16

    def finish(self, workers: int, show: bool) -> Progress:
        recipe, processes, progress = self.recipe, self.processes, self.progress
        steps = range(progress.step, recipe.steps)
        share = recipe.batch_size // processes.count
        batches = StepBatches(self.task.draw, share, recipe.seed, processes.rank)
        with ExitStack() as stack:
            advance = stack.enter_context(terminal.progress("Training", len(steps), show))
            if steps and is_leader():
                self.curves = Curves(self.folder / CURVES_FOLDER, progress.step + 1)
            started = time.perf_counter()
            for batch in batches.load(steps, workers, processes.device):
                progress.waiting_seconds += time.perf_counter() - started
                figures = self._step(send_to_device(batch, processes.device, non_blocking=True))
                progress.seconds += time.perf_counter() - started
                validating = progress.step % recipe.validate_every == 0 or progress.step == recipe.steps
                if validating or progress.step % CURVE_STEPS == 0:
                    speed = {"samples_per_second": progress.samples_per_second, "waiting_share": progress.waiting_share}
                    self._plot("train", figures | speed)
                    processes.on_first(partial(self._keep, validating, show))
                advance(1)
                started = time.perf_counter()
        return processes.from_first(progress)

    def _step(self, batch: Batch) -> dict[str, float]:
        recipe, processes, step = self.recipe, self.processes, self.progress.step
        # Seeding each step leaves no random state to save.
        seed = int(np.random.SeedSequence([recipe.seed, step, processes.rank, 1]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if processes.device.type != "cpu":
            torch.get_device_module(processes.device).manual_seed(seed)
        for group in self.optimizer.param_groups:
            group["lr"] = recipe.rate(step)
        with torch.autocast(processes.device.type, torch.bfloat16, enabled=self.mixed):
            losses = self.objective(batch)
        losses["loss"].backward()
        losses["gradient_norm"] = nn.utils.clip_grad_norm_(self.parameters, recipe.clip_norm)
        values = processes.mean(torch.stack([value.detach().float() for value in losses.values()]))
        figures = dict(zip(losses, values.tolist(), strict=True))
        for name in ("loss", "gradient_norm"):
            if not math.isfinite(figures[name]):
                raise self._diverged(f"the {name.replace('_', ' ')} is {figures[name]} at step {step + 1}")
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.progress.step += 1
        self.progress.samples += recipe.batch_size
        return figures | {"learning_rate": recipe.rate(step)}

    def _keep(self, validating: bool, show: bool) -> None:
        if not validating and time.monotonic() - self.saved_at < CHECKPOINT_SECONDS:
            return
        model, step = self.task.model, self.progress.step
        if not all(torch.isfinite(value).all() for value in model.state_dict().values()):
            raise self._diverged(f"the weights are not finite after step {step}")
        if validating:
            self._validate(show)
        # After the best model: a run killed between the two repeats the validation and writes the same model again.
        save_checkpoint(self.folder, model, self.optimizer, self.progress)
        self.saved_step, self.saved_at = step, time.monotonic()

    def _validate(self, show: bool) -> None:
        task, progress = self.task, self.progress
        figures: dict[str, float] = {}
        if task.validate:
            with torch.no_grad():
                figures = {name: float(value) for name, value in task.validate(task.model.eval()).items()}
            task.model.train()
            self._plot("validation", figures)
            if show:
                listed = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
                terminal.console(stderr=True).print(f"Step {progress.step}: validation {listed}")
        score, best = next(iter(figures.values()), 0.0), next(iter(progress.best.values()), -math.inf)
        if not math.isfinite(score):
            raise self._diverged(f"the validation score is {score} after step {progress.step}")
        if score >= best:
            task.format.save(self.folder, task.config, task.model)
            progress.best_step, progress.best = progress.step, figures

    def _plot(self, section: str, figures: Mapping[str, float]) -> None:
        if self.curves:
            for name, value in figures.items():
                self.curves.add_scalar(f"{section}/{name}", value, self.progress.step)

    def _diverged(self, cause: str) -> ModelError:
        kept = f"the checkpoint of step {self.saved_step} is intact" if self.saved_step else "nothing was saved yet"
        return ModelError(f"{self.folder}: {cause}; {kept}. Check the data, or train afresh at a lower learning rate")
