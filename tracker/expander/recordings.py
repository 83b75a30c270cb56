"""What frozen SAM made of a video, beside the truth, and the targets that follow from the two."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hotc_modal import boxes

# Amodal boxes are drawn loosely, so a side must fall short by more than both of these to count as hidden.
_LEAST_PIXELS, _LEAST_SHARE = 1.0, 0.03
_ON_TARGET = 0.5  # The share of SAM's box inside the amodal box, under which SAM is following something else.


@dataclass(frozen=True, eq=False)
class Recording:
    """Arrays have one row a frame, and a box that is absent or unknown is NaN."""

    size: tuple[int, int]  # The frame's width and height.
    init_box: np.ndarray
    found: np.ndarray  # (N, 4) boxes of SAM's masks
    geometry: np.ndarray  # (N, 4, FEATURES) float16
    modal: np.ndarray  # (N, 4) boxes of the reviewed masks
    amodal: np.ndarray  # (N, 4)
    features: Path | None = None  # The file of SAM's crops and tokens.

    @property
    def usable(self) -> np.ndarray:
        """`(N,)` bool: frames after the first in which SAM is on the target and both true boxes are known."""
        on_target = boxes.intersection(self.found, self.amodal) > _ON_TARGET * boxes.area(self.found)
        return on_target & boxes.present(self.modal) & (np.arange(len(self.found)) > 0)

    @property
    def targets(self) -> np.ndarray:
        """`(N, 4)` offsets in pixels from SAM's box to the amodal one, on sides that are truly hidden, and else 0."""
        amodal = boxes.clip(self.amodal, *self.size)  # The tracker's boxes stop at the frame's edge.
        least = np.maximum(_LEAST_PIXELS, _LEAST_SHARE * np.tile(amodal[:, 2:], 2))
        is_hidden = boxes.side_offsets(self.modal, amodal) > least
        return np.where(is_hidden & self.usable[:, None], boxes.side_offsets(self.found, amodal), 0.0)

    def outputs(self, offsets: np.ndarray) -> np.ndarray:
        """Give the causal tracker's boxes under `(N, 4)` offsets: the last box stands while the mask is empty."""
        track = boxes.clip(boxes.expand(self.found, offsets), *self.size)
        track[0] = self.init_box
        return track[np.maximum.accumulate(np.arange(len(track)) * boxes.present(track))]
