"""What a pipeline decides frame by frame, and the track that those decisions add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hotc_modal import boxes, masks
from tracker.hyperdam.gap_edges import slide_over, steady_long_gaps, stretches, widen_gaps
from tracker.hyperdam.rts import fill_gaps
from tracker.hyperdam.settings import Settings
from tracker.track import Track


@dataclass(frozen=True, slots=True)
class Step:
    """One frame's causal result."""

    box: np.ndarray  # The output: the last box again while the mask is empty.
    modal_box: np.ndarray
    mask: masks.Rle
    score: float
    is_hidden: bool  # Whether the smoother is to supply this frame's box.


def assemble(
    name: str, steps: Sequence[Step], events: list[dict[str, Any]], notes: list[str], settings: Settings
) -> Track:
    """Give the track. With gap filling, hidden frames get boxes from the frames on both sides of them."""
    answer, modal = np.array([step.box for step in steps]), np.array([step.modal_box for step in steps])
    hidden = np.array([step.is_hidden for step in steps])
    if settings.gap_filling and hidden.any():
        height, width = steps[0].mask["size"]
        if settings.gap_edges:
            hidden = widen_gaps(hidden, np.array([masks.area(step.mask) for step in steps]))
        answer = fill_gaps(answer, hidden, (width, height), observed=~hidden & boxes.present(modal))
        if settings.gap_edges:
            answer[hidden] = slide_over(steady_long_gaps(answer, hidden)[hidden], modal[hidden])
        events = events + [
            {"frame": start, "kind": "filled", "frames": end - start} for start, end in stretches(hidden)
        ]
    rles, scores = masks.MaskSequence(step.mask for step in steps), np.array([step.score for step in steps])
    return Track(name, answer, modal, rles, scores, sorted(events, key=lambda event: event["frame"]), notes)
