"""Running a layer on part of a frame at a time, so that a CPU finds the intermediate results in its cache."""

from collections.abc import Callable

import torch
from torch import Tensor

_NUMBERS_A_BAND = 2**18


def in_bands(layer: Callable[[Tensor], Tensor], tokens: Tensor, multiple: int = 1) -> Tensor:
    """Apply a layer to `(B, rows, ...)`. It must treat each group of `multiple` rows on its own."""
    if not tokens.is_cpu or torch.compiler.is_compiling():
        return layer(tokens)
    rows = multiple * max(1, round(_NUMBERS_A_BAND / (multiple * tokens[:, 0].numel())))
    return layer(tokens) if rows >= tokens.shape[1] else torch.cat([layer(band) for band in tokens.split(rows, 1)], 1)
