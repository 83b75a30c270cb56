"""A three-channel view for videos that come as mosaics only."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stretch:
    """Maps cubes to pictures. One stretch serves a whole video, so that its brightness does not flicker."""

    low: np.ndarray  # (3,)
    high: np.ndarray  # (3,)

    @classmethod
    def fit(cls, cube: np.ndarray) -> "Stretch":
        """Span the 1st to the 99.5th percentile, which hot pixels do not reach."""
        low, high = np.percentile(_three_channels(cube), [1, 99.5], axis=(0, 1)).astype(np.float32)
        return cls(low, np.maximum(high, low + 1))

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        """Give `(H, W, 3)` uint8 from `(H, W, B)`."""
        scaled = (_three_channels(cube) - self.low) * (255 / (self.high - self.low))
        return np.rint(scaled.clip(0, 255)).astype(np.uint8)


def _three_channels(cube: np.ndarray) -> np.ndarray:
    """Average the last, middle and first third of the bands, which is less noisy than picking three."""
    thirds = np.array_split(np.arange(cube.shape[-1]), 3)[::-1]
    return np.stack([cube[..., third[0] : third[-1] + 1].mean(-1, dtype=np.float32) for third in thirds], -1)
