"""The settings of the optimiser and its schedule."""

import math
from dataclasses import dataclass, replace
from typing import Any

from hotc_modal.errors import HotcError

PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True)
class Recipe:
    """How to optimise. Every field changes the result, so a training folder keeps to one recipe."""

    steps: int
    batch_size: int  # over all processes together
    learning_rate: float
    weight_decay: float = 1e-4  # AdamW's, on matrices and kernels only
    warmup_steps: int = 0
    drop_step: int | None = None  # the rate is divided by 10 from here on; None decays it along a cosine instead
    clip_norm: float = 1.0
    validate_every: int = 1000  # steps; the last step is always validated
    precision: str = "auto"  # of activations: bfloat16 on a GPU that has it, else float32. Weights stay float32
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "learning_rate", "clip_norm", "validate_every"):
            if not 0 < getattr(self, name) < math.inf:
                raise HotcError(f"{name} is {getattr(self, name)}; give a number above 0")
        for name in ("weight_decay", "warmup_steps", "seed"):
            if not 0 <= getattr(self, name) < math.inf:
                raise HotcError(f"{name} is {getattr(self, name)}; give 0 or more")
        if self.precision not in PRECISIONS:
            raise HotcError(f"unknown precision {self.precision!r}; use one of {', '.join(PRECISIONS)}")

    def changed(self, steps: int | None = None, **fields: Any) -> "Recipe":
        """Stretch the schedule to `steps` and replace other fields. What is None stays as it is."""
        given = {name: value for name, value in fields.items() if value is not None}
        return replace(self if steps is None else self.stretched(steps), **given)

    def stretched(self, steps: int) -> "Recipe":
        """Give the same schedule over another number of steps."""
        scale = steps / self.steps
        return replace(
            self,
            steps=steps,
            warmup_steps=round(self.warmup_steps * scale),
            drop_step=None if self.drop_step is None else round(self.drop_step * scale),
            validate_every=math.ceil(self.validate_every * scale),
        )

    def rate(self, step: int) -> float:
        """Give the learning rate of a 0-based step."""
        warmup = min(1.0, (step + 1) / (self.warmup_steps + 1))
        if self.drop_step is None:
            return self.learning_rate * warmup * (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * warmup * (0.1 if step >= self.drop_step else 1.0)
