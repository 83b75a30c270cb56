"""The training folder: the settings it belongs to, and the checkpoint that a run resumes from."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from hotc_modal.errors import HotcError
from hotc_modal.files import check_version, read_versioned, write_versioned
from tracker.resuming import differences
from tracker.training.weights import CONFIG_FILE, WEIGHTS_FILE, assign_weights, read_tensors, write_tensors

KIND = "hotc-modal training"
VERSION = 1
SETTINGS_FILE = "training.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
CURVES_FOLDER = "curves"


@dataclass
class Progress:
    """How far a run has come. Times cover training steps only, summed over every resumption."""

    step: int = 0
    samples: int = 0
    seconds: float = 0.0
    waiting_seconds: float = 0.0
    best_step: int | None = None
    best: dict[str, float] = field(default_factory=dict)  # the validation figures at `best_step`

    @property
    def samples_per_second(self) -> float:
        """Training speed over all processes."""
        return self.samples / self.seconds

    @property
    def waiting_share(self) -> float:
        """The share of training time that went on waiting for data."""
        return self.waiting_seconds / self.seconds

    def summary(self) -> str:
        """Give one line for people."""
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.best.items())
        kept = f"kept step {self.best_step}" + (f" (validation {figures})" if figures else " (no validation)")
        speed = f"{self.samples_per_second:.1f} samples a second, {self.waiting_share:.0%} of the time waiting for data"
        return f"{self.step} steps; {kept}; {speed}"


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Record `settings` in a new folder, or check that they are the ones it was started with."""
    if (stored := _stored_settings(folder)) is None:
        write_versioned(folder / SETTINGS_FILE, KIND, VERSION, {"settings": settings})
    else:
        _check_same(folder, stored, settings)


def check_folder(folder: Path, known: Mapping[str, Any]) -> None:
    """Refuse what `claim` would, from the settings known so far, and write nothing."""
    if (stored := _stored_settings(folder)) is not None:
        _check_same(folder, {name: stored.get(name) for name in known}, known)


def _stored_settings(folder: Path) -> dict[str, Any] | None:
    # Looked for first, since another process of this run may be writing its settings and then these.
    taken = [name for name in (CONFIG_FILE, WEIGHTS_FILE, CHECKPOINT_FILE, CURVES_FOLDER) if (folder / name).exists()]
    if (path := folder / SETTINGS_FILE).exists():
        return read_versioned(path, KIND, VERSION).get("settings", {})
    if taken:
        raise HotcError(f"{folder / taken[0]}: training would overwrite this; choose another folder")
    return None


def _check_same(folder: Path, stored: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    for name, before, now in differences(stored, settings):
        raise HotcError(
            f"{folder}: this run has {name} = {before}, not {now}; "
            "use the same settings to resume it, or choose another folder"
        )


def save_checkpoint(folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer, progress: Progress) -> None:
    """Write everything that a resumption needs as one file, so that its parts can never disagree."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for name, parameter in model.named_parameters():
        tensors |= {f"optimizer/{name}/{key}": value for key, value in optimizer.state.get(parameter, {}).items()}
    record = json.dumps({"version": VERSION, **asdict(progress)})
    tensors["progress"] = torch.tensor(list(record.encode()), dtype=torch.uint8)
    write_tensors(folder / CHECKPOINT_FILE, tensors)


def restore_checkpoint(folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> Progress:
    """Put `model` and `optimizer` back as the folder's checkpoint has them, if there is one."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return Progress()
    tensors = read_tensors(path)
    record = json.loads(bytes(tensors.pop("progress").tolist())) if "progress" in tensors else {}
    check_version(record.pop("version", None), VERSION, KIND, path)
    weights = {key.removeprefix("model/"): tensors.pop(key) for key in list(tensors) if key.startswith("model/")}
    assign_weights(model, weights, path)
    parameters = dict(model.named_parameters())
    for key, value in tensors.items():
        _, name, moment = key.split("/")
        optimizer.state[parameters[name]][moment] = value.to(parameters[name].device, copy=True)
    return Progress(**record)
