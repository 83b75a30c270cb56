"""What `--fast` trades accuracy for: int8 matrices, and attention to a sample of the background."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_MIN_INT8_WIDTH = 256  # In narrower layers, rounding the inputs costs more time than int8 saves.
_MIN_INT8_ROWS = 32  # CUDA refuses a product with very few.
_SPACING = 4  # Away from the target, each frame of memory shows one cell in this many.
_NEAR_SHARE = 0.07  # The further share of its cells that it shows at the target.


class Int8Linear(nn.Module):
    """A linear layer with one scale for each row of its weights, and one for each token as it comes."""

    weight: Tensor
    scales: Tensor

    def __init__(self, stock: nn.Linear) -> None:
        super().__init__()
        weight, scales = _rounded(stock.weight)
        self.register_buffer("weight", weight)
        self.register_buffer("scales", scales[:, 0])
        self.bias = stock.bias

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform `(..., C)`."""
        rows, scales = _rounded(tokens.flatten(0, -2))
        padded = rows if len(rows) >= _MIN_INT8_ROWS else functional.pad(rows, (0, 0, 0, _MIN_INT8_ROWS - len(rows)))
        products = torch._int_mm(padded, self.weight.T)[: len(rows)].float().mul_(scales)
        return torch.addcmul(self.bias, products, self.scales).to(self.bias.dtype).unflatten(0, tokens.shape[:-1])


def has_int8(device: torch.device) -> bool:
    """Tell whether PyTorch has a quick int8 product here. Its stand-in for other CPUs is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_vnni_supported()


def use_int8(network: nn.Module) -> None:
    """Replace the wide linear layers."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and min(layer.weight.shape) >= _MIN_INT8_WIDTH:
                setattr(parent, name, Int8Linear(layer))


def nearness(masks: Tensor, grid: int) -> Tensor:
    """Rank the `(B, GG)` cells of `(B, 1, S, S)` masks: the higher, the nearer to the target."""
    steps = torch.arange(grid, device=masks.device)
    spread = 1 / (1 + (steps[:, None] - steps) ** 2 / 4)
    return (spread @ functional.max_pool2d(masks, masks.shape[-1] // grid) @ spread).flatten(1)


def sample_cells(nearness: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """Choose `(B, F, N)` cells of memory from their `(B, F, GG)` nearness, with the log of how many each stands for.

    Each frame takes another lattice, so that together they cover the background. Added to a cell's attention score,
    the logarithm leaves the background with the share of attention that it had.
    """
    steps = torch.arange(grid, device=nearness.device)
    places = steps % 2 + 2 * (steps[:, None] % 2) - steps // 2 - steps[:, None] // 2
    frames = torch.arange(nearness.shape[1], device=nearness.device)[:, None]
    on_lattice = (places.flatten() - frames) % _SPACING == 0
    count = 8 * math.ceil(grid**2 * (1 / _SPACING + _NEAR_SHARE) / 8)  # GPU kernels want a multiple of 8.
    ranks, cells = torch.where(on_lattice, torch.inf, nearness).topk(count)
    return cells, (nearness.gather(2, cells) < ranks[..., -1:]) * math.log(_SPACING)


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Give `(N, C)` as int8, and the `(N, 1)` scales that restore it."""
    scales = rows.abs().amax(1, keepdim=True).float().clamp(min=1e-12) / 127
    return (rows / scales).round_().to(torch.int8), scales
