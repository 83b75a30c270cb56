"""The selective scan as two Triton kernels. `scan.py` defines it and its shapes.

One program owns a few channels of one sample. It scans a chunk of steps in parallel, in registers, and carries the
state to the next chunk. Sums over programs are left to torch, because atomic adds would make resumed runs inexact.
"""

# Triton reads annotations as kernel types, so the kernels' pointers and tiles carry none.
# mypy: disable-error-code="no-untyped-def"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

STEPS = 16
CHANNELS = 8


@triton.jit
def _compose(keep_first, add_first, keep_second, add_second):
    return keep_first * keep_second, add_first * keep_second + add_second


@triton.jit
def _cells(first_row, rows, row_count, columns, column_count):
    """Give the offsets and the mask of a tile of a row-major matrix."""
    offsets = (first_row + rows[:, None]) * column_count + columns[None, :]
    return offsets, (rows[:, None] < row_count) & (columns[None, :] < column_count)


@triton.jit
def _advance(value, step, decay, write, state):
    """Give `keep`, `rest` and the states of one chunk, each `(steps, N, channels)`. A step of 0 changes nothing."""
    keep = tl.exp(step[:, None, :] * decay[None, :, :])
    rest = -write[:, :, None] * value[:, None, :] / decay[None, :, :]
    kept, added = tl.associative_scan((keep, (1 - keep) * rest), 0, _compose)
    return keep, rest, kept * state[None, :, :] + added


@triton.jit
def _row(tile, index, STEPS: tl.constexpr):
    return tl.sum(tl.where(tl.arange(0, STEPS)[:, None, None] == index, tile, 0.0), 0)


@triton.jit
def forward_kernel(
    values, steps, decays, writes, reads, first, outputs, last, starts,
    L: tl.constexpr, N: tl.constexpr, D: tl.constexpr,
    STEPS: tl.constexpr, SLOTS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    sample, chunks = tl.program_id(1).to(tl.int64), (L + STEPS - 1) // STEPS
    slots, channels = tl.arange(0, SLOTS), tl.program_id(0) * CHANNELS + tl.arange(0, CHANNELS)
    held, is_held = _cells(0, slots, N, channels, D)
    decay = tl.load(decays + held, is_held, -1.0)
    state = tl.load(first + sample * N * D + held, is_held, 0.0)
    for chunk in range((L + STEPS - 1) // STEPS):
        tl.store(starts + (sample * chunks + chunk) * N * D + held, state, is_held)
        times = chunk * STEPS + tl.arange(0, STEPS)
        wide, is_wide = _cells(sample * L, times, L, channels, D)
        narrow, is_narrow = _cells(sample * L, times, L, slots, N)
        value, step = tl.load(values + wide, is_wide, 0.0), tl.load(steps + wide, is_wide, 0.0)
        write, read = tl.load(writes + narrow, is_narrow, 0.0), tl.load(reads + narrow, is_narrow, 0.0)
        _keep, _rest, states = _advance(value, step, decay, write, state)
        tl.store(outputs + wide, tl.sum(states * read[:, :, None], 1), is_wide)
        state = _row(states, STEPS - 1, STEPS)
    tl.store(last + sample * N * D + held, state, is_held)


@triton.jit
def backward_kernel(
    values, steps, decays, writes, reads, starts, d_outputs, d_last,
    d_values, d_steps, d_decays, d_writes, d_reads, d_first,
    L: tl.constexpr, N: tl.constexpr, D: tl.constexpr,
    STEPS: tl.constexpr, SLOTS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    sample, chunks = tl.program_id(1).to(tl.int64), (L + STEPS - 1) // STEPS
    program = sample * tl.num_programs(0) + tl.program_id(0)
    slots, channels = tl.arange(0, SLOTS), tl.program_id(0) * CHANNELS + tl.arange(0, CHANNELS)
    held, is_held = _cells(0, slots, N, channels, D)
    decay = tl.load(decays + held, is_held, -1.0)
    d_state = tl.load(d_last + sample * N * D + held, is_held, 0.0)
    d_decay = tl.zeros((SLOTS, CHANNELS), tl.float32)
    for done in range((L + STEPS - 1) // STEPS):
        chunk = chunks - 1 - done
        times = chunk * STEPS + tl.arange(0, STEPS)
        wide, is_wide = _cells(sample * L, times, L, channels, D)
        narrow, is_narrow = _cells(sample * L, times, L, slots, N)
        value, step = tl.load(values + wide, is_wide, 0.0), tl.load(steps + wide, is_wide, 0.0)
        write, read = tl.load(writes + narrow, is_narrow, 0.0), tl.load(reads + narrow, is_narrow, 0.0)
        d_output = tl.load(d_outputs + wide, is_wide, 0.0)
        start = tl.load(starts + (sample * chunks + chunk) * N * D + held, is_held, 0.0)
        keep, rest, states = _advance(value, step, decay, write, start)

        # A state's gradient comes through the next step's `keep`; past the chunk's end `d_state` already holds it.
        has_next = is_wide & (times[:, None] + 1 < tl.minimum(L, (chunk + 1) * STEPS))
        keep_next = tl.exp(tl.load(steps + wide + D, has_next, 0.0)[:, None, :] * decay[None, :, :])
        kept, added = tl.associative_scan((keep_next, read[:, :, None] * d_output[:, None, :]), 0, _compose, True)
        d_states = kept * d_state[None, :, :] + added
        d_state = _row(d_states * keep, 0, STEPS)

        d_exponent = d_states * (states - rest)
        d_product = d_states * (keep - 1) / decay[None, :, :]
        d_decay += tl.sum(d_exponent * step[:, None, :] + d_product * rest, 0)
        tl.store(d_values + wide, tl.sum(d_product * write[:, :, None], 1), is_wide)
        tl.store(d_steps + wide, tl.sum(d_exponent * decay[None, :, :], 1), is_wide)
        own = narrow + (program - sample) * L * N
        tl.store(d_writes + own, tl.sum(d_product * value[:, None, :], 2), is_narrow)
        tl.store(d_reads + own, tl.sum(states * d_output[:, None, :], 2), is_narrow)
    tl.store(d_decays + sample * N * D + held, d_decay, is_held)
    tl.store(d_first + sample * N * D + held, d_state, is_held)


def sizes(length: int, slots: int, width: int) -> dict[str, int]:
    """Give the kernels' compile-time arguments for `length` steps and a `(slots, width)` state."""
    tile = {"STEPS": STEPS, "SLOTS": triton.next_power_of_2(slots), "CHANNELS": CHANNELS}
    return {"L": length, "N": slots, "D": width, **tile}


class KernelScan(torch.autograd.Function):
    """Takes float32 tensors on one device."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        value, step, decay, write, read, state = (tensor.contiguous() for tensor in inputs)
        batch, length, width = value.shape
        ctx.grid, ctx.sizes = (triton.cdiv(width, CHANNELS), batch), sizes(length, *decay.shape)
        output, last = torch.empty_like(value), torch.empty_like(state)
        starts = state.new_empty(batch, triton.cdiv(length, STEPS), *decay.shape)
        with torch.cuda.device_of(value):
            forward_kernel[ctx.grid](value, step, decay, write, read, state, output, last, starts, **ctx.sizes)
        ctx.save_for_backward(value, step, decay, write, read, starts)
        return output, last

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor, d_last: Tensor) -> tuple[Tensor, ...]:
        value, _, _, write, *_ = saved = ctx.saved_tensors
        d_output, d_last = d_output.contiguous(), d_last.contiguous()
        d_value, d_step, d_decay, d_first = (torch.empty_like(like) for like in (value, value, d_last, d_last))
        d_write, d_read = (write.new_empty(len(write), ctx.grid[0], *write.shape[1:]) for _ in range(2))
        gradients = d_value, d_step, d_decay, d_write, d_read, d_first
        backward_kernel[ctx.grid](*saved, d_output, d_last, *gradients, **ctx.sizes, num_warps=8)
        return d_value, d_step, d_decay.sum(0), d_write.sum(1), d_read.sum(1), d_first
