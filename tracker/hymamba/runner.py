"""One frame of the network for a batch of targets: eagerly, or on CUDA as a replayed graph."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from tracker.hymamba.model import HyMamba

Step = Callable[..., tuple[Tensor, ...]]
WARM_UP_CALLS = 3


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


class GraphedStep:
    """Replays `step` as one CUDA graph, because launching its thousand small kernels costs more than running them.

    A batch is padded to a power of two, so that a shrinking batch of videos needs few graphs.
    """

    def __init__(self, step: Step) -> None:
        self.step = step
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(inputs[0])
        rows = 1 << (count - 1).bit_length()
        with torch.cuda.device_of(inputs[0]):
            if rows not in self.graphs:
                self._capture(rows, inputs)
            graph, slots, outputs = self.graphs[rows]
            for slot, given in zip(slots, inputs, strict=True):
                slot[:count] = given
            graph.replay()
        return tuple(output[:count].clone() for output in outputs)

    def _capture(self, rows: int, like: Sequence[Tensor]) -> None:
        slots = [tensor.new_zeros(rows, *tensor.shape[1:]) for tensor in like]
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALLS):  # Compiles the kernels, which a capture cannot do.
                self.step(*slots)
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            outputs = self.step(*slots)
        self.graphs[rows] = graph, slots, outputs
