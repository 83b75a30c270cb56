"""Image encoders over the stock layers' weights, computing only what the tracker reads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.sam.bands import in_bands
from tracker.sam.model import Pyramid, Stock
from tracker.sam.rotary import rotary_turns, rotate


class Block(nn.Module):
    """A transformer block of either backbone. A `window` of 0 is the whole frame.

    A block with a `shortcut` widens the tokens and halves the grid. `turns` rotate queries and keys.
    """

    turns: Tensor | None

    def __init__(
        self,
        stock: Stock,
        qkv: Stock,
        output: Stock,
        heads: int,
        shortcut: Stock = None,
        turns: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.norm1, self.norm2, self.mlp = stock.layer_norm1, stock.layer_norm2, stock.mlp
        self.qkv, self.output, self.shortcut = qkv, output, shortcut
        self.heads, self.window = heads, stock.window_size
        self.register_buffer("turns", turns)

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform `(B, H, W, C)`."""
        tokens = in_bands(self._attend, tokens, self.window or tokens.shape[1])
        return in_bands(lambda band: band + self.mlp(self.norm2(band)), tokens)

    def _attend(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        if self.shortcut is not None:
            tokens = _pool(self.shortcut(normed))
        qkv = self.qkv(normed)
        batch, height, width = qkv.shape[:3]
        window = self.window or width
        down, across = -(-height // window), -(-width // window)
        if height % window or width % window:
            # Padding is zero before the projection, so it is added afterwards as the projection's bias.
            padded = self.qkv.bias.to(qkv.dtype).repeat(batch, down * window, across * window, 1)
            padded[:, :height, :width] = qkv
            qkv = padded
        windows = qkv.reshape(batch * down, window, across, window, -1).transpose(1, 2).flatten(0, 1)
        queries, keys, values = windows.chunk(3, -1)  # (windows, window, window, C)
        if self.shortcut is not None:
            queries, window = _pool(queries), window // 2
        queries, keys, values = (
            part.flatten(1, 2).unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (queries, keys, values)
        )
        if self.turns is not None:
            queries, keys = rotate(queries, self.turns), rotate(keys, self.turns)
        attended = functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2)
        attended = attended.reshape(batch * down, across, window, window, -1).transpose(1, 2)
        attended = attended.reshape(batch, down * window, across * window, -1)
        return tokens + self.output(attended[:, : tokens.shape[1], : tokens.shape[2]].contiguous())


class HieraEncoder(nn.Module):
    """SAM 2.1's backbone and neck."""

    positions: Tensor

    def __init__(self, network: Stock, resolution: int) -> None:
        super().__init__()
        backbone, neck, decoder = network.vision_encoder.backbone, network.vision_encoder.neck, network.mask_decoder
        self.patches = backbone.patch_embed.projection
        self.register_buffer("positions", backbone._get_pos_embed((resolution // 4, resolution // 4)).contiguous())
        self.blocks = nn.ModuleList(
            Block(
                stock,
                stock.attn.qkv,
                stock.attn.proj,
                stock.attn.num_attention_heads,
                shortcut=stock.proj if stock.query_stride else None,
            )
            for stock in backbone.blocks
        )
        self.stage_ends = backbone.stage_ends
        top, coarse, middle, fine = neck.convs
        self.laterals = nn.ModuleList([_fold(fine, decoder.conv_s0), _fold(middle, decoder.conv_s1), coarse, top])

    def forward(self, pixels: Tensor) -> Pyramid:
        """Encode `(B, 3, R, R)`."""
        tokens = self.patches(pixels.contiguous(memory_format=torch.channels_last)).permute(0, 2, 3, 1) + self.positions
        levels: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)  # (B, H, W, C)
            if index in self.stage_ends:
                levels.append(self.laterals[len(levels)](tokens.permute(0, 3, 1, 2)))
        fine, middle, coarse, top = levels
        return Pyramid(fine, middle, coarse + functional.interpolate(top, scale_factor=2.0))


class VitEncoder(nn.Module):
    """SAM 3's backbone and the three levels of its neck that the tracker reads."""

    positions: Tensor

    def __init__(self, network: Stock, grid: int) -> None:
        super().__init__()
        backbone, decoder = network.vision_encoder.backbone, network.mask_decoder
        self.patches, self.norm = backbone.embeddings.patch_embeddings.projection, backbone.layer_norm
        config = backbone.config
        side = config.pretrain_image_size // config.patch_size
        tiled = torch.arange(grid) % side
        self.register_buffer("positions", backbone.embeddings.position_embeddings[0, side * tiled[:, None] + tiled])
        self.blocks = nn.ModuleList()
        for stock in backbone.layers:
            attention, heads, window = stock.attention, config.num_attention_heads, stock.window_size or grid
            qkv = _side_by_side(attention.q_proj, attention.k_proj, attention.v_proj)
            turns = rotary_turns(window, config.hidden_size // heads, config.window_size / window)
            self.blocks.append(Block(stock, qkv, attention.o_proj, heads, turns=turns))
        fine, middle, coarse = network.vision_encoder.neck.fpn_layers[:3]
        self.levels = nn.ModuleList([fine, middle, coarse])
        _fold(fine.proj2, decoder.conv_s0)
        _fold(middle.proj2, decoder.conv_s1)

    def forward(self, pixels: Tensor) -> Pyramid:
        """Encode `(B, 3, R, R)`."""
        tokens = self.norm(self.patches(pixels).permute(0, 2, 3, 1) + self.positions)
        for block in self.blocks:
            tokens = block(tokens)  # (B, G, G, C)
        return Pyramid(*(level(tokens.permute(0, 3, 1, 2)) for level in self.levels))


def _pool(tokens: Tensor) -> Tensor:
    """Take the largest of each 2x2 cells of `(B, H, W, C)`. `max_pool2d` is slower, for it finds their places too."""
    rows = torch.maximum(tokens[:, 0::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, 0::2], rows[:, :, 1::2])


def _fold(convolution: Stock, later: Stock) -> Stock:
    """Make a convolution do the work of the 1x1 convolution that follows it too, and return it."""
    mixing = later.weight.flatten(1)
    convolution.weight.data = torch.tensordot(mixing, convolution.weight, 1)
    convolution.bias.data = mixing @ convolution.bias + later.bias
    convolution.out_channels = len(mixing)
    return convolution


def _side_by_side(*layers: Stock) -> nn.Linear:
    """Give one linear layer whose output is theirs, concatenated."""
    weight, bias = torch.cat([layer.weight for layer in layers]), torch.cat([layer.bias for layer in layers])
    joined = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    joined.weight, joined.bias = nn.Parameter(weight, requires_grad=False), nn.Parameter(bias, requires_grad=False)
    return joined
