"""The files of a run folder, and reading them back as tracks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hotc_modal import boxes
from hotc_modal.box_files import read_boxes, write_boxes
from hotc_modal.errors import DataError, NotFoundError
from hotc_modal.files import StrPath, read_versioned, write_versioned
from hotc_modal.masks import MaskSequence
from tracker.track import Track

VERSION = 1
SETTINGS_FILE = "run.json"
SUMMARY_FILE = "summary.json"
SUBMISSION_FILE = "submission.csv"
CLAIMS_FOLDER = ".claims"
REPLACED_FOLDER = "replaced"
_PARTS = ("records", "masks", "events")
_MAX_NAME_BYTES = 250


def read_document(path: Path, part: str, *keys: str) -> dict[str, Any]:
    """Read one of a run's JSON files, which must hold `keys`."""
    document = read_versioned(path, f"hotc-modal run {part}", VERSION)
    if missing := [key for key in keys if key not in document]:
        raise DataError(f"{path}: has no {missing[0]!r}; restore it or make it again")
    return document


def write_document(path: Path, part: str, content: dict[str, Any]) -> None:
    """Write one of a run's JSON files."""
    write_versioned(path, f"hotc-modal run {part}", VERSION, content)


class Run(Mapping[str, Track]):
    """The finished tracks of a run folder by video name. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names()))

    def __len__(self) -> int:
        return sum(1 for _ in self._names())

    def __bool__(self) -> bool:
        return any(self._names())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _is_file_name(name) and all(path.is_file() for path in self._paths(name)[:2])

    def __getitem__(self, name: str) -> Track:
        if name not in self:
            raise NotFoundError(f"{self.folder}: has no finished track called {name!r}; track that video first")
        record, (_, _, masks, events) = self.record(name), self._paths(name)
        return Track(
            name,
            self.boxes(name),
            boxes.as_boxes([row or [np.nan] * 4 for row in record["modal_boxes"]]),
            MaskSequence(read_document(masks, "masks", "masks")["masks"]) if record["has_masks"] else None,
            np.array(record["scores"], dtype=np.float64),
            read_document(events, "events", "events")["events"],
            record["notes"],
        )

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, {len(self)} tracks)"

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that the tracker says its results depend on."""
        return self.header()["settings"]

    def header(self) -> dict[str, Any]:
        """Give the content of `run.json`."""
        return read_document(self.folder / SETTINGS_FILE, "settings", "options", "files", "settings", "notes")

    def record(self, name: str) -> dict[str, Any]:
        """Give what a track was made from, with its scores, modal boxes and notes."""
        keys = ("source", "input", "has_masks", "notes", "scores", "modal_boxes")
        return read_document(self._paths(name)[1], "record", *keys)

    def boxes(self, name: str) -> np.ndarray:
        """Give a track's `(N, 4)` boxes without reading its masks."""
        path = self._paths(name)[0]
        rows, frames = boxes.mark_absent(read_boxes(path)), len(self.record(name)["scores"])
        if len(rows) != frames:
            raise DataError(f"{path}: {len(rows)} boxes for {frames} frames; delete it, and track the video again")
        return rows

    def _names(self) -> Iterator[str]:
        """Yield lazily, since `track` asks after every video whether there is any."""
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.folder / "records") as entries:
            names = (entry.name.removesuffix(".json") for entry in entries if entry.name.endswith(".json"))
            yield from (name for name in names if name in self)

    def _paths(self, name: str) -> list[Path]:
        """Give the box file, whose presence marks a video as finished, and then the files written before it."""
        return [self.folder / f"{name}.txt", *(self.folder / part / f"{name}.json" for part in _PARTS)]


class RunWriter(Run):
    """A run folder that several processes can add to. Every change is made inside `locked`."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from writing, for the moment that a change takes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            yield

    def check_room(self, name: str) -> None:
        """Refuse a video whose files would leave the folder, or replace a file that is not the run's."""
        if not _is_file_name(name):
            raise DataError(f"{name[:80]!r} cannot be a file name; give the video a shorter title without slashes")
        if name in self:
            self.record(name)  # A newer release may have written it.
        elif (path := self._paths(name)[0]).exists():
            raise DataError(f"{path}: was not written by this run; move it, or choose another --out")

    def is_whole(self, name: str) -> bool:
        """Tell whether a finished track still has all its files, and a box for each frame."""
        _, _, masks, events = self._paths(name)
        if events.is_file() and (masks.is_file() or not self.record(name)["has_masks"]):
            with suppress(DataError):
                return len(self.boxes(name)) > 0
        return False

    def add(self, name: str, track: Track, source: str, given: dict[str, Any]) -> None:
        """Store a track. `source` is the path that was opened, and `given` identifies the tracker's input."""
        self.withdraw(SUBMISSION_FILE, SUMMARY_FILE)
        text, record, masks, events = self._paths(name)
        if track.masks is not None:
            write_document(masks, "masks", {"masks": track.masks.rles})
        write_document(events, "events", {"events": track.events})
        visible = boxes.present(track.modal_boxes)
        content = {
            "source": source,
            "input": given,
            "has_masks": track.masks is not None,
            "notes": track.notes,
            "scores": [score if np.isfinite(score) else None for score in track.scores.tolist()],
            "modal_boxes": [
                row if seen else None for row, seen in zip(track.modal_boxes.tolist(), visible, strict=True)
            ],
        }
        write_document(record, "record", content)
        write_boxes(text, track.boxes)

    def set_aside(self, name: str) -> Path:
        """Move an outdated track into a run folder of its own below `replaced`, and give that folder."""
        self.withdraw(SUBMISSION_FILE, SUMMARY_FILE)
        number = 1
        while (shelf := Run(self.folder / REPLACED_FOLDER / str(number)))._paths(name)[0].exists():
            number += 1
        write_document(shelf.folder / SETTINGS_FILE, "settings", self.header())
        for path, moved in zip(self._paths(name), shelf._paths(name), strict=True):
            moved.parent.mkdir(exist_ok=True)
            if path.exists():
                path.replace(moved)
        return shelf.folder

    def withdraw(self, *files: str) -> None:
        """Remove files that describe the whole run, before a change makes them stale."""
        for file in files:
            (self.folder / file).unlink(missing_ok=True)


def open_run(folder: StrPath) -> Run:
    """Open a folder that `hotc-modal track` wrote, as a mapping of video name to `Track`."""
    run = Run(Path(folder).expanduser())
    if not (run.folder / SETTINGS_FILE).is_file():
        raise DataError(f"{run.folder}: has no {SETTINGS_FILE}, so is no run folder; give the --out of `track`")
    run.header()
    return run


def _is_file_name(name: str) -> bool:
    file = f"{name}.txt"
    return Path(file).name == file and "\0" not in name and 0 < len(os.fsencode(name)) <= _MAX_NAME_BYTES
