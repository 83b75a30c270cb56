"""A trained model on disk: `model.safetensors` beside a versioned `config.json`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from hotc_modal.errors import ModelError
from hotc_modal.files import StrPath, atomic_path, read_versioned, write_versioned

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class ModelFormat:
    """One kind of model, such as `hotc-modal hymamba`, and the newest version of its files."""

    kind: str
    version: int

    def save(self, folder: Path, config: Mapping[str, Any], model: nn.Module) -> None:
        """Write `model` into `folder`. Each file is written whole or not at all."""
        write_versioned(folder / CONFIG_FILE, self.kind, self.version, {"config": dict(config)})
        write_tensors(folder / WEIGHTS_FILE, model.state_dict())

    def load(self, path: StrPath) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Read the config and the weights from a model's folder, or from the path of either file in it."""
        path = Path(path).expanduser()
        folder = path.parent if path.name in (CONFIG_FILE, WEIGHTS_FILE) else path
        for name in (CONFIG_FILE, WEIGHTS_FILE):
            if not (folder / name).is_file():
                raise ModelError(f"{path}: no {name} here; give the folder that `hotc-modal train` wrote")
        config = read_versioned(folder / CONFIG_FILE, self.kind, self.version).get("config")
        if not isinstance(config, dict):
            raise ModelError(f"{folder / CONFIG_FILE}: it holds no config; restore it or train again")
        return config, read_tensors(folder / WEIGHTS_FILE)


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write a safetensors file whole or not at all."""
    # Python does the writing, so that a full disk raises the usual OSError.
    content = safetensors.torch.save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a safetensors file onto the CPU."""
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise ModelError(f"{path}: damaged weights ({error}); restore the file or train again") from None


def assign_weights(model: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    """Copy `weights` into `model`, refusing any that is missing, left over, of another shape or not finite."""
    wanted = model.state_dict()
    faults = [f"{name} is missing" for name in wanted if name not in weights]
    for name, value in weights.items():
        if name not in wanted:
            faults.append(f"{name} is not part of the model")
        elif value.shape != wanted[name].shape:
            faults.append(f"{name} has shape {tuple(value.shape)}, not {tuple(wanted[name].shape)}")
        elif not torch.isfinite(value).all():
            faults.append(f"{name} is not finite")
    if faults:
        others = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        raise ModelError(f"{source}: the weight {faults[0]}{others}; give weights that were saved for this model")
    model.load_state_dict(weights)
