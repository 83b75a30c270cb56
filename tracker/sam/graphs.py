"""Running an operation compiled, as one CUDA graph for each shape, and saying so when that cannot be done."""

import gc
import logging
import os
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from hotc_modal.files import user_cache

Inputs = Sequence[Tensor | None]
Operation = Callable[..., Sequence[Tensor]]

_LOG = logging.getLogger("hotc_modal")
_VARIANTS = 256  # The blocks of both backbones share their code, which PyTorch by default compiles for 8 shapes.
_TOLERANCE = 0.1  # Relative error. Rounding in bfloat16 stays well below it, and a wrong kernel far above.


@dataclass(frozen=True)
class Recording:
    """`replay` reads `inputs` and overwrites `outputs`, and may spoil those of any other recording."""

    inputs: Inputs
    replay: Callable[[], None]
    outputs: Sequence[Tensor]

    def __call__(self, *inputs: Tensor | None) -> list[Tensor]:
        for kept, given in zip(self.inputs, inputs, strict=True):
            if kept is not None and given is not None:
                kept.copy_(given)
        self.replay()
        return [output.clone() for output in self.outputs]


class CudaRecorder:
    """Its graphs share one pool of working memory, since they never run at the same time."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream, self._pool = device, torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def __call__(self, operation: Operation, inputs: Inputs) -> Recording:
        graph = torch.cuda.CUDAGraph()
        gc.collect()  # Collecting a discarded model's graphs in the middle of a recording would spoil it.
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            operation(*inputs)  # Libraries set up a workspace for each stream, which they cannot do while recorded.
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                outputs = operation(*inputs)  # If this fails, only the outer block restores the stream.
        return Recording(inputs, graph.replay, outputs)


class Graphs:
    """Runs operations whose inputs and outputs are batches, and whose layers are wrapped in `torch.compile`.

    The first result for each shape is checked against the plain one. If compiling or recording fails, or changes it,
    that means is not used for later shapes, and a warning says so.
    """

    def __init__(self, device: torch.device) -> None:
        self.compiles = self.records = True
        self.seconds = 0.0  # Spent on preparing.
        self._device, self._gpu = device, device.index if device.type == "cuda" else -1
        self._ready: dict[Hashable, Operation] = {}
        self._recorder = CudaRecorder(device)

    @torch.inference_mode()
    def run(self, operation: Operation, *inputs: Tensor | None) -> Sequence[Tensor]:
        """Serve a batch in parts whose sizes are powers of two, so that few shapes occur and nothing is padded."""
        assert inputs[0] is not None
        results, start, batch = [], 0, len(inputs[0])
        while start < batch:
            end = start + 2 ** ((batch - start).bit_length() - 1)
            part = [None if tensor is None else tensor[start:end] for tensor in inputs]
            key = (operation, *(None if tensor is None else (tensor.shape, tensor.dtype) for tensor in part))
            try:
                with torch.cuda.device(self._gpu):  # Compiling and replaying use the current GPU.
                    if key not in self._ready:
                        self._ready[key] = self._prepare(operation, part)
                    results.append(self._ready[key](*part))
            except torch.OutOfMemoryError:
                self._ready.clear()  # The graphs of large batches hold the memory that smaller ones will need.
                self._recorder = CudaRecorder(self._device)
                raise
            start = end
        return results[0] if len(results) == 1 else [torch.cat(parts) for parts in zip(*results, strict=True)]

    def _prepare(self, operation: Operation, given: Inputs) -> Operation:
        if self.compiles and not self.seconds:
            _LOG.warning("Compiling for this GPU. It can take minutes the first time; HOTC_MODAL_EAGER=1 skips it.")
        started = time.perf_counter()
        inputs = [None if tensor is None else tensor.clone() for tensor in given]
        best = _within(lambda: torch.compiler.set_stance("force_eager"), operation)
        expected = best(*inputs)
        if self.compiles:
            compiled = _within(lambda: torch._dynamo.config.patch(recompile_limit=_VARIANTS), operation)
            checked = _checked("torch.compile", lambda: compiled, given, expected)
            best, self.compiles = checked or best, checked is not None
        if self.records:
            checked = _checked("CUDA graphs", lambda: self._recorder(best, inputs), given, expected)
            best, self.records = checked or best, checked is not None
        self.seconds += time.perf_counter() - started
        return best


def keep_compiled_kernels() -> None:
    """Move PyTorch's cache out of the temporary folder, which a restart empties, unless the user has placed it."""
    # PyTorch sets this variable itself, to a folder named like this.
    if Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_")).name.startswith("torchinductor_"):
        with suppress(OSError):  # A cluster's home folder may be read-only.
            (folder := user_cache("kernels")).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)


def _within(context: Callable[[], AbstractContextManager[object]], operation: Operation) -> Operation:
    def run(*inputs: Tensor | None) -> Sequence[Tensor]:
        with context():
            return operation(*inputs)

    return run


def _checked(means: str, make: Callable[[], Operation], inputs: Inputs, expected: Sequence[Tensor]) -> Operation | None:
    """Give the operation that `make` makes, if it works and gives what is expected."""
    try:
        operation = make()
        pairs = ((found.float(), wanted.float()) for found, wanted in zip(operation(*inputs), expected, strict=True))
        if all((found - wanted).norm() <= _TOLERANCE * wanted.norm() for found, wanted in pairs):
            return operation
        cause = "the results changed"
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # noqa: BLE001  A missing compiler, an old GPU and a full cache all raise differently.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    _LOG.warning("Running without %s, which is slower (%s).", means, cause)
    return None
