"""The axial rotary position encoding of memory attention and of SAM 3's backbone."""

import torch
from torch import Tensor

_THETA = 10_000.0


def rotary_turns(side: int, width: int, step: float = 1.0) -> Tensor:
    """Give `(side * side, width / 2, 2)` cosines and sines. Columns turn the first half of the pairs, rows the rest."""
    angles = step * torch.arange(side)[:, None] / _THETA ** (torch.arange(0, width // 2, 2) / (width // 2))
    angles = torch.cat([angles.repeat(side, 1), angles.repeat_interleave(side, 0)], 1)
    return torch.stack([angles.cos(), angles.sin()], -1)


def rotate(tokens: Tensor, turns: Tensor) -> Tensor:
    """Turn each pair of channels of `(..., N, C)` by `(..., N, C / 2, 2)`."""
    pairs = tokens.float().unflatten(-1, (-1, 2))
    if torch.compiler.is_compiling():  # The compiler fuses real arithmetic only; uncompiled, complex is one pass.
        (real, imaginary), (cosine, sine) = pairs.unbind(-1), turns.unbind(-1)
        turned = torch.stack([real * cosine - imaginary * sine, real * sine + imaginary * cosine], -1)
    else:
        turned = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(turns))
    return turned.flatten(-2).to(tokens.dtype)
