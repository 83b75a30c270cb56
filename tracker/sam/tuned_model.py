"""The same network with its layers compiled and each of its operations replayed as a CUDA graph."""

from functools import partial

import torch
from torch import Tensor

from tracker.sam.graphs import Graphs, keep_compiled_kernels
from tracker.sam.model import Decoded, MemoryBatch, Pyramid, Stock
from tracker.sam.transformers_model import TransformersModel

compiled = partial(torch.compile, fullgraph=True, dynamic=False)


class TunedModel(TransformersModel):
    """Blocks are compiled one at a time, so that those of one shape share the work."""

    def __init__(self, network: Stock, name: str, device: torch.device, dtype: torch.dtype, fast: bool = False) -> None:
        super().__init__(network, name, device, dtype, fast)
        keep_compiled_kernels()
        for block in (*self.encoder.blocks, *self.attention.blocks):
            block.forward = compiled(block.forward)
        self._compiled_decode, self._compiled_remember = compiled(super().decode), compiled(super().remember)
        self.graphs = Graphs(device)

    def encode(self, pixels: Tensor) -> Pyramid:
        return Pyramid(*self.graphs.run(super().encode, pixels))

    def attend(self, coarse: Tensor, memory: MemoryBatch) -> Tensor:
        return self.graphs.run(self._attend, coarse, *memory)[0]

    def decode(self, features: Pyramid, points: Tensor, labels: Tensor, masks: Tensor | None) -> Decoded:
        if masks is not None or points.shape[1] > 1:  # Prompts are rare, and come in every shape.
            return super().decode(features, points, labels, masks)
        return Decoded(*self.graphs.run(self._decode, points, labels, *features))

    def remember(self, coarse: Tensor, masks: Tensor, present: Tensor) -> Tensor:
        return self.graphs.run(self._remember, coarse, masks, present)[0]

    def _attend(self, coarse: Tensor, *memory: Tensor) -> list[Tensor]:
        return [super().attend(coarse, MemoryBatch(*memory))]

    def _decode(self, points: Tensor, labels: Tensor, *features: Tensor) -> Decoded:
        return self._compiled_decode(Pyramid(*features), points, labels, None)

    def _remember(self, coarse: Tensor, masks: Tensor, present: Tensor) -> list[Tensor]:
        return [self._compiled_remember(coarse, masks, present)]
