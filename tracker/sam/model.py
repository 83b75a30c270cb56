"""What the engine needs from a SAM network: four batched tensor operations.

`G` is the side of the coarsest feature grid: 64 for SAM 2.1 at 1024 pixels and 72 for SAM 3 at 1008.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

Stock = Any  # A module of transformers or of Meta's package. To a type checker its attributes are unknown.

MEMORY_FRAMES = 7
MAX_POINTERS = 20  # Four anchors, fifteen recent frames, and one more: GPU kernels want a multiple of 8 tokens.
NOT_A_POINT, BACKGROUND_POINT, TARGET_POINT, BOX_START, BOX_END = -1, 0, 1, 2, 3


@dataclass(frozen=True)
class Family:
    """What differs between SAM 2.1 and SAM 3, other than their weights."""

    name: str
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]
    patch: int  # Input pixels for each cell of the grid.
    size_step: int  # A resolution is a multiple of this.


SAM2 = Family("SAM 2.1", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), patch=16, size_step=32)
SAM3 = Family("SAM 3", (0.5, 0.5, 0.5), (0.5, 0.5, 0.5), patch=14, size_step=14)


class Pyramid(NamedTuple):
    """Encoded frames."""

    fine: Tensor  # (B, 32, 4G, 4G)
    middle: Tensor  # (B, 64, 2G, 2G)
    coarse: Tensor  # (B, 256, G, G)


class MemoryBatch(NamedTuple):
    """What each frame of a batch attends to, padded to `F` frames and `P` pointers."""

    frames: Tensor  # (B, F, G * G, 64), bfloat16
    rows: Tensor  # (B, F), rows of the temporal table
    pointers: Tensor  # (B, P, 256)
    positions: Tensor  # (B, P), distances in time over the pointer span
    used: Tensor | None  # (B, F + P) bool; None where nothing is padding
    nearness: Tensor | None = None  # (B, F, G * G), to the target; if given, the far cells are only sampled


class Decoded(NamedTuple):
    """The decoder's single-mask output, then its three candidates."""

    logits: Tensor  # (B, 4, 4G, 4G)
    ious: Tensor  # (B, 4)
    pointers: Tensor  # (B, 4, 256)
    object_scores: Tensor  # (B,), logits
    activation: Tensor  # (B, 32, 4G, 4G), from which the masks are read


class SamModel(ABC):
    """A frozen network on one device."""

    name: str  # A Hub id or an absolute path.
    digest: str  # Tells one set of weights from another, wherever they are stored.
    family: Family
    resolution: int
    device: torch.device
    dtype: torch.dtype
    fast: bool = False
    from_meta: bool = False  # Whether to follow Meta's package where it differs from transformers.
    no_memory: Tensor  # (256,), added to the coarse features of a frame that has no memory to attend to
    no_object_pointer: Tensor  # (256,)

    @property
    def grid(self) -> int:
        """`G`."""
        return self.resolution // self.family.patch

    @property
    def fixed_shapes(self) -> bool:
        """Whether memory is always padded to its full size, so that kernels meet one shape. A CPU would pay for it."""
        return self.device.type == "cuda"

    @abstractmethod
    def encode(self, pixels: Tensor) -> Pyramid:
        """Encode normalised `(B, 3, R, R)` frames."""

    @abstractmethod
    def attend(self, coarse: Tensor, memory: MemoryBatch) -> Tensor:
        """Condition coarse features on memory."""

    @abstractmethod
    def decode(self, features: Pyramid, points: Tensor, labels: Tensor, masks: Tensor | None) -> Decoded:
        """Decode masks from `(B, N, 2)` points in input pixels, their `(B, N)` labels and `(B, 1, 4G, 4G)` logits."""

    @abstractmethod
    def remember(self, coarse: Tensor, masks: Tensor, present: Tensor) -> Tensor:
        """Encode `(B, 1, 16G, 16G)` masks from 0 to 1 as `(B, G * G, 64)` bfloat16. `present` is `(B,)` bool."""

    @abstractmethod
    def mask_prompt(self, masks: Tensor) -> Tensor:
        """Turn binary `(B, 1, R, R)` masks into the logits that prompt `decode` with them."""
