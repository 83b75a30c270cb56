"""What a project knows about a frame."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import numpy as np

from hotc_modal.masks import Rle
from loaders.release.annotations import MODEL_LABELLED


def now() -> str:
    """Give the time as a project stores it: ISO 8601, in UTC."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def joined(*terms: str | None) -> str | None:
    """Give licences, or credits, as one text that has each of them once."""
    parts = (part for text in terms if text for part in text.split("; "))
    return "; ".join(dict.fromkeys(parts)) or None


class Status(StrEnum):
    """How far a frame's mask has come. Nothing automatic ever replaces an accepted or edited one."""

    PROPOSED = "proposed"
    ACCEPTED = "accepted"
    EDITED = "edited"


@dataclass(frozen=True, eq=False)
class Drawing:
    """A mask, with what was measured on the frame when it was made."""

    rle: Rle
    measures: np.ndarray  # One record of `MEASURES`.
    model: str | None = None
    score: float | None = None
    checksum: str | None = None
    origin: str = MODEL_LABELLED  # Its status in a release while nobody has reviewed it.
    extras: dict[str, Any] = field(default_factory=dict)  # The frame's `amodal_box` and `official_id`, where known.


@dataclass(frozen=True, eq=False)
class Entry:
    """One state of one frame. `reviewer` and `time` say who vouched for it, and when."""

    frame: int
    drawing: Drawing
    status: Status = Status.PROPOSED
    reviewer: str | None = None
    time: str | None = None

    @property
    def reviewed(self) -> bool:
        """Whether a person has accepted or edited it."""
        return self.status is not Status.PROPOSED
