"""SUTrack's encoder. Parameters have the names and shapes of the authors' checkpoint."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.hymamba.config import Config

Norm = partial(nn.LayerNorm, eps=1e-6)
EXPANSION = 3


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention on `(B, tokens, D)` projections."""
    split = [part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (query, key, value)]
    return functional.scaled_dot_product_attention(split[0], split[1], split[2]).transpose(1, 2).flatten(2)


class Pointwise(nn.Conv2d):
    """A 1x1 convolution on `(B, H, W, C)`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.linear(pixels, self.weight.flatten(1), self.bias)


class Patches(nn.Conv2d):
    """A convolution over patches that do not overlap, on `(B, H, W, C)`."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side, stride=side)

    def forward(self, pixels: Tensor) -> Tensor:
        side = self.stride[0]
        patches = pixels.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3).flatten(3)
        return functional.linear(patches, self.weight.permute(0, 2, 3, 1).flatten(1), self.bias)


class StemBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner = EXPANSION * width
        self.norm2 = Norm(width)
        self.mlp = nn.ModuleDict(
            {"fc1": Pointwise(width, inner), "ffn_ln": Norm(inner), "fc2": Pointwise(inner, width)}
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels + self.mlp["fc2"](self.mlp["ffn_ln"](functional.gelu(self.mlp["fc1"](self.norm2(pixels)))))


class Merge(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.reduction = Norm(width), Patches(width, 2 * width, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.reduction(self.norm(pixels))


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_bias, self.v_bias = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query = functional.linear(tokens, self.q_proj.weight, self.q_bias)
        value = functional.linear(tokens, self.v_proj.weight, self.v_bias)
        return self.proj(attend(query, self.k_proj(tokens), value, self.heads))


class GatedMlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner = EXPANSION * width
        self.w1, self.w2 = nn.Linear(width, inner), nn.Linear(width, inner)
        self.ffn_ln, self.w3 = Norm(inner), nn.Linear(inner, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.w3(self.ffn_ln(functional.silu(self.w1(tokens)) * self.w2(tokens)))


class MainBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.gamma_1, self.gamma_2 = (nn.Parameter(torch.full((width,), 0.3)) for _ in range(2))
        self.norm1, self.attn = Norm(width), SelfAttention(width, heads)
        self.norm2, self.mlp = Norm(width), GatedMlp(width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.addcmul(self.gamma_1, self.attn(self.norm1(tokens)))
        return tokens.addcmul(self.gamma_2, self.mlp(self.norm2(tokens)))


class Encoder(nn.Module):
    """The sequence is the class token, the search tokens, each template's tokens, and the text token."""

    text_token: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.cls_token, self.pos_embed, self.search_token = (
            nn.Parameter(0.1 * torch.randn(shape))
            for shape in [(1, 1, width), (1, config.grid**2 * 5 // 4, width), (width,)]
        )
        self.template_background_token = nn.Parameter(0.1 * torch.randn(width))
        self.template_foreground_token = nn.Parameter(0.1 * torch.randn(width))
        self.register_buffer("text_token", torch.zeros(width))
        self.patch_embed = nn.ModuleDict({"proj": Patches(6, width // 4, config.patch_size)})
        stem: list[nn.Module] = []
        for stage in (width // 4, width // 2):
            stem += [*(StemBlock(stage) for _ in range(config.stem_depth)), Merge(stage)]
        main = [MainBlock(width, config.heads) for _ in range(config.depth)]
        self.blocks = nn.ModuleList(stem + main)
        self.stem_blocks, self.main_blocks = stem, main
        self.fc_norm = Norm(width)
        self.searched = slice(1, 1 + config.grid**2)

    def search_tokens(self, pixels: Tensor) -> Tensor:
        """Embed normalised `(B, S, S, 6)` search crops."""
        return self._stem(pixels) + (self.pos_embed[:, : self.config.grid**2] + self.search_token)

    def template_tokens(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """Embed normalised `(B, T, T, 6)` templates with their `(B, 4)` boxes, in fractions of the crop."""
        side = self.config.template_size
        near, far = boxes[:, :2, None] * side, boxes[:, :2, None] * side + boxes[:, 2:, None] * side
        positions = torch.arange(side, device=boxes.device)
        inside = ((near <= positions) & (positions < far)).float().unflatten(-1, (-1, self.config.stride)).mean(-1)
        share = (inside[:, 1, :, None] * inside[:, 0, None, :]).flatten(1)[..., None]
        role = share * self.template_foreground_token + (1 - share) * self.template_background_token
        return self._stem(pixels) + self.pos_embed[:, self.config.grid**2 :] + role

    def sequence(self, search: Tensor, templates: Tensor) -> Tensor:
        """Join `(B, L, D)` search tokens and `(B, templates, l, D)` template tokens."""
        ends = (len(search), 1, -1)
        return torch.cat(
            [self.cls_token.expand(ends), search, templates.flatten(1, 2), self.text_token.expand(ends)], 1
        )

    def _stem(self, pixels: Tensor) -> Tensor:
        pixels = self.patch_embed["proj"](pixels)
        for block in self.stem_blocks:
            pixels = block(pixels)
        return pixels.flatten(1, 2)
