"""How far a difference between two trackers could move on another draw of videos."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hotc_modal.errors import DataError, HotcError
from hotc_modal.metrics import Scores
from tracker.scoring.matching import listed

_DRAWS_AT_ONCE = 100  # All at once, thousands of videos would take a gigabyte.


@dataclass(frozen=True)
class Difference:
    """A mean difference over videos, and the ends of its interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.4f} [{self.low:+.4f}, {self.high:+.4f}]"


def paired_bootstrap(
    scores: Scores,
    baseline: Scores,
    metric: Literal["auc", "dp20"] = "auc",
    *,
    confidence: float = 0.95,
    resamples: int = 10_000,
    seed: int = 0,
) -> Difference:
    """Give `scores` minus `baseline`, with a percentile interval from drawing videos with replacement.

    Both trackers get the same draw, so a video that is hard for both adds no width. Frames are never drawn singly,
    since those of one video are far from independent.
    """
    if metric not in ("auc", "dp20") or not 0 < confidence < 1 or resamples < 1:
        raise HotcError("an interval needs the metric auc or dp20, a confidence between 0 and 1, and some resamples")
    if unpaired := sorted(scores.per_video.keys() ^ baseline.per_video.keys()):
        raise DataError(f"only one tracker was scored on {listed(unpaired)}; score both on the same videos")
    if len(scores.per_video) < 2:
        raise DataError("one video gives no interval; score both trackers on two or more")
    pairs = [(scores.per_video[name], baseline.per_video[name]) for name in sorted(scores.per_video)]
    if scores.protocol != baseline.protocol or any(ours.frames != theirs.frames for ours, theirs in pairs):
        raise DataError("the trackers were scored on different frames; give both the same protocol and max_frames")
    gains = np.array([getattr(ours, metric) - getattr(theirs, metric) for ours, theirs in pairs])
    rng = np.random.default_rng(seed)
    counts = (min(_DRAWS_AT_ONCE, resamples - start) for start in range(0, resamples, _DRAWS_AT_ONCE))
    means = np.concatenate([rng.choice(gains, (count, len(gains))).mean(1) for count in counts])
    low, high = np.quantile(means, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Difference(float(gains.mean()), float(low), float(high))
