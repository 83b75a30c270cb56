"""Spectral State Integration: the Hyperspectral Mamba module (HSM) and the two attentions around the base's blocks."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.hymamba.config import Config
from tracker.hymamba.encoder import attend
from tracker.hymamba.scan import selective_scan

State = tuple[Tensor, ...]  # one (B, N, features) tensor for each of the config's scans

KERNEL = 4
FIRST_STEPS = (1e-3, 1e-1)


def scan_features(config: Config, direction: str) -> int:
    """The spectral scan steps along channels, so its features are the tokens."""
    return config.grid**2 if direction == "spectral" else 2 * config.width


class ScanPath(nn.Module):
    """Eq. 6: a causal depthwise convolution, SiLU, and a selective scan in one direction."""

    def __init__(self, config: Config, direction: str) -> None:
        super().__init__()
        features, size = scan_features(config, direction), config.state_size
        self.direction, self.parts = direction, [math.ceil(features / 32), size, size]
        self.convolution = nn.Conv2d(features, features, (KERNEL, 1), groups=features)
        self.select = nn.Linear(features, sum(self.parts), bias=False)
        self.step = nn.Linear(self.parts[0], features, bias=False)
        first_steps = torch.empty(features).uniform_(*map(math.log, FIRST_STEPS)).exp()
        self.step_bias = nn.Parameter(first_steps.expm1().log())
        # Flat, because the training loop applies weight decay to matrices.
        self.log_decay = nn.Parameter(torch.arange(1.0, size + 1).log().repeat_interleave(features))
        self.skip = nn.Parameter(torch.ones(features))

    def forward(self, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        padded = functional.pad(self._turn(tokens), (0, 0, KERNEL - 1, 0))
        # As a channels-last image one pixel wide, the sequence is convolved without a transposing copy.
        image = padded[:, :, None].permute(0, 3, 1, 2)
        # Reshaping gives the kernel's gradient the usual strides, without which distributed training warns.
        kernel = self.convolution.weight.flatten().view_as(self.convolution.weight)
        value = functional.silu(functional.conv2d(image, kernel, self.convolution.bias, groups=len(kernel))[..., 0].mT)
        step, write, read = self.select(value).split(self.parts, -1)
        step = functional.softplus(self.step(step) + self.step_bias)
        decay = -self.log_decay.exp().view(state.shape[1:])
        output, state = selective_scan(value, step, decay, write, read, state)
        return self._turn(output.addcmul(value, self.skip)), state

    def _turn(self, tokens: Tensor) -> Tensor:
        """Put the scanned axis second and in scanning order. Doing it twice undoes it."""
        if self.direction == "spectral":
            return tokens.mT.contiguous()
        return tokens.flip(1) if self.direction == "backward" else tokens


class HyperspectralMamba(nn.Module):
    """Eq. 3 and 6 to 8, on the `(B, L, D)` search tokens of the joint and the spectral feature."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.gates = config.width, config.gates
        self.joint_norm, self.spectral_norm = nn.RMSNorm(width, eps=1e-6), nn.RMSNorm(width, eps=1e-6)
        self.joint_in = nn.Linear(width, 2 * width) if "joint" in config.gates else None
        self.spectral_in = nn.Linear(width, 2 * width)
        self.paths = nn.ModuleList(ScanPath(config, direction) for direction in config.scans)
        self.out = nn.Linear(2 * width, width)

    def forward(self, joint: Tensor, spectral: Tensor, state: State) -> tuple[Tensor, State]:
        joint, spectral = self.joint_norm(joint), self.spectral_in(self.spectral_norm(spectral.float()))
        scanned, states = zip(
            *(path(spectral, part) for path, part in zip(self.paths, state, strict=True)), strict=True
        )
        gates = [functional.silu(spectral)] if "spectral" in self.gates else []
        if self.joint_in is not None:
            gates.append(functional.silu(self.joint_in(joint)))
        # Eq. 8's six products are one product of two sums.
        return joint + self.out(sum(gates[1:], gates[0]) * sum(scanned[1:], scanned[0])), states


class CrossAttention(nn.Module):
    """Multi-head attention from one sequence to another, each normalised first."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        key, value = self.key_value(context).chunk(2, -1)
        return self.out(attend(self.query(tokens), key, value, self.heads))


class SpectralAugment(nn.Module):
    """Eq. 5: the spectral feature attends to the joint feature that left the base's blocks."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.width
        self.attention = CrossAttention(config)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, spectral: Tensor, joint: Tensor) -> Tensor:
        spectral = spectral + self.attention(spectral, joint)
        return spectral + self.mlp(spectral)


class SsiLayer(nn.Module):
    """Eq. 2. Its way into the joint feature starts at zero, so an untrained layer leaves the base unchanged."""

    def __init__(self, config: Config, searched: slice, is_last: bool) -> None:
        super().__init__()
        self.searched = searched
        self.mamba = HyperspectralMamba(config)
        self.joint_augment = CrossAttention(config) if config.joint_augment else nn.Linear(config.width, config.width)
        entry = self.joint_augment.out if isinstance(self.joint_augment, CrossAttention) else self.joint_augment
        nn.init.zeros_(entry.weight)
        nn.init.zeros_(entry.bias)
        self.spectral_augment = SpectralAugment(config) if config.spectral_augment and not is_last else None

    def forward(
        self, joint: Tensor, spectral: Tensor, state: State, blocks: list[nn.Module]
    ) -> tuple[Tensor, Tensor, State]:
        spectral, state = self.mamba(joint[:, self.searched], spectral, state)
        if isinstance(self.joint_augment, CrossAttention):
            joint = joint + self.joint_augment(joint, spectral)  # Eq. 4
        else:
            around = (0, 0, self.searched.start, joint.shape[1] - self.searched.stop)
            joint = joint + functional.pad(self.joint_augment(spectral), around)
        for block in blocks:
            joint = block(joint)
        if self.spectral_augment is not None:
            spectral = self.spectral_augment(spectral, joint)
        return joint, spectral, state
