"""What the network gives for one frame. All of these compare by identity, which is how shared work is recognised."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from hotc_modal import boxes
from tracker.sam.model import Pyramid


@dataclass(eq=False)
class Features:
    """An encoded frame. `answers` keeps what was computed from it, so that asking again costs nothing."""

    pyramid: Pyramid  # a batch of one
    size: tuple[int, int]  # the frame's (H, W)
    answers: dict[Any, Any] = field(default_factory=dict)

    def anew(self) -> "Features":
        """Give the same features without their answers."""
        return Features(self.pyramid, self.size)


@dataclass(frozen=True, eq=False)
class Prediction:
    """`K` candidate masks, of which number `choice` is the answer."""

    masks: np.ndarray  # (K, H, W) bool
    ious: np.ndarray  # (K,), as the decoder predicts them
    visibles: np.ndarray  # (K,) bool: whether any logit is positive
    choice: int
    object_score: float  # a logit; at 0 or less every mask is empty
    logits: Tensor  # (K, 4G, 4G)
    pointers: Tensor  # (K, 256)
    activation: Tensor  # (32, 4G, 4G), the decoder's last map

    @property
    def mask(self) -> np.ndarray:
        """The answer, `(H, W)` bool."""
        return self.masks[self.choice]

    @property
    def score(self) -> float:
        """The answer's predicted IoU."""
        return float(self.ious[self.choice])

    @property
    def visible(self) -> bool:
        """Whether the answer shows anything at the decoder's resolution."""
        return bool(self.visibles[self.choice])

    @cached_property
    def area(self) -> int:
        """Pixels in the answer."""
        return int(np.count_nonzero(self.mask))

    @cached_property
    def box(self) -> np.ndarray:
        """The answer's tight box, or NaN."""
        return boxes.from_mask(self.mask)

    @property
    def alternatives(self) -> list[np.ndarray]:
        """The losing candidates."""
        return [mask for index, mask in enumerate(self.masks) if index != self.choice]

    def choose(self, choice: int) -> "Prediction":
        """Give the same candidates with another as the answer."""
        return self if choice == self.choice else replace(self, choice=choice)


@dataclass(frozen=True, eq=False)
class Trace:
    """What memory keeps of a frame."""

    tokens: Tensor  # (G * G, 64)
    pointer: Tensor  # (256,)
    nearness: Tensor | None = None  # (G * G,), of each cell to the target; only `--fast` needs it


@dataclass(frozen=True)
class Recollection:
    """The memory that one frame attends to."""

    frames: tuple[tuple[Trace, int], ...]  # with rows of the temporal table
    pointers: tuple[tuple[Trace, float], ...]  # with positions in time
