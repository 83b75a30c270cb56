"""What `--fast` trades accuracy for: int8 matrices, and attention to a sample of the background."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_MIN_INT8_WIDTH = 256  # In narrower layers, rounding the inputs costs more time than int8 saves.
_MIN_INT8_ROWS = 32  # CUDA refuses a product with very few.
_KEPT_SHARE = 4  # Memory keeps one cell in this many.
_TARGET_IMPORTANCE = 16.0  # How much likelier a cell at the target is to be kept than any other.
_TARGET_MARGIN = 2  # Cells round the mask that count as the target.
_DITHER_STEPS = (0.7548776662, 0.5698402910)  # The R2 sequence, which spreads any share of cells evenly.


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


def sample_cells(masks: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """Choose the `(B, N)` cells that memory keeps of `(B, 1, S, S)` masks, and the log of how many each stands for.

    This is priority sampling with a fixed dither for its random numbers. Added to a cell's attention score, the
    logarithm leaves the background with the share of attention that it had.
    """
    covered = functional.max_pool2d(masks, masks.shape[-1] // grid) > 0.5
    near = functional.max_pool2d(covered.float(), 2 * _TARGET_MARGIN + 1, 1, _TARGET_MARGIN).flatten(1)
    importance = 1 + (_TARGET_IMPORTANCE - 1) * near
    steps = torch.arange(grid, device=masks.device)
    dither = 1 - (0.5 + _DITHER_STEPS[0] * steps + _DITHER_STEPS[1] * steps[:, None]).frac().flatten()
    priorities, cells = (importance / dither).topk(grid * grid // _KEPT_SHARE + 1)
    cells, threshold = cells[:, :-1], priorities[:, -1:]
    return cells, (threshold / importance.gather(1, cells)).clamp(min=1).log()


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Give `(N, C)` as int8, and the `(N, 1)` scales that restore it."""
    scales = rows.abs().amax(1, keepdim=True).float().clamp(min=1e-12) / 127
    return (rows / scales).round_().to(torch.int8), scales
