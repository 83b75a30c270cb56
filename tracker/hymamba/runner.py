"""One frame of the network for a batch of targets: eagerly, or on CUDA as a replayed graph."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from tracker.hymamba.model import HyMamba
from tracker.sam.graphs import Graphs, keep_compiled_kernels

Step = Callable[..., Sequence[Tensor]]


def narrow_weights(model: HyMamba, dtype: torch.dtype) -> None:
    """Store the matrices in the type that autocast multiplies in, which spares a conversion on every frame."""
    for module in (*model.encoder.modules(), *model.layers.modules()):
        if isinstance(module, nn.Linear | nn.Conv2d):
            module.to(dtype)


class FrameStep(nn.Module):
    """Maps image, spectral tokens, templates and state to `(B, 5)` centre, size and confidence, and the next state."""

    def __init__(self, model: HyMamba) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, spectral: Tensor, templates: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        maps, advanced = self.model(image, spectral, templates, state)
        box, confidence = maps.best(windowed=True)
        # A doubtful frame must not write to the state that later frames start from.
        trusted = (confidence > self.model.config.state_threshold)[:, None, None]
        carried = (torch.where(trusted, new, old) for new, old in zip(advanced, state, strict=True))
        return torch.cat([box, confidence[:, None]], 1), *carried


def graphed(step: FrameStep, device: torch.device, compiled: bool) -> Step:
    """Replay `step` as CUDA graphs, because launching its thousand small kernels costs more than running them."""
    graphs = Graphs(device)
    graphs.compiles = compiled
    if compiled:
        keep_compiled_kernels()
    return partial(graphs.run, torch.compile(step, dynamic=False) if compiled else step)
