"""A video at a glance: each frame's status and doubt, and the frames to look at first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from annotator.doubt import Cue, Evidence, rank
from annotator.ledger import Ledger
from annotator.measures import MEASURES, spectrum_of
from annotator.records import Status

QUEUE_FROM = 0.3  # Raising it shortens the queue and lets more wrong masks by.
QUEUE_LENGTH = 100
ONSET = 0.8  # of a stretch's highest doubt
NO_MASK = "-"


@dataclass(frozen=True, eq=False)
class Overview:
    """A video of `N` frames at one revision."""

    revision: int
    statuses: str  # The first letter of each frame's status, or NO_MASK.
    doubts: np.ndarray  # (N,)
    cues: np.ndarray  # (N,) positions in `Cue`
    target: list[float]  # The target's spectrum, or nothing.

    @classmethod
    def of(cls, ledger: Ledger) -> "Overview":
        """Rank one video."""
        rows, length = ledger.outline(), ledger.video["frames"]
        evidence = Evidence(
            np.array([row["frame"] for row in rows], int),
            np.frombuffer(b"".join(row["measures"] for row in rows), MEASURES),
            np.array([row["score"] for row in rows], float),
            np.array([row["status"] != Status.PROPOSED for row in rows], bool),
        )
        statuses, doubts, cues = np.full(length, NO_MASK), np.zeros(length), np.zeros(length, int)
        statuses[evidence.frames] = [row["status"][0] for row in rows]
        doubts[evidence.frames], cues[evidence.frames] = rank(evidence)
        trusted = evidence.trusted
        target = spectrum_of(evidence.measures[trusted[0]]).tolist() if len(trusted) else []
        return cls(ledger.revision, "".join(statuses), doubts, cues, target)

    def counts(self) -> dict[str, int]:
        """Count the frames of each status."""
        return {status.value: self.statuses.count(status[0]) for status in Status}

    @cached_property
    def queue(self) -> list[dict[str, Any]]:
        """Give the stretches of doubtful frames, worst first. One correction usually mends a whole stretch."""
        edges = np.flatnonzero(np.diff(self.doubts >= QUEUE_FROM, prepend=False, append=False)).reshape(-1, 2)
        stretches = []
        for first, stop in edges.tolist():
            peak = float(self.doubts[first:stop].max())
            # The correction belongs where things go wrong, which is often well before the very worst frame.
            onset = first + int((self.doubts[first:stop] >= ONSET * peak).argmax())
            doubt, reason = round(peak, 2), list(Cue)[self.cues[onset]]
            stretches.append({"frame": onset, "first": first, "last": stop - 1, "doubt": doubt, "reason": reason})
        return sorted(stretches, key=lambda stretch: -stretch["doubt"])[:QUEUE_LENGTH]
