"""The requests that a tracking program can make of the network, and how a batch of each is served."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tracker.sam.approximations import nearness
from tracker.sam.model import MAX_POINTERS, MEMORY_FRAMES, NOT_A_POINT, Decoded, MemoryBatch, Pyramid, SamModel
from tracker.sam.requests import Request
from tracker.sam.results import Features, Prediction, Recollection, Trace
from tracker.sam.transfers import resize, send_to_host, to_device

MASK_LOGIT = 10.0
_STABILITY_MARGIN, _STABLE = 0.05, 0.98


@dataclass(frozen=True, eq=False)
class Encode(Request[Features]):
    """Encode an `(H, W, 3)` uint8 picture."""

    picture: np.ndarray
    patience = 1

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[Features]:
        pyramid = model.encode(torch.cat([to_pixels(model, request.picture) for request in requests]))
        return [
            Features(Pyramid(*(level[index : index + 1] for level in pyramid)), request.picture.shape[:2])
            for index, request in enumerate(requests)
        ]


@dataclass(frozen=True)
class Predict(Request[Prediction]):
    """Find the target from memory alone."""

    features: Features
    memory: Recollection
    patience = 2

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[Prediction]:
        return cls.launch(model, requests)()

    @classmethod
    def launch(cls, model: SamModel, requests: Sequence[Self]) -> Callable[[], list[Prediction]]:
        """Queue the work on the device, and give the call that waits for it."""
        pyramid = Pyramid(*map(torch.cat, zip(*(request.features.pyramid for request in requests), strict=True)))
        coarse = model.attend(pyramid.coarse, _pad(model, [request.memory for request in requests]))
        decoded = model.decode(pyramid._replace(coarse=coarse), *_no_points(model, len(requests)), None)
        return send_to_host(model, _candidates(decoded), [request.features.size for request in requests])


@dataclass(frozen=True)
class Prompt(Request[Prediction]):
    """Segment a frame without memory from `(x, y, label)` points in its own pixels; a box is two of them.

    With `several`, the best of three candidates is the answer, and otherwise the single mask if that is stable.
    `insist` overrules an object score that says nothing is there. `hint` is a mask to refine.
    """

    features: Features
    points: tuple[tuple[float, float, int], ...]
    several: bool = False
    insist: bool = True
    hint: "Given | None" = None

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[Prediction]:
        return [request._segment(model) for request in requests]

    def _segment(self, model: SamModel) -> Prediction:
        height, width = self.features.size
        points = to_device(model, [[(x / width, y / height) for x, y, _ in self.points]]) * model.resolution
        labels = to_device(model, [[label for _, _, label in self.points]], torch.long)
        pyramid = self.features.pyramid
        pyramid = pyramid._replace(coarse=pyramid.coarse + model.no_memory[:, None, None])
        hint = None if self.hint is None else mask_logits(model, self.hint.mask)[None, None]
        decoded = model.decode(pyramid, points, labels, hint)
        decoded = _candidates(decoded) if self.several else _single(decoded)
        if self.insist:
            decoded = decoded._replace(object_scores=decoded.object_scores.clamp(min=1e-3))
        return send_to_host(model, decoded, [self.features.size])()[0]


@dataclass(frozen=True, eq=False)
class Given:
    """An `(H, W)` bool mask from outside the network."""

    mask: np.ndarray


@dataclass(frozen=True)
class Adopt(Request[Prediction]):
    """Take a mask as the frame's answer, and find the pointer that goes with it."""

    features: Features
    given: Given | Prediction

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[Prediction]:
        return [request._adopt(model) for request in requests]

    def _adopt(self, model: SamModel) -> Prediction:
        binary = _input_mask(model, self.given.mask)
        decoded = model.decode(self.features.pyramid, *_no_points(model, 1), model.mask_prompt(binary))
        is_present = bool(self.given.mask.any())
        pointer = torch.where(decoded.object_scores > 0, decoded.pointers[0, 0], model.no_object_pointer)
        adopted = Decoded(
            logits=_shrink(model, binary),
            ious=torch.ones_like(decoded.ious[:, :1]),
            pointers=pointer[None, None],
            object_scores=to_device(model, [MASK_LOGIT if is_present else -MASK_LOGIT]),
            activation=decoded.activation,
        )
        return send_to_host(model, adopted, [self.features.size])()[0]


@dataclass(frozen=True)
class Remember(Request[Trace]):
    """Encode a frame's answer for memory. An anchor's mask is made `hard`: 0 or 1."""

    features: Features
    prediction: Prediction
    hard: bool

    @classmethod
    def serve(cls, model: SamModel, requests: Sequence[Self]) -> list[Trace]:
        predictions = [request.prediction for request in requests]
        logits = torch.stack([prediction.logits[prediction.choice] for prediction in predictions])[:, None]
        # SAM 3's memory encoder is larger than its input. Meta enlarges the masks for it, and transformers the logits.
        logits = resize(resize(logits, model.resolution), model.resolution if model.from_meta else 16 * model.grid)
        hard = to_device(model, [request.hard for request in requests], torch.bool)[:, None, None, None]
        masks = resize(torch.where(hard, logits > 0, logits.sigmoid()), 16 * model.grid)
        tokens = model.remember(
            torch.cat([request.features.pyramid.coarse for request in requests]),
            masks,
            to_device(model, [prediction.object_score > 0 for prediction in predictions], torch.bool),
        )
        pointers = [prediction.pointers[prediction.choice] for prediction in predictions]
        fields = (tokens, pointers, nearness(masks, model.grid)) if model.fast else (tokens, pointers)
        # Copies, so that a long-lived anchor does not keep its whole batch alive.
        return [Trace(*map(torch.clone, parts)) for parts in zip(*fields, strict=True)]


def to_pixels(model: SamModel, picture: np.ndarray) -> Tensor:
    """Give the network's `(1, 3, R, R)` input. The picture crosses to the device as bytes, at its own size."""
    image = to_device(model, picture, torch.uint8).permute(2, 0, 1)[None] / 255
    mean, deviation = to_device(model, [model.family.mean, model.family.deviation])[..., None, None]
    return resize((image - mean) / deviation, model.resolution, antialias=True)


def mask_logits(model: SamModel, mask: np.ndarray) -> Tensor:
    """Give the `(4G, 4G)` logits that stand for an `(H, W)` bool mask."""
    return _shrink(model, _input_mask(model, mask))[0, 0]


def _input_mask(model: SamModel, mask: np.ndarray) -> Tensor:
    return (resize(to_device(model, mask)[None, None], model.resolution, antialias=True) >= 0.5).float()


def _shrink(model: SamModel, binary: Tensor) -> Tensor:
    return resize((2 * binary - 1) * MASK_LOGIT, 4 * model.grid, antialias=True)


def _no_points(model: SamModel, batch: int) -> tuple[Tensor, Tensor]:
    return torch.zeros(batch, 1, 2, device=model.device), torch.full((batch, 1), NOT_A_POINT, device=model.device)


def _pad(model: SamModel, memories: Sequence[Recollection]) -> MemoryBatch:
    frames = MEMORY_FRAMES if model.fixed_shapes else max(len(memory.frames) for memory in memories)
    pointers = MAX_POINTERS if model.fixed_shapes else max(len(memory.pointers) for memory in memories)
    # Padding repeats the first entry, and is masked.
    slots = [slot for memory in memories for slot in (*memory.frames, *memory.frames[:1] * frames)[:frames]]
    pointed = [slot for memory in memories for slot in (*memory.pointers, *memory.pointers[:1] * pointers)[:pointers]]
    used = np.array(
        [
            np.r_[np.arange(frames) < len(memory.frames), np.arange(pointers) < len(memory.pointers)]
            for memory in memories
        ]
    )

    def stacked(field: str) -> Tensor:
        return torch.stack([getattr(trace, field) for trace, _ in slots]).unflatten(0, (-1, frames))

    return MemoryBatch(
        frames=stacked("tokens"),
        rows=to_device(model, [row for _, row in slots], torch.long).view(-1, frames),
        pointers=torch.stack([trace.pointer for trace, _ in pointed]).unflatten(0, (-1, pointers)),
        positions=to_device(model, [position for _, position in pointed]).view(-1, pointers),
        used=None if used.all() and not model.fixed_shapes else to_device(model, used, torch.bool),
        nearness=stacked("nearness") if model.fast else None,
    )


def _candidates(decoded: Decoded) -> Decoded:
    return decoded._replace(logits=decoded.logits[:, 1:], ious=decoded.ious[:, 1:], pointers=decoded.pointers[:, 1:])


def _single(decoded: Decoded) -> Decoded:
    """Keep one frame's single mask, or its best candidate if a small change of threshold would alter that mask."""
    logits = decoded.logits[0, 0]
    is_stable = (logits > _STABILITY_MARGIN).sum() >= _STABLE * (logits > -_STABILITY_MARGIN).sum()
    index = [0 if is_stable else 1 + int(decoded.ious[0, 1:].argmax())]
    return decoded._replace(
        logits=decoded.logits[:, index], ious=decoded.ious[:, index], pointers=decoded.pointers[:, :1]
    )
