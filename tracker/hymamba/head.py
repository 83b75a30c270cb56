"""SUTrack's centre head, and reading boxes off its maps."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tracker.hymamba.config import Config

_BRANCHES = {"ctr": 1, "size": 2, "offset": 2}
# Starting from a rare peak and a box a quarter of the crop wide spares a new head its first few hundred steps.
_FIRST_BIASES = {"ctr": -3.0, "size": -1.1, "offset": 0.0}
_MARGIN = 1e-4


class Maps(NamedTuple):
    score: Tensor  # (B, 1, G, G)
    size: Tensor  # (B, 2, G, G), width and height in fractions of the crop
    offset: Tensor  # (B, 2, G, G), x and y in cells

    def cells(self) -> Tensor:
        """Give the `(G * G, 2)` column and row of every cell."""
        steps = torch.arange(self.score.shape[-1], device=self.score.device)
        return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)

    def boxes(self) -> Tensor:
        """Give every cell's `(B, G * G, 4)` centre and size, in fractions of the crop."""
        centre = (self.cells() + self.offset.flatten(2).mT) / self.score.shape[-1]
        return torch.cat([centre, self.size.flatten(2).mT], -1)

    def best(self, windowed: bool = False) -> tuple[Tensor, Tensor]:
        """Give the `(B, 4)` box and the `(B,)` score of the highest cell."""
        score, grid = self.score, self.score.shape[-1]
        if windowed:
            window = torch.hann_window(grid + 2, periodic=False, device=score.device)[1:-1]
            score = score * window[:, None] * window
        confidence, cell = score.flatten(1).max(1)
        return self.boxes().take_along_dim(cell[:, None, None], 1)[:, 0], confidence


class CentreHead(nn.ModuleDict):
    """Parameters have the names and shapes of the authors' checkpoint."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.grid = config.grid
        widths = [config.width, *(config.head_width >> halvings for halvings in range(4))]
        for branch, outputs in _BRANCHES.items():
            for number, (before, after) in enumerate(pairwise(widths), 1):
                layers = nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()
                self[f"conv{number}_{branch}"] = nn.Sequential(*layers)
            self[f"conv5_{branch}"] = last = nn.Conv2d(widths[-1], outputs, 1)
            nn.init.constant_(last.get_parameter("bias"), _FIRST_BIASES[branch])

    def forward(self, tokens: Tensor) -> Maps:
        """Turn `(B, L, D)` search tokens into maps."""
        image = tokens.float().unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 2)
        # Half precision would round sizes by up to 0.4% a frame, and tie neighbouring scores.
        with torch.autocast(tokens.device.type, enabled=False):
            score, size, offset = (self._branch(branch, image) for branch in _BRANCHES)
        return Maps(score.sigmoid().clamp(_MARGIN, 1 - _MARGIN), size.sigmoid().clamp(_MARGIN, 1 - _MARGIN), offset)

    def _branch(self, branch: str, image: Tensor) -> Tensor:
        for number in range(1, 6):
            image = self[f"conv{number}_{branch}"](image)
        return image
