"""What a pipeline decides frame by frame, and the track that those decisions add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hotc_modal import boxes
from hotc_modal.masks import MaskSequence, Rle
from tracker.hyperdam.rts import fill_gaps
from tracker.track import Track


@dataclass(frozen=True, slots=True)
class Step:
    """One frame's causal result."""

    box: np.ndarray  # The output: the last box again while the mask is empty.
    modal_box: np.ndarray
    mask: Rle
    score: float
    is_hidden: bool  # Whether the smoother is to supply this frame's box.


def assemble(name: str, steps: Sequence[Step], events: list[dict[str, Any]], notes: list[str], fill: bool) -> Track:
    """Give the track. With `fill`, hidden frames get boxes from the frames on both sides of them."""
    answer, modal = np.array([step.box for step in steps]), np.array([step.modal_box for step in steps])
    hidden = np.array([step.is_hidden for step in steps])
    if fill and hidden.any():
        height, width = steps[0].mask["size"]
        answer = fill_gaps(answer, hidden, (width, height), observed=~hidden & boxes.present(modal))
        starts, ends = np.flatnonzero(np.diff(hidden, prepend=False, append=False)).reshape(-1, 2).T.tolist()
        events = events + [
            {"frame": start, "kind": "filled", "frames": end - start} for start, end in zip(starts, ends, strict=True)
        ]
    masks, scores = MaskSequence(step.mask for step in steps), np.array([step.score for step in steps])
    return Track(name, answer, modal, masks, scores, sorted(events, key=lambda event: event["frame"]), notes)
