"""Batches of recorded frames."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from hotc_modal.errors import DataError
from tracker.expander.crops import HISTORY
from tracker.expander.head import Head
from tracker.expander.recordings import Recording

HIDDEN_SHARE = 0.4  # Of each batch, however rare occlusion is in the videos.
_GROWTH_WEIGHT = 4.0


def head_inputs(recording: Recording, frame: int, with_features: bool) -> dict[str, np.ndarray]:
    """Give what the head reads at a frame, as the tracking loop would have gathered it."""
    inputs = {"geometry": recording.geometry[frame]}
    if with_features:
        start = max(0, frame + 1 - HISTORY)
        missing = HISTORY - (frame + 1 - start)
        with safe_open(recording.features, "np") as file:
            for name in ("crops", "tokens", "boxes"):
                rows = file.get_slice(name)
                inputs[name] = np.concatenate([*[rows[:1]] * missing, rows[start : frame + 1], rows[:1]])
        inputs["boxes"][:missing] = np.nan
    return inputs


def stack(samples: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Make a batch."""
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}


class Sampler:
    """Draws batches in which a fixed share of the frames has a hidden side."""

    def __init__(self, recordings: Sequence[Recording], with_features: bool) -> None:
        self._recordings, self._with_features = recordings, with_features
        self._places = np.array(
            [(video, frame) for video, each in enumerate(recordings) for frame in np.flatnonzero(each.usable)]
        )
        shares = [(each.targets / np.tile(each.found[:, 2:], 2))[each.usable] for each in recordings]
        self._growths = np.log1p(np.concatenate(shares), dtype=np.float32)
        is_hidden = self._growths.any(1)
        self._hidden, self._clear = np.flatnonzero(is_hidden), np.flatnonzero(~is_hidden)
        if not len(self._hidden):
            raise DataError(
                f"none of the {len(is_hidden)} labelled training frames in which SAM is on the target has a hidden "
                "side, so there is nothing to learn; add videos with partial occlusion"
            )

    def __call__(self, rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
        hidden = rng.binomial(size, HIDDEN_SHARE) if len(self._clear) else size
        rows = np.concatenate([rng.choice(self._hidden, hidden), rng.choice(self._clear, size - hidden)])
        places = self._places[rows].tolist()
        samples = [head_inputs(self._recordings[video], frame, self._with_features) for video, frame in places]
        return stack(samples) | {"growths": self._growths[rows]}


def loss(head: Head, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Cross-entropy for whether a side is hidden, and absolute error for how far it reaches where it is."""
    logits, growths = head(batch)
    is_hidden = (batch["growths"] > 0).float()
    confidence = functional.binary_cross_entropy_with_logits(logits, is_hidden)
    offset = torch.mean(is_hidden * (growths - batch["growths"]).abs())
    return {"loss": confidence + _GROWTH_WEIGHT * offset, "confidence": confidence, "offset": offset}
