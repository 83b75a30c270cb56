"""The training loss (Eq. 9)."""

from typing import Any

import torch
from torch import Tensor

from tracker.hymamba.head import Maps
from tracker.hymamba.model import HyMamba

L1_WEIGHT, GIOU_WEIGHT = 5.0, 2.0
DENSE_SPREAD = 0.5  # cells


def target_maps(boxes: Tensor, grid: int) -> Tensor:
    """Give `(B, 1, G, G)` Gaussian peaks for `(B, 4)` boxes in fractions of the crop."""
    corner, size = (boxes * grid).chunk(2, 1)
    span = size.sum(1)
    radius = ((0.49 * span**2 + 0.84 * size.prod(1)).sqrt() - 0.7 * span).floor()[:, None, None]
    distance = torch.arange(grid, device=boxes.device) - (corner + size / 2).round()[..., None]  # (B, 2, G)
    profile = torch.exp(-(distance**2) / (2 * ((2 * radius + 1) / 6) ** 2)) * (distance.abs() <= radius)
    return profile[:, 1, None, :, None] * profile[:, 0, None, None, :]


def box_losses(maps: Maps, boxes: Tensor, dense: bool = False) -> dict[str, Tensor]:
    """Compare the maps with `(B, 4)` true boxes in fractions of the crop."""
    from torchvision.ops import generalized_box_iou_loss  # Slow to import, and tracking never needs it.

    score, target = maps.score, target_maps(boxes, maps.score.shape[-1])
    peaks = target == 1
    cost = torch.where(peaks, (1 - score) ** 2 * score.log(), (1 - target) ** 4 * score**2 * (1 - score).log())
    focal = -cost.sum() / peaks.sum().clamp(min=1)
    if dense:
        distance = maps.cells() - (boxes[:, None, :2] + boxes[:, None, 2:] / 2) * score.shape[-1]
        found, weight = maps.boxes(), (-distance.square().sum(-1) / (2 * DENSE_SPREAD**2)).softmax(1)
    else:
        found, weight = maps.best()[0][:, None], boxes.new_ones(1, 1)
    centre, size = found.chunk(2, -1)
    predicted = torch.cat([centre - size / 2, centre + size / 2], -1)
    truth = torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1).clamp(0, 1)[:, None].expand_as(predicted)
    costs = (predicted - truth).abs().mean(-1), generalized_box_iou_loss(predicted, truth)
    l1, giou = ((weight * cost).sum(1).mean() for cost in costs)
    return {"loss": focal + L1_WEIGHT * l1 + GIOU_WEIGHT * giou, "focal": focal, "l1": l1, "giou": giou}


def clip_loss(model: HyMamba, batch: dict[str, Any]) -> dict[str, Tensor]:
    """Run a batch from `Sampler` through its search frames in time order, carrying the state with its gradient."""
    config = model.config
    templates = torch.cat([model.embed_templates(sensor, group["templates"]) for sensor, group in batch.items()])
    templates = templates.unflatten(0, (-1, config.templates))
    embedded = [
        (*model.embed_search(sensor, group["search"]), group["search"]["box"]) for sensor, group in batch.items()
    ]
    images, spectral, boxes = (
        torch.cat(parts).unflatten(0, (-1, config.search_frames)).unbind(1) for parts in zip(*embedded, strict=True)
    )
    state, frames = model.first_state(len(templates)), []
    for image, tokens in zip(images, spectral, strict=True):
        maps, state = model(image, tokens, templates, state)
        frames.append(maps)
    return box_losses(Maps(*map(torch.cat, zip(*frames, strict=True))), torch.cat(boxes), config.dense_boxes)
