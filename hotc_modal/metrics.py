"""One-pass success and precision, as the HOTC benchmark defines them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal import boxes
from hotc_modal.errors import DataError, HotcError

IOU_THRESHOLDS = np.arange(1, 51) / 50
DISTANCE_THRESHOLDS = np.arange(0, 51)
# Some of these lie one rounding step above the exact value, which fails an IoU that equals it.
_TOOLKIT_IOU_THRESHOLDS = np.arange(0.02, 1.02, 0.02)


class Protocol(StrEnum):
    """`default` reproduces the published tables; `toolkit` follows the organisers' Python script."""

    DEFAULT = "default"
    TOOLKIT = "toolkit"

    @classmethod
    def _missing_(cls, value: object) -> "Protocol":
        raise HotcError(f"unknown protocol {value!r}; use one of {', '.join(cls)}")


@dataclass(frozen=True)
class VideoScores:
    """One video's curves: the share of scored frames that passes each threshold."""

    success: np.ndarray  # (50,), at IOU_THRESHOLDS
    precision: np.ndarray  # (51,), at DISTANCE_THRESHOLDS
    frames: int  # scored
    absent: int  # frames whose truth has no target
    sensor: str | None = None
    attributes: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def auc(self) -> float:
        """Area under the success curve."""
        return float(self.success.mean())

    @property
    def dp20(self) -> float:
        """Share of frames whose centre is less than 20 pixels off."""
        return float(self.precision[20])


def score_video(
    predicted: ArrayLike,
    truth: ArrayLike,
    protocol: Protocol = Protocol.DEFAULT,
    *,
    name: str = "video",
    sensor: str | None = None,
    attributes: Iterable[str] = (),
) -> VideoScores:
    """Score `(N, 4)` boxes against `(N, 4)` truth, both as written in their files."""
    predicted, truth = boxes.as_boxes(predicted), boxes.as_boxes(truth)
    if predicted.shape != truth.shape:
        raise DataError(f"{name}: {len(predicted)} boxes for {len(truth)} frames of truth; give one box for each frame")
    present = boxes.present(truth)
    if not present.any():
        raise DataError(f"{name}: the truth holds no box, so there is nothing to score; leave this video out")
    overlap = boxes.iou(predicted, truth)
    distance = np.linalg.norm(boxes.centre(predicted) - boxes.centre(truth), axis=-1)
    if Protocol(protocol) is Protocol.TOOLKIT:
        overlap, thresholds = np.where((truth > 0).all(-1), overlap, -1.0), _TOOLKIT_IOU_THRESHOLDS
    else:
        distance[~boxes.present(predicted)] = np.inf  # Or -1,-1,-1,-1 would find a target in the top left corner.
        overlap, distance, thresholds = overlap[present], distance[present], IOU_THRESHOLDS
    return VideoScores(
        success=(overlap[:, None] >= thresholds).mean(0),
        precision=(distance[:, None] < DISTANCE_THRESHOLDS).mean(0),
        frames=len(overlap),
        absent=int((~present).sum()),
        sensor=sensor,
        attributes=tuple(attributes),
    )


@dataclass(frozen=True, repr=False)
class Scores:
    """A tracker's scores. Plain figures are means over videos; `pooled` ones weigh every frame alike."""

    per_video: Mapping[str, VideoScores]
    protocol: Protocol = Protocol.DEFAULT
    unmatched: tuple[str, ...] = ()  # results that belong to no video of the truth

    @property
    def simulated(self) -> bool:
        """Whether any of the truth came from the simulator."""
        return any(video.simulated for video in self.per_video.values())

    @property
    def success_curve(self) -> np.ndarray:
        """`(50,)` mean success at IoU thresholds 0.02, 0.04 ... 1."""
        return np.mean([video.success for video in self.per_video.values()], axis=0)

    @property
    def precision_curve(self) -> np.ndarray:
        """`(51,)` mean precision at centre distances 0, 1 ... 50 pixels."""
        return np.mean([video.precision for video in self.per_video.values()], axis=0)

    @property
    def auc(self) -> float:
        """Area under the mean success curve."""
        return float(self.success_curve.mean())

    @property
    def dp20(self) -> float:
        """Mean precision at 20 pixels."""
        return float(self.precision_curve[20])

    @property
    def auc_pooled(self) -> float:
        """AUC over all frames together."""
        return self._pooled(lambda video: video.auc)

    @property
    def dp20_pooled(self) -> float:
        """Precision at 20 pixels over all frames together."""
        return self._pooled(lambda video: video.dp20)

    @property
    def per_sensor(self) -> dict[str, "Scores"]:
        """Scores over each sensor's videos."""
        return self._grouped(lambda video: [video.sensor] if video.sensor else [])

    @property
    def per_attribute(self) -> dict[str, "Scores"]:
        """Scores over the videos that have each attribute, such as OCC."""
        return self._grouped(lambda video: video.attributes)

    def summary(self) -> dict[str, Any]:
        """Give the four figures and the counts behind them."""
        return {
            "auc": self.auc,
            "dp20": self.dp20,
            "auc_pooled": self.auc_pooled,
            "dp20_pooled": self.dp20_pooled,
            "videos": len(self.per_video),
            "frames": sum(video.frames for video in self.per_video.values()),
            "absent_frames": sum(video.absent for video in self.per_video.values()),
        }

    def __repr__(self) -> str:
        note = ", simulated=True" if self.simulated else ""
        return f"Scores(auc={self.auc:.4f}, dp20={self.dp20:.4f}, videos={len(self.per_video)}{note})"

    def _pooled(self, figure: Callable[[VideoScores], float]) -> float:
        videos = self.per_video.values()
        return float(np.average([figure(video) for video in videos], weights=[video.frames for video in videos]))

    def _grouped(self, keys: Callable[[VideoScores], Iterable[str]]) -> dict[str, "Scores"]:
        groups: dict[str, dict[str, VideoScores]] = {}
        for name, video in self.per_video.items():
            for key in keys(video):
                groups.setdefault(str(key), {})[name] = video
        return {key: Scores(groups[key], self.protocol) for key in sorted(groups)}
