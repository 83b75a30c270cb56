"""What the head reads of SAM's decoder: a crop around the mask's box, and the object pointer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tracker.sam.model import SamModel
from tracker.sam.requests import Request
from tracker.sam.results import Prediction

GRID = 24
CHANNELS = 33  # The decoder's last map, and the mask's logits.
TOKEN = 258  # The object pointer, the predicted IoU and the object score.
HISTORY = 6
CONTEXT = 2.0  # A crop's side over its box's.
_LOGIT_SCALE = 8.0


@dataclass(frozen=True, eq=False)
class Crop(Request[tuple[Tensor, Tensor]]):
    """Give the `(33, 24, 24)` crop and `(258,)` token of a prediction with a mask, in float16 as they are cached."""

    prediction: Prediction

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[tuple[Tensor, Tensor]]:
        found = [request.prediction for request in requests]
        logits = torch.stack([each.logits[each.choice] for each in found])[:, None].float()
        maps = torch.cat([torch.stack([each.activation for each in found]), (logits / _LOGIT_SCALE).tanh()], 1)
        rows = [[*each.box / np.tile(each.mask.shape[::-1], 2), each.score, each.object_score] for each in found]
        figures = torch.tensor(rows, dtype=torch.float32).to(maps.device)
        corner, size = figures[:, :2], figures[:, 2:4]
        crops = _sample(maps, 2 * corner + size - 1, CONTEXT * size)
        pointers = torch.stack([each.pointers[each.choice] for each in found])
        tokens = torch.cat([pointers, figures[:, 4:5], (figures[:, 5:] / _LOGIT_SCALE).tanh()], 1)
        return [(crop.half(), token.half()) for crop, token in zip(crops, tokens, strict=True)]


def warp(crops: Tensor, boxes: Tensor) -> Tensor:
    """Bring `(B, T, C, 24, 24)` crops into the coordinates of the last of their `(B, T, 4)` boxes.

    One more channel marks what each frame covers. A frame whose box is NaN covers nothing.
    """
    latest, known = boxes[:, -1:], boxes.isfinite().all(-1, keepdim=True)
    boxes = torch.where(known, boxes, latest)
    centres, sizes = boxes[..., :2] + boxes[..., 2:] / 2, boxes[..., 2:]
    shift, scale = (centres[:, -1:] - centres) / (CONTEXT / 2 * sizes), sizes[:, -1:] / sizes
    marked = functional.pad(crops, (0, 0, 0, 0, 0, 1), value=1.0) * known[..., None, None]
    return _sample(marked.flatten(0, 1), shift.flatten(0, 1), scale.flatten(0, 1)).unflatten(0, crops.shape[:2])


def _sample(maps: Tensor, centres: Tensor, radii: Tensor) -> Tensor:
    """Sample windows given by `(B, 2)` centres and half-sides, where a map spans -1 to 1."""
    steps = (torch.arange(GRID, device=maps.device) * 2 + 1) / GRID - 1
    unit = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    return functional.grid_sample(maps, centres[:, None, None] + radii[:, None, None] * unit, align_corners=False)
