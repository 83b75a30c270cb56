"""The selective scan (Eq. 7), which takes a state and returns one.

Zero-order hold makes each step a blend: `h = keep * h + (1 - keep) * rest`, where `keep = exp(step * decay)` and
`rest = -write * value / decay` is where the state would settle under a constant input. The output is `read . h`.

Shapes: `value` and `step` are `(B, L, D)`, `decay` is `(N, D)` and negative, `write` and `read` are `(B, L, N)`, and
`state` is `(B, N, D)`. In the paper's letters they are x, delta, A, B, C and H.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# A chunk's working arrays of this many numbers stay in cache.
_CHUNK_NUMBERS = 1 << 17
_HAS_TRITON = find_spec("triton") is not None  # torch brings it on Linux only


def plain_scan(
    value: Tensor, step: Tensor, decay: Tensor, write: Tensor, read: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """The definition, one step at a time under autograd: the reference for results and for speed."""
    outputs = []
    for x, delta, b, c in zip(value.unbind(1), step.unbind(1), write.unbind(1), read.unbind(1), strict=True):
        keep = torch.exp(delta[:, None] * decay)
        state = keep * state + (keep - 1) / decay * b[..., None] * x[:, None]
        outputs.append((c[..., None] * state).sum(1))
    return torch.stack(outputs, 1), state


def selective_scan(
    value: Tensor, step: Tensor, decay: Tensor, write: Tensor, read: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Give the `(B, L, D)` outputs and the last state, in the type of `state`, with gradients for every input."""
    inputs = [tensor.to(state.dtype) for tensor in (value, step, decay, write, read, state)]
    return _opaque_scan(inputs) if torch.compiler.is_compiling() and not torch.is_grad_enabled() else _scan(inputs)


def _scan(inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    value = inputs[0]
    with torch.autocast(value.device.type, enabled=False):
        if value.is_cuda and _HAS_TRITON and value.dtype == torch.float32:
            from tracker.hymamba.scan_kernels import KernelScan

            return KernelScan.apply(*inputs)
        return ChunkedScan.apply(*inputs)


@torch.library.custom_op("hotc_modal::selective_scan", mutates_args=())
def _opaque_scan(inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """One operator to `torch.compile`, which then takes the whole network as one graph."""
    output, state = _scan(inputs)
    return output.contiguous(), state.contiguous()


@_opaque_scan.register_fake
def _shapes(inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    return inputs[0].new_empty(inputs[0].shape), inputs[-1].new_empty(inputs[-1].shape)


class ChunkedScan(torch.autograd.Function):
    """Works on a few steps at a time, in place. It keeps one state a chunk, and backward recomputes the others."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        value, step, decay, write, read, state = inputs
        value, step, write, read = (tensor.transpose(0, 1).contiguous() for tensor in (value, step, write, read))
        output, starts, gain = torch.empty_like(value), [], -1 / decay
        for part, (keep, rest, states) in _chunks(len(value), state, 3):
            starts.append(state)
            _advance(value[part], step[part], decay, gain, write[part], state, keep, rest, states)
            torch.matmul(read[part, :, None], states, out=output[part, :, None])
            state = states[-1].clone()
        ctx.save_for_backward(value, step, decay, write, read, *starts)
        return output.transpose(0, 1), state

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor, d_state: Tensor) -> tuple[Tensor, ...]:
        value, step, decay, write, read, *starts = ctx.saved_tensors
        d_output, gain = d_output.transpose(0, 1).contiguous(), -1 / decay
        d_value, d_step, d_write, d_read = (torch.empty_like(tensor) for tensor in (value, step, write, read))
        d_decay = torch.zeros_like(decay)
        for part, (keep, rest, states, d_states) in reversed(list(_chunks(len(value), d_state, 4))):
            _advance(value[part], step[part], decay, gain, write[part], starts.pop(), keep, rest, states)
            torch.matmul(d_output[part, :, None], states.mT, out=d_read[part, :, None])
            torch.mul(read[part, :, :, None], d_output[part, :, None], out=d_states)
            rows, keeps = d_states.unbind(), keep.unbind()
            rows[-1].add_(d_state)
            for later in range(len(rows) - 1, 0, -1):
                rows[later - 1].addcmul_(keeps[later], rows[later])
            d_state = keeps[0] * rows[0]
            # Each array is overwritten once its last reader has run.
            d_exponent = states.sub_(rest).mul_(d_states)
            d_product = d_states.addcmul_(d_states, keep, value=-1).mul_(gain)
            d_decay += rest.mul_(d_product).addcmul_(d_exponent, step[part, :, None]).sum((0, 1))
            torch.sum(d_exponent.mul_(decay), 2, out=d_step[part])
            torch.matmul(write[part, :, None], d_product, out=d_value[part, :, None])
            torch.matmul(value[part, :, None], d_product.mT, out=d_write[part, :, None])
        d_value, d_step, d_write, d_read = (tensor.transpose(0, 1) for tensor in (d_value, d_step, d_write, d_read))
        return d_value, d_step, d_decay, d_write, d_read, d_state


def _chunks(length: int, state: Tensor, arrays: int) -> Iterator[tuple[slice, tuple[Tensor, ...]]]:
    """Yield each chunk's steps with `(steps, B, N, D)` working arrays, which all chunks share."""
    size = min(length, max(4, _CHUNK_NUMBERS // state.numel()))
    space = state.new_empty(arrays, size, *state.shape)
    whole = space.unbind()
    for start in range(0, length, size):
        yield slice(start, start + size), whole if start + size <= length else space[:, : length - start].unbind()


def _advance(
    value: Tensor,
    step: Tensor,
    decay: Tensor,
    gain: Tensor,
    write: Tensor,
    state: Tensor,
    keep: Tensor,
    rest: Tensor,
    states: Tensor,
) -> None:
    """Fill `keep`, `rest` and `states` for one chunk that starts from `state`."""
    torch.mul(step[:, :, None], decay, out=keep).exp_()
    torch.mul(write[..., None], value[:, :, None], out=rest).mul_(gain)
    for keep_now, rest_now, now in zip(keep.unbind(), rest.unbind(), states.unbind(), strict=True):
        state = torch.lerp(rest_now, state, keep_now, out=now)
