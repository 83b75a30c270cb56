"""Memory attention over the stock layers' weights. Unlike the stock code it can mask padding."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.sam.approximations import sample_cells
from tracker.sam.bands import in_bands
from tracker.sam.model import MemoryBatch, Stock
from tracker.sam.rotary import rotary_turns, rotate

_QUERIES_AT_ONCE = 256  # Keeps a CPU's scores in its cache.


class Recalled(NamedTuple):
    """Memory as every layer reads it: `F` frames of `N` cells, then `4P` pieces of pointers, `K` tokens in all."""

    frame_keys: Tensor  # (B, F, N, 64)
    frame_turns: Tensor  # (B, F, N, 128, 2), or what broadcasts to it
    pointer_keys: Tensor  # (B, 4P, 64)
    values: Tensor  # (B, K, 64)
    bias: Tensor | None  # (B, 1, K), added to the scores


class MemoryAttention(nn.Module):
    """`network` is a transformers video model. SAM 2.1 and SAM 3 both attend with a single head."""

    image_positions: Tensor
    memory_positions: Tensor
    time_wavelengths: Tensor
    turns: Tensor

    def __init__(self, network: Stock, grid: int) -> None:
        super().__init__()
        self.grid = grid
        self.blocks = nn.ModuleList(map(MemoryBlock, network.memory_attention.layers))
        self.norm = network.memory_attention.layer_norm
        self.temporal_table = network.memory_temporal_positional_encoding
        self.pointer_projection = network.temporal_positional_encoding_projection_layer
        self.register_buffer("image_positions", _grid_positions(grid, network.hidden_dim))
        self.register_buffer("memory_positions", _grid_positions(grid, network.mem_dim))
        self.register_buffer("time_wavelengths", _wavelengths(network.hidden_dim // 2))
        self.register_buffer("turns", rotary_turns(grid, network.hidden_dim))

    def forward(self, coarse: Tensor, memory: MemoryBatch) -> Tensor:
        """Give conditioned features, shaped like `coarse`."""
        tokens = (coarse.flatten(2).mT + 0.1 * self.image_positions).contiguous()  # (B, GG, 256)
        recalled = self._recall(memory)
        for block in self.blocks:
            tokens = block(tokens, self.turns, recalled)
        return self.norm(tokens).mT.reshape(coarse.shape)

    def _recall(self, memory: MemoryBatch) -> Recalled:
        frames, positions, turns, bias = memory.frames, self.memory_positions, self.turns, None
        if memory.nearness is not None:
            cells, bias = sample_cells(memory.nearness, self.grid)
            frames = frames.gather(2, cells[..., None].expand(-1, -1, -1, frames.shape[-1]))
            positions, turns = positions[cells], turns[cells]
        batch, slots, count, depth = frames.shape
        frame_keys = frames + positions + self.temporal_table[memory.rows, 0]
        pieces = memory.pointers.shape[-1] // depth  # A pointer is cut into tokens as wide as the memory.
        pointers = memory.pointers.reshape(batch, -1, depth)
        angles = memory.positions[..., None] / self.time_wavelengths
        pointer_times = self.pointer_projection(torch.cat([angles.sin(), angles.cos()], -1))
        pointer_keys = pointers + pointer_times.repeat_interleave(pieces, 1)
        values = torch.cat([frames.flatten(1, 2).float(), pointers], 1)
        if bias is not None:
            bias = functional.pad(bias.flatten(1), (0, pointers.shape[1]))[:, None]
        if memory.used is not None:
            used_frames, used_pointers = memory.used.tensor_split([slots], 1)
            used = torch.cat([used_frames.repeat_interleave(count, 1), used_pointers.repeat_interleave(pieces, 1)], 1)
            bias = torch.where(used[:, None], 0.0 if bias is None else bias, -torch.inf)
        return Recalled(frame_keys, turns, pointer_keys, values, bias)


class MemoryBlock(nn.Module):
    """A frame attends to itself, then to memory."""

    def __init__(self, stock: Stock) -> None:
        super().__init__()
        self.own, self.cross = stock.self_attn, stock.cross_attn_image
        self.norm1, self.norm2 = stock.layer_norm1, stock.layer_norm2
        self.mlp = nn.Sequential(stock.layer_norm3, stock.linear1, stock.activation, stock.linear2)

    def forward(self, tokens: Tensor, turns: Tensor, memory: Recalled) -> Tensor:
        """Transform `(B, GG, 256)`."""
        own, cross = self.own, self.cross
        normed = self.norm1(tokens)
        queries, keys = rotate(own.q_proj(normed), turns), rotate(own.k_proj(normed), turns)
        tokens = tokens + own.o_proj(_attend(queries, keys, own.v_proj(normed), None))

        queries = rotate(cross.q_proj(self.norm2(tokens)), turns)
        frame_keys = rotate(cross.k_proj(memory.frame_keys), memory.frame_turns).flatten(1, 2)
        keys = torch.cat([frame_keys, cross.k_proj(memory.pointer_keys)], 1)
        # Attention weights sum to 1, so the values can stay 64 wide and be projected afterwards.
        tokens = tokens + cross.o_proj(cross.v_proj(_attend(queries, keys, memory.values, memory.bias)))
        return in_bands(lambda band: band + self.mlp(band), tokens)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """Attend from `(B, Q, C)` to `(B, K, C)` keys and `(B, K, V)` values."""
    values, bias = values.to(keys.dtype), None if bias is None else bias.to(keys.dtype)
    if queries.is_cuda or values.shape[-1] == keys.shape[-1] or torch.compiler.is_compiling():
        mask = None if bias is None else bias[:, None]
        return functional.scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None], mask)[:, 0]
    # The CPU's fused kernel takes only values as wide as the keys.
    parts, scores = [], keys.new_empty(0)
    for part in (queries * queries.shape[-1] ** -0.5).split(_QUERIES_AT_ONCE, 1):
        # One buffer serves every part: fresh pages for each would take a sixth of the time.
        torch.bmm(part, keys.mT, out=scores.resize_(*part.shape[:2], keys.shape[1]))
        parts.append(torch.softmax(scores if bias is None else scores.add_(bias), -1, out=scores) @ values)
    return torch.cat(parts, 1)


def _wavelengths(count: int) -> Tensor:
    return 10_000 ** (2 * (torch.arange(count) // 2) / count)


def _grid_positions(grid: int, width: int) -> Tensor:
    """Give the `(GG, width)` sine encoding: rows in the first half, columns in the second."""
    angles = (torch.arange(1, grid + 1) / (grid + 1e-6) * 2 * torch.pi)[:, None] / _wavelengths(width // 2)
    waves = torch.stack([angles[:, 0::2].sin(), angles[:, 1::2].cos()], -1).flatten(1)
    return torch.cat([waves.repeat_interleave(grid, 0), waves.repeat(grid, 1)], 1)
