"""A three-channel view for videos that come as mosaics only."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stretch:
    """Maps cubes to pictures. One stretch serves a whole video, so that its brightness does not flicker."""

    low: np.ndarray  # (3,)
    high: np.ndarray  # (3,)

    @classmethod
    def fit(cls, cube: Callable[[int], np.ndarray], frames: int) -> "Stretch":
        """Span the first frame's 1st to 99.5th percentile, which hot pixels do not reach.

        A video can start black, so blank frames are passed over in growing steps.
        """
        for step in range(frames.bit_length()):
            low, high = np.percentile(_three_channels(cube(2**step - 1)), [1, 99.5], axis=(0, 1)).astype(np.float32)
            if (high - low).max() >= 1:
                break
        return cls(low, np.maximum(high, low + 1))

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        """Give `(H, W, 3)` uint8 from `(H, W, B)`."""
        scaled = (_three_channels(cube) - self.low) * (255 / (self.high - self.low))
        return np.rint(scaled.clip(0, 255)).astype(np.uint8)


def _three_channels(cube: np.ndarray) -> np.ndarray:
    """Average the last, middle and first third of the bands, which is less noisy than picking three."""
    thirds = np.array_split(np.arange(cube.shape[-1]), 3)[::-1]
    return np.stack([cube[..., third[0] : third[-1] + 1].mean(-1, dtype=np.float32) for third in thirds], -1)
