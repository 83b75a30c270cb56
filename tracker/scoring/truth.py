"""The videos that results are scored on, with their true boxes and attributes."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from hotc_modal.box_tables import BoxTable, is_table, read_table, without_repeats
from hotc_modal.errors import DataError
from hotc_modal.files import StrPath, decode_text
from hotc_modal.names import split_name, video_name
from loaders.dataset import Dataset
from loaders.opening import NoVideosError, open_dataset
from loaders.video import Video
from tracker.scoring.matching import fold, listed, match_names
from tracker.scoring.sources import BOX_SUFFIXES, Boxes, Entry, folder_entries, open_source

TruthLike = Dataset | Video | Iterable[Video] | Boxes
Attributes = StrPath | Mapping[str, Iterable[str]]

_TRUTH_ENDING = re.compile(r"[-_. ](gt|groundtruth(_rect)?)$", re.IGNORECASE)


@dataclass(frozen=True)
class TrueVideo:
    """`boxes(result)` gives the `(N, 4)` truth as written, or None for a video that has none.

    It takes the result because the training table can hold several blocks of rows under one name.
    """

    name: str
    boxes: Callable[[np.ndarray | None], np.ndarray | None]
    attributes: tuple[str, ...] = ()
    simulated: bool = False


@dataclass(frozen=True)
class Truth:
    """All the videos of a source, of which the `chosen` are scored. The others still claim their own results."""

    origin: str
    names: list[str]
    chosen: list[TrueVideo]
    lone: bool = False


def open_truth(
    truth: TruthLike,
    split: str | None = None,
    videos: str | Iterable[str] | None = None,
    attributes: Attributes | None = None,
) -> Truth:
    """Open the truth once, for any number of trackers. The arguments are those of `evaluate`."""
    origin = str(truth) if isinstance(truth, str | os.PathLike) else "the truth"
    found, lone = _find(truth, split, origin)
    if not found:
        raise DataError(f"{origin}: holds no video; check how it was selected")

    names = list(dict.fromkeys(video.name for video in found))
    if attributes is not None:
        given = _read_attributes(attributes, names)
        found = [replace(video, attributes=given.get(video.name, video.attributes)) for video in found]
    if videos is not None:
        wanted = _choose(names, [videos] if isinstance(videos, str) else list(videos), origin)
        found = [video for video in found if video.name in wanted]
    if repeated := [name for name, count in Counter(video.name for video in found).items() if count > 1]:
        raise DataError(f"{origin}: holds {listed(repeated)} twice; choose one --split, or remove the second copy")
    return Truth(origin, names, found, lone)


def _find(truth: Any, split: str | None, origin: str) -> tuple[list[TrueVideo], bool]:
    """Give the videos in any form of truth, and whether that is a lone file or array."""
    if isinstance(truth, str | os.PathLike):
        path = Path(truth).expanduser()
        truth = _open_videos(path, split) or path
    elif isinstance(truth, Video):
        truth = [truth]
    elif isinstance(truth, Iterable) and not isinstance(truth, Mapping):
        truth = list(truth)

    if isinstance(truth, list) and all(isinstance(video, Video) for video in truth):
        return [_from_video(video) for video in Dataset(truth).select(split=split)], False
    if split is not None:
        raise DataError(f"{origin}: box files have no splits; leave out --split, or choose with --videos")
    if isinstance(truth, Path) and truth.is_file() and is_table(truth):
        return _from_table(read_table(truth)), False
    source = open_source(truth, origin)
    return [_from_entry(entry, isinstance(truth, Path)) for entry in source.entries], source.lone


def _open_videos(path: Path, split: str | None) -> list[Video]:
    """Give the videos at `path`, or none where it holds boxes alone."""
    if path.suffix.lower() in BOX_SUFFIXES and not path.is_dir():
        return []
    try:
        videos = list(open_dataset(path, split))
    except NoVideosError:
        return []
    # Plots or an overlay video beside box files pass for a clip, but for one without truth.
    may_be_boxes = path.is_dir() and not any(video.sensor for video in videos) and folder_entries(path)
    return [] if may_be_boxes and all(video.written_boxes is None for video in videos) else videos


def _from_video(video: Video) -> TrueVideo:
    return TrueVideo(video.name, lambda _: video.written_boxes, tuple(video.attributes), video.simulated)


def _from_entry(entry: Entry, is_file: bool) -> TrueVideo:
    read = cache(entry.read)
    name = video_name(*split_name(_TRUTH_ENDING.sub("", entry.label))) if is_file else entry.label
    return TrueVideo(name, lambda _: read())


def _from_table(table: BoxTable) -> list[TrueVideo]:
    counts_frames = all(table.numbers[rows].min() == 1 for rows in table.rows.values())

    def boxes(name: str, result: np.ndarray | None) -> np.ndarray:
        blocks = table.blocks(name)
        if counts_frames:
            return table.submitted(name)
        if result is None:
            return blocks[0]
        blocks = [without_repeats(block, len(result)) for block in blocks]
        if all(np.array_equal(block, blocks[0], equal_nan=True) for block in blocks):
            return blocks[0]
        is_whole = any(len(block) == len(result) for block in blocks)  # Or else the run was cut short.
        try:
            return table.matching_block(name, len(result) if is_whole else None, result[0])
        except DataError:
            raise DataError(
                f"{table.path}: the result's length and first box do not pick one of the {len(blocks)} blocks of rows "
                f"for {name}; start the result with the initial box, or give the dataset's folder as the truth"
            ) from None

    return [TrueVideo(name, partial(boxes, name)) for name in table.rows]


def _choose(names: Sequence[str], wanted: Sequence[str], origin: str) -> set[str]:
    wanted = list(dict.fromkeys(wanted))
    found = match_names(names, wanted, origin)
    if unknown := [name for position, name in enumerate(wanted) if position not in found.values()]:
        raise DataError(f"{origin}: has no video {listed(unknown)}; choose among {listed(names)}")
    if not found:
        raise DataError(f"{origin}: no video was chosen; name at least one of {listed(names)}")
    return set(found)


def _read_attributes(given: Attributes, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Give each video's attributes from lists of videos by attribute, or of attributes by video."""
    origin, table = "attributes", given
    if isinstance(given, str | os.PathLike):
        origin = str(given)
        try:
            table = json.loads(decode_text(Path(given).expanduser().read_bytes(), given))
        except json.JSONDecodeError as error:
            raise DataError(f'{origin}: not valid JSON ({error}); write {{"OCC": ["ball", ...], ...}}') from None
    if not isinstance(table, Mapping) or not all(isinstance(value, list | tuple | set) for value in table.values()):
        raise DataError(f'{origin}: not lists of videos by attribute; write {{"OCC": ["ball", ...], ...}}')
    pairs = [(str(key), str(value)) for key, values in table.items() for value in values]
    for tagged in (pairs, [(value, key) for key, value in pairs]):
        tags = defaultdict(set)
        for tag, label in tagged:
            tags[fold(label)].add(tag)
        # A bare title describes that scene under every sensor.
        found = {name: tags[fold(name)] | tags[fold(split_name(name)[1])] for name in names}
        if any(found.values()):
            return {name: tuple(sorted(own)) for name, own in found.items() if own}
    raise DataError(f"{origin}: names none of the videos {listed(names)}; check that it belongs to this truth")
