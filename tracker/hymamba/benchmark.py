import torch
from torch import Tensor


def scan_inputs(batch: int, length: int, width: int, size: int, device: torch.device | str = "cpu") -> list[Tensor]:
    """Give seeded inputs for a scan, with steps and decays in the ranges that the model starts from."""
    generator = torch.Generator().manual_seed(0)
    wide, narrow = (batch, length, width), (batch, length, size)
    value, write, read, state = (
        torch.randn(s, generator=generator) for s in (wide, narrow, narrow, (batch, size, width))
    )
    step = 10 ** (-1 - 2 * torch.rand(wide, generator=generator))
    decay = -1 - size * torch.rand(size, width, generator=generator)
    return [tensor.to(device).requires_grad_() for tensor in (value, step, decay, write, read, state)]
