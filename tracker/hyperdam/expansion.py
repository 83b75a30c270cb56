"""What the pipeline asks of an amodal expander (Eq. 4)."""

from typing import Any, Protocol

import numpy as np

from tracker.sam.requests import Program
from tracker.sam.results import Prediction


class Expansion(Protocol):
    """One video's recent history."""

    def offsets(self, prediction: Prediction) -> Program[np.ndarray]:
        """Give `(4,)` outward offsets in pixels. It sees every frame in order, the first and empty ones too."""


class Expander(Protocol):
    """A trained head."""

    def settings(self) -> dict[str, Any]:
        """Give what results depend on."""

    def follow(self) -> Expansion:
        """Start on a new video."""
