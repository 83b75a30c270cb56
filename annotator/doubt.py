"""How much each proposed mask deserves a second look, and why.

Each cue turns one measurement into a chance, from 0 to 1, that the mask is wrong. The doubt is the chance that any
of them is right, and the reason is the strongest.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from hotc_modal import boxes, spectra


class Cue(StrEnum):
    """A reason for doubt, as the reviewer reads it."""

    SCORE = "low model score"
    AREA = "jump in area"
    POSITION = "jump in position"
    OUTSIDE = "outside the official box"
    SPECTRUM = "spectral mismatch"
    COLOUR = "colour mismatch"
    FRAGMENTS = "stray fragments"
    APPEARS = "mask appears"
    VANISHES = "mask vanishes"
    EMPTY = "mask stays empty"
    SIZE = "far from the target's size"


@dataclass(frozen=True)
class Ramp:
    """Rises from 0 at `calm` to `weight` at `alarming`."""

    calm: float
    alarming: float
    weight: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Give the cue's strength. What could not be measured raises no doubt."""
        return self.weight * np.nan_to_num((values - self.calm) / (self.alarming - self.calm)).clip(0, 1)


RAMPS = {
    Cue.SCORE: Ramp(0.9, 0.3, 0.7),  # predicted IoU
    Cue.AREA: Ramp(0.15, 1.0, 0.5),  # absolute log of the ratio to the frame before
    Cue.POSITION: Ramp(0.12, 0.8, 0.6),  # the centre's move since the last mask, in box diagonals a frame
    Cue.OUTSIDE: Ramp(0.05, 0.5, 0.95),  # share of the area
    Cue.SPECTRUM: Ramp(0.06, 0.3, 0.85),  # angle in radians to the nearest trusted signature
    Cue.COLOUR: Ramp(0.2, 0.6, 0.6),  # 1 - Bhattacharyya coefficient with the nearest trusted histogram
    Cue.FRAGMENTS: Ramp(0.4, 1.5, 0.6),  # the widest gap, over the square root of the area
    Cue.APPEARS: Ramp(0, 1, 0.5),
    Cue.VANISHES: Ramp(0, 1, 0.6),
    Cue.EMPTY: Ramp(0, 1, 0.4),
    Cue.SIZE: Ramp(0.6, 1.8, 0.5),  # absolute log of the ratio to the nearest trusted area
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known about the `M` frames of a video that have a mask, in order."""

    frames: np.ndarray  # (M,) indices
    measures: np.ndarray  # (M,) MEASURES
    scores: np.ndarray  # (M,), NaN without one
    reviewed: np.ndarray  # (M,) bool

    @property
    def trusted(self) -> np.ndarray:
        """Give the positions of the masks that show what the target is like: the first, and every reviewed one."""
        visible = self.measures["area"] > 0
        return np.flatnonzero(visible & (self.reviewed | (visible.cumsum() == 1)))


def readings(evidence: Evidence) -> dict[Cue, np.ndarray]:
    """Give each cue's `(M,)` measurements, in the units of `RAMPS`."""
    measures, positions = evidence.measures, np.arange(len(evidence.frames))
    visible = measures["area"] > 0
    size = np.log(np.where(visible, measures["area"], np.nan))
    before = np.maximum(positions - 1, 0)
    last_seen = np.maximum.accumulate(np.where(visible, positions, 0))[before]
    centres, diagonals = boxes.centre(measures["box"]), np.hypot(*measures["box"][:, 2:].T)
    elapsed = np.maximum(evidence.frames - evidence.frames[last_seen], 1)
    move = np.hypot(*(centres - centres[last_seen]).T) / np.maximum(diagonals, diagonals[last_seen]) / np.sqrt(elapsed)

    # A mask may resemble the trusted one before it, the one after it or the first.
    trusted = evidence.trusted if visible.any() else positions[:1]
    after = np.searchsorted(trusted, positions)
    models = trusted[np.stack([after - 1, after, 0 * after]).clip(0, len(trusted) - 1)]  # (3, M)
    bands = np.isfinite(measures["spectrum"]).any(0)
    signatures = spectra.signature(measures["spectrum"][:, bands]) if bands.any() else np.full((len(size), 1), np.nan)
    colours = np.where(visible[:, None], measures["colours"] / 255, np.nan)
    return {
        Cue.SCORE: np.where(visible, evidence.scores, np.nan),
        Cue.AREA: np.abs(size - size[before]),
        Cue.POSITION: move,
        Cue.OUTSIDE: measures["outside"],
        Cue.SPECTRUM: np.arccos(np.fmax.reduce((signatures[models] * signatures).sum(-1)).clip(-1, 1)),
        Cue.COLOUR: 1 - np.fmax.reduce((colours[models] * colours).sum(-1)),
        Cue.FRAGMENTS: measures["stray"],
        Cue.APPEARS: visible & ~visible[before],
        Cue.VANISHES: ~visible & visible[before],
        Cue.EMPTY: ~visible,
        Cue.SIZE: np.fmin.reduce(np.abs(size - size[models])),
    }


def rank(evidence: Evidence, without: tuple[Cue, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Give each mask's doubt from 0 to 1, and its strongest cue as a position in `Cue`. A reviewed mask has none."""
    if not len(evidence.frames):
        return np.zeros(0), np.zeros(0, int)
    values = readings(evidence)
    strengths = np.stack([RAMPS[cue](values[cue]) * (cue not in without) for cue in Cue]) * ~evidence.reviewed
    return 1 - (1 - strengths).prod(0), strengths.argmax(0)
