"""What a tracker gives for one video."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hotc_modal.masks import MaskSequence


@dataclass(eq=False, repr=False)
class Track:
    """Aligned results for `N` frames."""

    name: str
    boxes: np.ndarray  # (N, 4), the answer: around the whole target, and never absent
    modal_boxes: np.ndarray  # (N, 4), around what is visible; NaN where nothing is
    masks: MaskSequence | None  # None from a tracker that makes no masks
    scores: np.ndarray  # (N,), the model's confidence from 0 to 1
    events: list[dict[str, Any]] = field(default_factory=list)  # JSON records, each with `frame` and `kind`
    notes: list[str] = field(default_factory=list)  # what a run's summary should say, such as that the gate was off

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"Track({self.name!r}, {len(self)} frames, {len(self.events)} events)"
