"""Image encoders over the stock layers' weights, computing only what the tracker reads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.sam.model import Pyramid


class HieraEncoder(nn.Module):
    """SAM 2.1's backbone and neck."""

    positions: Tensor

    def __init__(self, network: nn.Module, resolution: int) -> None:
        super().__init__()
        backbone, neck, decoder = network.vision_encoder.backbone, network.vision_encoder.neck, network.mask_decoder
        self.patches = backbone.patch_embed.projection
        self.register_buffer("positions", backbone._get_pos_embed((resolution // 4, resolution // 4)).contiguous())
        self.blocks = nn.ModuleList(map(HieraBlock, backbone.blocks))
        self.stage_ends = backbone.stage_ends
        top, coarse, middle, fine = neck.convs
        self.laterals = nn.ModuleList(
            [_chained(fine, decoder.conv_s0), _chained(middle, decoder.conv_s1), _chained(coarse), _chained(top)]
        )

    def forward(self, pixels: Tensor) -> Pyramid:
        """Encode `(B, 3, R, R)`."""
        tokens = self.patches(pixels.contiguous(memory_format=torch.channels_last)).permute(0, 2, 3, 1) + self.positions
        levels: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)  # (B, H, W, C)
            if index in self.stage_ends:
                levels.append(self.laterals[len(levels)](tokens).permute(0, 3, 1, 2))
        fine, middle, coarse, top = levels
        return Pyramid(fine, middle, coarse + functional.interpolate(top, scale_factor=2.0))


class HieraBlock(nn.Module):
    """One block. Padding is zero before the projection, so it is added afterwards as the projection's bias."""

    def __init__(self, stock: nn.Module) -> None:
        super().__init__()
        self.norm1, self.norm2, self.mlp = stock.layer_norm1, stock.layer_norm2, stock.mlp
        self.qkv, self.output, self.heads = stock.attn.qkv, stock.attn.proj, stock.attn.num_attention_heads
        self.shortcut = stock.proj if stock.dim != stock.dim_out else None
        self.window, self.stride = stock.window_size, 2 if stock.query_stride else 1

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform `(B, S, S, C)`."""
        normed = self.norm1(tokens)
        if self.shortcut is not None:
            tokens = _pool(self.shortcut(normed), self.stride)
        qkv = self.qkv(normed)
        batch, side = qkv.shape[:2]
        window = self.window or side
        across = -(-side // window)
        if across * window > side:
            padded = self.qkv.bias.to(qkv.dtype).repeat(batch, across * window, across * window, 1)
            padded[:, :side, :side] = qkv
            qkv = padded
        windows = qkv.reshape(batch * across, window, across, window, -1).transpose(1, 2).flatten(0, 1)
        queries, keys, values = windows.chunk(3, -1)  # (windows, window, window, C)
        parts = (_pool(queries, self.stride), keys, values)
        heads = (part.flatten(1, 2).unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2)
        window, side = window // self.stride, side // self.stride
        attended = attended.reshape(batch * across, across, window, window, -1).transpose(1, 2)
        attended = attended.reshape(batch, across * window, across * window, -1)[:, :side, :side]
        tokens = tokens + self.output(attended.contiguous())
        return tokens + self.mlp(self.norm2(tokens))


class VitEncoder(nn.Module):
    """SAM 3's backbone and the three levels of its neck that the tracker reads."""

    def __init__(self, network: nn.Module, grid: int) -> None:
        super().__init__()
        self.backbone, self.grid = network.vision_encoder.backbone, grid
        fine, middle, coarse = network.vision_encoder.neck.fpn_layers[:3]
        decoder = network.mask_decoder
        self.levels = nn.ModuleList(
            [nn.Sequential(fine, decoder.conv_s0), nn.Sequential(middle, decoder.conv_s1), coarse]
        )

    def forward(self, pixels: Tensor) -> Pyramid:
        """Encode `(B, 3, R, R)`."""
        tokens = self.backbone(pixels).last_hidden_state.mT.unflatten(2, (self.grid, self.grid))
        return Pyramid(*(level(tokens) for level in self.levels))


def _pool(tokens: Tensor, stride: int) -> Tensor:
    return tokens if stride == 1 else functional.max_pool2d(tokens.permute(0, 3, 1, 2), stride).permute(0, 2, 3, 1)


def _chained(*convolutions: nn.Module) -> nn.Linear:
    """Give the one linear layer that these 1x1 convolutions amount to."""
    weight, bias = convolutions[0].weight.flatten(1), convolutions[0].bias
    for later in convolutions[1:]:
        weight, bias = later.weight.flatten(1) @ weight, later.weight.flatten(1) @ bias + later.bias
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight, requires_grad=False), nn.Parameter(bias, requires_grad=False)
    return layer
