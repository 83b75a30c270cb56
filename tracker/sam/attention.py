"""Memory attention over the stock layers' weights. Unlike the stock code it can mask padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.sam.model import MemoryBatch

_ROPE_THETA = 10_000.0
_QUERIES_AT_ONCE = 256  # Keeps a CPU's scores in its cache.


class MemoryAttention(nn.Module):
    """`network` is a transformers video model. SAM 2.1 and SAM 3 both attend with a single head."""

    image_positions: Tensor
    memory_positions: Tensor
    turns: Tensor

    def __init__(self, network: nn.Module, grid: int) -> None:
        super().__init__()
        self.layers = network.memory_attention.layers
        self.norm = network.memory_attention.layer_norm
        self.temporal_table = network.memory_temporal_positional_encoding
        self.pointer_projection = network.temporal_positional_encoding_projection_layer
        self.register_buffer("image_positions", _grid_positions(grid, network.hidden_dim))
        self.register_buffer("memory_positions", _grid_positions(grid, network.mem_dim))
        self.register_buffer("turns", _rotary_turns(grid, network.hidden_dim))

    def forward(self, coarse: Tensor, memory: MemoryBatch) -> Tensor:
        """Give conditioned features, shaped like `coarse`."""
        tokens = coarse.flatten(2).mT + 0.1 * self.image_positions  # (B, GG, 256)
        batch, cells, width = tokens.shape
        depth = memory.frames.shape[-1]
        pieces = width // depth  # A pointer is cut into tokens as wide as the memory.
        frames = memory.frames.to(tokens.dtype)
        frame_keys = frames + self.memory_positions + self.temporal_table[memory.rows, 0]  # (B, F, GG, 64)
        pointers = memory.pointers.reshape(batch, -1, depth)  # (B, 4P, 64)
        pointer_times = self.pointer_projection(_time_positions(memory.positions, width))
        pointer_keys = pointers + pointer_times.repeat_interleave(pieces, 1)
        values = torch.cat([frames.flatten(1, 2), pointers], 1)  # (B, K, 64)
        used = None
        if memory.used is not None:
            used_frames, used_pointers = memory.used.tensor_split([frames.shape[1]], 1)
            used = torch.cat([used_frames.repeat_interleave(cells, 1), used_pointers.repeat_interleave(pieces, 1)], 1)

        for layer in self.layers:
            own, cross = layer.self_attn, layer.cross_attn_image
            normed = layer.layer_norm1(tokens)
            queries, keys = self._rotate(own.q_proj(normed)), self._rotate(own.k_proj(normed))
            tokens = tokens + own.o_proj(_attend(queries, keys, own.v_proj(normed), None))

            queries = self._rotate(cross.q_proj(layer.layer_norm2(tokens)))
            keys = torch.cat([self._rotate(cross.k_proj(frame_keys)).flatten(1, 2), cross.k_proj(pointer_keys)], 1)
            # Attention weights sum to 1, so the values can stay 64 wide and be projected afterwards.
            tokens = tokens + cross.o_proj(cross.v_proj(_attend(queries, keys, values, used)))

            tokens = tokens + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(tokens))))
        return self.norm(tokens).mT.reshape(coarse.shape)

    def _rotate(self, tokens: Tensor) -> Tensor:
        """Turn each pair of channels of `(..., GG, C)` by its cell's angle."""
        pairs = torch.view_as_complex(tokens.float().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * torch.view_as_complex(self.turns)).flatten(-2).to(tokens.dtype)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, used: Tensor | None) -> Tensor:
    """Attend from `(B, Q, C)` to the `(B, K)` used ones of `(B, K, C)` keys and `(B, K, V)` values."""
    mask = None if used is None else used[:, None]
    values = values.to(keys.dtype)
    if queries.is_cuda or values.shape[-1] == keys.shape[-1]:
        heads = (tensor[:, None] for tensor in (queries, keys, values))
        return functional.scaled_dot_product_attention(*heads, None if mask is None else mask[:, None])[:, 0]
    # The CPU's fused kernel takes only values as wide as the keys.
    parts = []
    for part in (queries * queries.shape[-1] ** -0.5).split(_QUERIES_AT_ONCE, 1):
        scores = part @ keys.mT
        parts.append((scores if mask is None else scores.masked_fill_(~mask, -torch.inf)).softmax(-1) @ values)
    return torch.cat(parts, 1)


def _wavelengths(count: int, device: torch.device | None = None) -> Tensor:
    return 10_000 ** (2 * (torch.arange(count, device=device) // 2) / count)


def _time_positions(positions: Tensor, width: int) -> Tensor:
    angles = positions[..., None] / _wavelengths(width // 2, positions.device)
    return torch.cat([angles.sin(), angles.cos()], -1)


def _grid_positions(grid: int, width: int) -> Tensor:
    """Give the `(GG, width)` sine encoding: rows in the first half, columns in the second."""
    angles = (torch.arange(1, grid + 1) / (grid + 1e-6) * 2 * torch.pi)[:, None] / _wavelengths(width // 2)
    waves = torch.stack([angles[:, 0::2].sin(), angles[:, 1::2].cos()], -1).flatten(1)
    return torch.cat([waves.repeat_interleave(grid, 0), waves.repeat(grid, 1)], 1)


def _rotary_turns(grid: int, width: int) -> Tensor:
    """Give `(GG, width / 2, 2)` cosines and sines: columns turn the first half of the pairs, rows the second."""
    angles = torch.arange(grid)[:, None] / _ROPE_THETA ** (torch.arange(0, width // 2, 2) / (width // 2))
    angles = torch.cat([angles.repeat(grid, 1), angles.repeat_interleave(grid, 0)], 1)
    return torch.stack([angles.cos(), angles.sin()], -1)
