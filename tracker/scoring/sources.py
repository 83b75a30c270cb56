"""Boxes by video, from every form in which people hold them: folders, files, CSVs, mappings and tracks."""

import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal.box_files import read_boxes
from hotc_modal.box_tables import is_table, read_table
from hotc_modal.errors import DataError
from hotc_modal.files import StrPath

BOX_SUFFIXES = (".txt", ".csv", ".tsv")
_NOT_BOXES = re.compile(r"[.~].*|readme.*|licen[cs]e|notes|description|list|log|.*_time|.*submiss\w*", re.IGNORECASE)
_SENSOR_FOLDER = re.compile(r"(?:hsi-)?(vis|nir|rednir)(?:-falsecolor)?", re.IGNORECASE)
_TRUTH_STEMS = ("groundtruth_rect", "groundtruth")


@typing.runtime_checkable
class TrackLike(typing.Protocol):
    """What scoring needs of a `Track`, whose module it need not load."""

    @property
    def name(self) -> str: ...
    @property
    def boxes(self) -> np.ndarray: ...


Boxes = StrPath | TrackLike | Iterable[TrackLike] | Mapping[str, TrackLike | ArrayLike] | ArrayLike


@dataclass(frozen=True, eq=False)
class Entry:
    """One video's boxes. They are read on demand, so that a stray file beside them does no harm."""

    label: str  # the video's name as its owner spelled it
    origin: str  # where the boxes are, for messages
    read: Callable[[], np.ndarray]  # (N, 4), as written


@dataclass(frozen=True)
class Source:
    """Everything found in one place."""

    origin: str
    entries: list[Entry]
    lone: bool = False  # A single file or array, whose name need not be that of its video.


def open_source(given: Boxes, role: str) -> Source:
    """List the boxes in `given`. `role` stands for the path in messages about boxes held in memory."""
    if isinstance(given, str | os.PathLike):
        return _open_path(Path(given).expanduser())
    if isinstance(given, TrackLike):
        return Source(role, [_held(given.name, given, role)], lone=not given.name)
    if isinstance(given, Mapping):
        return Source(role, [_held(str(name), value, role) for name, value in given.items()])
    if not isinstance(given, Iterable):
        raise DataError(f"{role}: cannot score a {type(given).__name__}; give a path, tracks or boxes by video name")
    items = list(given)
    tracks = [item for item in items if isinstance(item, TrackLike)]
    if len(tracks) == len(items):
        return Source(role, [_held(track.name, track, role) for track in tracks])
    return Source(role, [_held("video", items, role)], lone=True)


def folder_entries(folder: Path) -> list[Entry]:
    """Find `<name>.txt`, `<sensor>/<title>.txt`, `<name>/<name>_001.txt` and `<name>/groundtruth_rect.txt`."""
    entries = []
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            entries += [_stored(path.stem, path)] if _may_hold_boxes(path) else []
        elif sensor := _SENSOR_FOLDER.fullmatch(path.name):
            entries += [replace(it, label=_with_sensor(sensor[1], it.label)) for it in folder_entries(path)]
        elif not path.name.startswith("."):
            stems = (path.name, f"{path.name}_001", *_TRUTH_STEMS)
            entries += [_stored(path.name, file) for stem in stems if (file := path / f"{stem}.txt").is_file()]
    return entries


def _open_path(path: Path) -> Source:
    if not path.exists():
        raise DataError(f"{path}: no such file or folder; check the path")
    if path.is_dir():
        if entries := folder_entries(path):
            return Source(str(path), entries)
        if (path / "submission.csv").is_file():
            return _open_path(path / "submission.csv")
        raise DataError(f"{path}: holds no box files; give a folder of <video>.txt files, or a CSV")
    if not is_table(path):
        return Source(str(path), [_stored(path.stem, path)], lone=True)
    table = read_table(path)
    return Source(str(path), [Entry(name, f"{path}, {name}", partial(table.submitted, name)) for name in table.rows])


def _may_hold_boxes(path: Path) -> bool:
    return path.suffix.lower() in BOX_SUFFIXES and not _NOT_BOXES.fullmatch(path.stem)


def _with_sensor(sensor: str, label: str) -> str:
    return f"{sensor.lower()}-{label.removeprefix(f'{sensor.lower()}-')}"


def _stored(label: str, path: Path) -> Entry:
    return Entry(label, str(path), partial(read_boxes, path))


def _held(label: str, value: object, role: str) -> Entry:
    origin = f"{role} for {label}"
    if hasattr(value, "boxes"):  # The toolkit protocol reads rows as written, so spell them as the track's file does.
        return Entry(label, origin, lambda: np.nan_to_num(_as_rows(value.boxes, origin), nan=-1))
    return Entry(label, origin, partial(_as_rows, value, origin))


def _as_rows(value: object, origin: str) -> np.ndarray:
    try:
        rows = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError(f"{origin}: not an array of numbers; give (N, 4) boxes, with NaN for an absent one") from None
    if rows.ndim != 2 or rows.shape[1] != 4:
        raise DataError(f"{origin}: boxes have shape (N, 4), not {rows.shape}; give x,y,width,height for each frame")
    return rows
