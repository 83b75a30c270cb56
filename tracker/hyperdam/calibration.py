"""The constant offset between tight mask boxes and the way a dataset's annotators drew theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hotc_modal import boxes
from hotc_modal.errors import DataError
from hotc_modal.files import StrPath, read_versioned, write_versioned
from hotc_modal.metrics import Scores, score_video
from hotc_modal.names import title_family
from loaders.folds import folds, training_split
from loaders.video import Video
from tracker.scoring.bootstrap import Difference, paired_bootstrap
from tracker.track import Track

_FORMAT, _VERSION = "hotc-modal calibration", 1
_FOLDS = 5
_ON_TARGET = 0.5  # Below this IoU the tracker is lost or the target hidden, which says nothing about drawing.
_MAX_OFFSET = 1000


@dataclass(frozen=True)
class Calibration:
    """`offsets` move the left, top, right and bottom sides outward, in pixels. They count only if `is_helpful`."""

    offsets: tuple[float, ...]
    gain: Difference  # In AUC, each video scored with offsets fitted on other title families.
    videos: int
    simulated: bool

    @property
    def is_helpful(self) -> bool:
        """Whether the held-out gain is clear of zero."""
        return self.gain.low > 0

    def save(self, path: StrPath) -> None:
        """Write the file that `--calibration` reads."""
        write_versioned(Path(path), _FORMAT, _VERSION, {"apply": self.is_helpful, **asdict(self)})


def read_offsets(path: StrPath) -> tuple[float, ...]:
    """Give a calibration file's offsets, or none if they did not help."""
    match read_versioned(Path(path).expanduser(), _FORMAT, _VERSION):
        case {"apply": bool(apply), "offsets": [_, _, _, _] as offsets} if all(
            type(offset) in (int, float) and abs(offset) <= _MAX_OFFSET for offset in offsets
        ):
            return tuple(map(float, offsets)) if apply else ()
    raise DataError(f"{path}: needs 'apply' as true or false and four 'offsets' in pixels; run `calibrate` again")


def calibrate(data: Sequence[Video], tracks: Mapping[str, Track] | None = None) -> Calibration:
    """Fit on videos with official boxes, from the modal boxes of `tracks`, or else of the videos' own masks."""
    data = training_split(data)
    parts = folds(data, min(_FOLDS, max(2, len({title_family(video.title) for video in data}))))
    pairs = {video.name: _boxes(video, tracks) for video in data}
    before, after = {}, {}
    for part in parts:
        offsets = _fit([pairs[video.name] for video in part.training])
        for video in part.validation:
            modal, official = pairs[video.name]
            before[video.name] = score_video(modal, official, name=video.name)
            moved = boxes.clip(boxes.expand(modal, offsets), video.width, video.height)
            after[video.name] = score_video(moved, official, name=video.name)
    gain = paired_bootstrap(Scores(after), Scores(before))
    return Calibration(_fit(list(pairs.values())), gain, len(pairs), any(video.simulated for video in data))


def _boxes(video: Video, tracks: Mapping[str, Track] | None) -> tuple[np.ndarray, np.ndarray]:
    if (official := video.amodal_boxes) is None:
        raise DataError(f"{video.name}: has no official boxes to calibrate against; choose the training split")
    if tracks is not None and video.name not in tracks:
        raise DataError(f"{video.name}: is not in the run; track it, or name the tracked videos with --videos")
    if (modal := video.modal_boxes if tracks is None else tracks[video.name].modal_boxes) is None:
        raise DataError(f"{video.name}: has no masks; give --annotations, or a run folder of this split with --run")
    return modal, official[: len(modal)]


def _fit(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[float, ...]:
    """Give each side's median over frames, which partial occlusion barely moves, and then over videos."""
    medians = []
    for modal, official in pairs:
        if (is_on_target := boxes.iou(modal, official) >= _ON_TARGET).any():
            signed = boxes.side_offsets(modal, official) - boxes.side_offsets(official, modal)
            medians.append(np.median(signed[is_on_target], axis=0))
    return tuple(np.median(medians or [np.zeros(4)], axis=0).tolist())
