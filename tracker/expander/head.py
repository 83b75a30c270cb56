"""The head of section 4.3, from the paper's size down to one that reads geometry alone."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hotc_modal.errors import ModelError
from tracker.expander.crops import CHANNELS, GRID, HISTORY, TOKEN, warp
from tracker.expander.geometry import FEATURES
from tracker.training.weights import ModelFormat

FORMAT = ModelFormat("hotc-modal expander", 1)
_GROUPS = 8
_POOLED = 3
_LARGEST_GROWTH = 3.0  # log(1 + offset / size)


@dataclass(frozen=True)
class Config:
    """The head's size. The defaults are the paper's."""

    blocks: int = 6  # Residual 3-D blocks over SAM's features. With none, the head fits any SAM model.
    width: int = 192
    stride: int = 1  # Of the first layer over the 24x24 crops; 2 costs a quarter as much.
    readout: int = 512
    hidden: int = 128  # Of the layers that read geometry and decide.

    @classmethod
    def read(cls, values: Any, source: object) -> "Config":
        """Check a stored config."""
        names = {field.name for field in fields(cls)}
        if isinstance(values, dict) and set(values) == names:
            config = cls(**values)
            are_counts = all(type(values[name]) is int and (name != "blocks") <= values[name] <= 1024 for name in names)
            if are_counts and config.width % _GROUPS == 0 and GRID % (config.stride * _POOLED) == 0:
                return config
        raise ModelError(f"{source}: {values!r} is not the size of a head; restore its config.json or train again")


class Head(nn.Module):
    """Gives each side a confidence that it is hidden, and how far the target reaches beyond it."""

    threshold: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embed = nn.Linear(FEATURES, config.hidden)
        self.exchanges = nn.ModuleList(_Exchange(config.hidden) for _ in range(2))
        self.body = _Body(config) if config.blocks else None
        self.decide = nn.Linear(config.hidden, 2)
        # Far below any threshold, so that an untrained head changes nothing.
        nn.init.zeros_(self.decide.weight)
        nn.init.constant_(self.decide.bias, -3.0)
        self.register_buffer("threshold", torch.tensor(0.5))

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Give `(B, 4)` confidence logits, and `(B, 4)` growths: `log(1 + offset / size)`, never negative.

        `geometry` is `(B, 4, FEATURES)`. A head with blocks also reads, for the last six frames and then frame 0,
        `crops` `(B, 7, 33, 24, 24)`, `tokens` `(B, 7, 258)` and `boxes` `(B, 7, 4)`, NaN where there is no mask.
        """
        sides = self.exchanges[0](functional.gelu(self.embed(inputs["geometry"].float())))
        if self.body is not None:
            sides = sides + self.body(inputs["crops"].float(), inputs["tokens"].float(), inputs["boxes"].float())
        logits, growths = self.decide(self.exchanges[1](sides)).float().unbind(-1)
        return logits, functional.softplus(growths)

    def propose(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Give `(B, 4)` confidences, and offsets as shares of the box's width or height."""
        logits, growths = self(inputs)
        return logits.sigmoid(), growths.clamp(max=_LARGEST_GROWTH).expm1()


class _Exchange(nn.Module):
    """Lets each side hear from the opposite one and from its two neighbours."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.mix, self.out = nn.Linear(3 * hidden, hidden), nn.Linear(hidden, hidden)

    def forward(self, sides: Tensor) -> Tensor:  # (B, 4, hidden)
        opposite = sides.roll(2, 1)
        heard = torch.cat([sides, opposite, (sides + opposite).roll(1, 1) / 2], -1)
        return sides + self.out(functional.gelu(self.mix(heard)))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1), bias=False),
            nn.GroupNorm(_GROUPS, width),
            nn.GELU(),
            nn.Conv3d(width, width, 3, padding=1, bias=False),
            nn.GroupNorm(_GROUPS, width),
        )

    def forward(self, volume: Tensor) -> Tensor:
        return functional.gelu(volume + self.layers(volume))


class _Body(nn.Module):
    """Reads SAM's features, and gives a vector for each side."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.recent = nn.Conv2d(CHANNELS + 1, config.width, config.stride, config.stride)
        self.anchor = nn.Conv2d(CHANNELS, config.width, config.stride, config.stride, bias=False)
        self.token = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * TOKEN, config.width))
        self.blocks = nn.Sequential(*(_Block(config.width) for _ in range(config.blocks)))
        self.readout = nn.Sequential(nn.Linear(config.width * _POOLED**2, config.readout), nn.GELU(), nn.Dropout(0.2))
        # Zero, so that a head started from a geometry-only one begins with exactly its answers.
        self.sides = nn.Linear(config.readout, 4 * config.hidden, bias=False)
        nn.init.zeros_(self.sides.weight)

    def forward(self, crops: Tensor, tokens: Tensor, boxes: Tensor) -> Tensor:
        recent = self.recent(warp(crops[:, :HISTORY], boxes[:, :HISTORY]).flatten(0, 1)).unflatten(0, (-1, HISTORY))
        paired = torch.cat([tokens[:, :HISTORY], tokens[:, HISTORY:].expand(-1, HISTORY, -1)], -1)
        volume = recent + self.anchor(crops[:, HISTORY])[:, None] + self.token(paired)[..., None, None]
        latest = self.blocks(volume.transpose(1, 2))[:, :, -1]  # (B, width, H, W)
        pooled = functional.avg_pool2d(latest, latest.shape[-1] // _POOLED)
        return self.sides(self.readout(pooled.flatten(1))).unflatten(1, (4, -1))
