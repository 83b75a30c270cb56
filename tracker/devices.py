"""Choosing the device and the number type that a model runs in."""

import os

import torch

from hotc_modal.errors import ModelError

_DTYPES = {
    "float32": torch.float32,
    "fp32": torch.float32,
    "bfloat16": torch.bfloat16,
    "bf16": torch.bfloat16,
    "float16": torch.float16,
    "fp16": torch.float16,
}


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """Give the named device, or the best one for `auto`. Under torchrun each process takes a GPU of its own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdecimal():
        raise ModelError(f"unknown device {name!r}; use auto, cpu, cuda, cuda:N or mps")
    count = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}[kind]
    if int(index or 0) >= count:
        raise ModelError(f"the device {name} is not available to PyTorch here; use --device cpu or auto")
    if kind != "cuda":
        return torch.device(kind)
    return torch.device(kind, int(index or os.environ.get("LOCAL_RANK", "0")) % count)


def resolve_dtype(name: str | torch.dtype, device: torch.device) -> torch.dtype:
    """Give the named type. `auto` is bfloat16 on a GPU that computes in it, and float32 elsewhere."""
    if name == "auto":
        is_native = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
        return torch.bfloat16 if is_native else torch.float32
    if (key := dtype_name(name)) not in _DTYPES:
        raise ModelError(f"unknown dtype {name!r}; use auto, float32, bfloat16 or float16")
    return _DTYPES[key]


def dtype_name(dtype: str | torch.dtype) -> str:
    """Spell a type as the command line does."""
    return str(dtype).removeprefix("torch.")


def runs_tuned(device: torch.device) -> bool:
    """Tell whether to use CUDA graphs and compiling, which `HOTC_MODAL_EAGER=1` turns off."""
    return device.type == "cuda" and os.environ.get("HOTC_MODAL_EAGER", "0") in ("", "0")
