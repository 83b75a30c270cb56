"""A head at work in the tracking loop."""

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from tracker.expander.crops import CHANNELS, GRID, HISTORY, TOKEN, Crop
from tracker.expander.geometry import Geometry
from tracker.expander.head import Head
from tracker.expander.outline import Outline
from tracker.sam.model import SamModel
from tracker.sam.requests import Program, Request
from tracker.sam.results import Prediction

Observation = dict[str, Tensor]  # One frame's `boxes` and `geometry`, and its `crops` and `tokens` if they are wanted.
WINDOWED = ("crops", "tokens", "boxes")


def observe(prediction: Prediction, geometry: Geometry, device: torch.device | None) -> Program[Observation]:
    """Give what a head reads of the next frame. SAM's features are left out unless there is a `device` for them."""
    described = geometry.add(Outline.of(prediction.mask))
    seen = {"boxes": torch.tensor(prediction.box, dtype=torch.float32), "geometry": torch.from_numpy(described).half()}
    if device is not None and prediction.area:
        seen["crops"], seen["tokens"] = yield from Crop(prediction)
    elif device is not None:
        seen["crops"] = torch.zeros(CHANNELS, GRID, GRID, dtype=torch.float16, device=device)
        seen["tokens"] = torch.zeros(TOKEN, dtype=torch.float16, device=device)
    return seen


def gate(confidences: np.ndarray, shares: np.ndarray, box: np.ndarray, threshold: float) -> np.ndarray:
    """Give `(..., 4)` offsets in pixels: exactly zero for a side whose confidence does not pass the threshold."""
    return np.where(confidences > threshold, shares * np.tile(box[..., 2:], 2), 0.0)


@dataclass(frozen=True, eq=False)
class Expand(Request[np.ndarray]):
    """Run a head on one frame, for `(2, 4)` confidences and shares."""

    expander: "HeadExpander"
    inputs: Mapping[str, Tensor]
    patience = 1  # More than a crop's, so that videos meet here.

    @property
    def batch_key(self) -> Hashable:
        return self.expander

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[np.ndarray]:
        expander = requests[0].expander
        batch = {
            name: torch.stack([request.inputs[name] for request in requests]).to(expander.device)
            for name in requests[0].inputs
        }
        with torch.autocast(expander.device.type, torch.bfloat16, enabled=expander.is_mixed):
            return list(torch.stack(expander.head.propose(batch), 1).cpu().numpy())


class HeadExpander:
    """A head on its device. One without blocks stays on the CPU, where it costs less than a trip to a GPU."""

    def __init__(self, head: Head, identity: dict[str, Any], model: SamModel) -> None:
        self.reads_features = head.body is not None
        self.device = model.device if self.reads_features else torch.device("cpu")
        self.is_mixed = self.device.type == "cuda" and model.dtype == torch.bfloat16
        self.threshold = float(head.threshold)
        self.head, self._identity = head.eval().to(self.device), identity

    def settings(self) -> dict[str, Any]:
        """Give what results depend on."""
        return self._identity

    def follow(self) -> "HeadExpansion":
        """Start on a new video."""
        return HeadExpansion(self)


class HeadExpansion:
    """One video's recent history, which does not grow with the video."""

    def __init__(self, expander: HeadExpander) -> None:
        self._expander, self._geometry = expander, Geometry()
        self._recent: deque[Observation] = deque(maxlen=HISTORY)

    def offsets(self, prediction: Prediction) -> Program[np.ndarray]:
        """Give `(4,)` outward offsets in pixels. It must see every frame in order."""
        expander = self._expander
        seen = yield from observe(prediction, self._geometry, expander.device if expander.reads_features else None)
        if is_first := not self._recent:
            self._anchor = seen
            self._recent.extend([seen | {"boxes": torch.full((4,), torch.nan)}] * HISTORY)  # Masked out.
        self._recent.append(seen)
        if is_first or not prediction.area:
            return np.zeros(4)
        inputs = {"geometry": seen["geometry"]}
        if expander.reads_features:
            inputs |= {name: torch.stack([each[name] for each in (*self._recent, self._anchor)]) for name in WINDOWED}
        confidences, shares = yield from Expand(expander, inputs)
        return gate(confidences, shares, prediction.box, expander.threshold)
