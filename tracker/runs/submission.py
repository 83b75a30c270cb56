"""Kaggle's `submission.csv`: which videos it must hold, and its rows."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hotc_modal import boxes
from hotc_modal.box_tables import read_table, write_table
from hotc_modal.errors import DataError
from loaders.dataset import Dataset
from loaders.opening import find_beside, open_dataset
from loaders.video import Video
from tracker.scoring.matching import listed

_SAMPLE_FILES = "[Ss]ample_[Ss]ubmis*.csv"  # The organisers spell it sample_submisson.csv.
_SENSOR_FOLDER = re.compile(r"HSI[-_](VIS|NIR|RedNIR)([-_]FalseColou?r)?(_\d+)?", re.IGNORECASE)


def whole_split(chosen: Dataset) -> Dataset:
    """Give every video of the split that `chosen` comes from. `DataError` says why there can be no submission."""
    if chosen.root is None or not all(video.sensor for video in chosen):
        raise DataError("plain clips have no official IDs")
    if len(splits := {video.split for video in chosen}) > 1:
        raise DataError(f"the videos are from {' and '.join(sorted(map(str, splits)))}; choose one --split")
    (split,) = splits
    everything = [video for video in open_dataset(chosen.root, split) if video.split == split and video.sensor]
    if not everything:
        raise DataError("plain clips have no official IDs")
    return Dataset({video.name: video for video in (*everything, *chosen)}.values(), chosen.root)


def write_submission(path: Path, videos: Dataset, results: Mapping[str, np.ndarray]) -> str:
    """Write the `(N, 4)` boxes of a whole split, and say how they were checked. `DataError` says why not."""
    if missing := [name for name in videos.names if name not in results]:
        raise DataError(f"{len(missing)} of the split's {len(videos)} videos are not tracked whole: {listed(missing)}")
    ids, checked = _official_order(videos)
    whole = {video.name: boxes.snap(results[video.name], video.width, video.height) for video in videos}
    write_table(path, ((name, number, whole[name][number - 1]) for name, number in ids))
    return f"{len(ids)} rows, {checked}"


def _official_order(videos: Dataset) -> tuple[list[tuple[str, int]], str]:
    assert videos.root is not None
    ours = [(name, number + 1) for name in sorted(videos.names) for number in range(len(videos[name]))]
    unchecked = "there is no sample file to check them against"
    if sample := find_beside(videos.root, _SAMPLE_FILES):
        theirs = read_table(sample).ids()
        if any(name in videos for name, _ in theirs):
            _check_same(theirs, ours, sample)
            return theirs, f"checked against {sample}"
        unchecked = f"not checked, because {sample} lists other videos"
    if _is_below_split(videos.root, videos[0]):
        raise DataError(f"{videos.root} is only part of a split; give the split's folder")
    return ours, f"sorted by name; {unchecked}"


def _check_same(theirs: list[tuple[str, int]], ours: list[tuple[str, int]], sample: Path) -> None:
    if sorted(theirs) == ours:
        return
    wanted, held = (Counter(name for name, _ in ids) for ids in (theirs, ours))
    if absent := [name for name in wanted if name not in held]:
        raise DataError(f"{sample} lists videos that the source lacks: {listed(absent)}")
    for name, frames in held.items():
        if wanted[name] != frames:
            raise DataError(f"{sample} has {wanted[name]} rows for {name}, which has {frames} frames")
    raise DataError(f"{sample} does not number each video's rows from 1; download it again")


def _is_below_split(root: Path, video: Video) -> bool:
    """Tell whether `root` is one sensor's folder or one video's, so that other videos may lie beside it."""
    folders = (root, *root.parents[:2])
    return any(_SENSOR_FOLDER.fullmatch(folder.name) or video.title in (folder.name, folder.stem) for folder in folders)
