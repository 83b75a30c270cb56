"""The options of a run, and the rule that one folder holds results of one set of them."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hotc_modal.errors import DataError, HotcError
from tracker.base import Tracker
from tracker.resuming import differences
from tracker.runs.folder import CLAIMS_FOLDER, SETTINGS_FILE, SUBMISSION_FILE, SUMMARY_FILE, RunWriter, write_document
from tracker.runs.sharing import any_claimed

_BUILT_IN_EXPANDERS = ("builtin", "none")


@dataclass(frozen=True)
class RunOptions:
    """The options of `track` that say how to track, as they were typed."""

    tracker: str = "hyperdam"
    model: str | None = None
    resolution: int | None = None
    dtype: str = "auto"
    expander: str | None = None
    calibration: str | None = None
    causal: bool = False
    fast: bool = False
    max_frames: int | None = None
    device: str = "auto"
    batch_size: int | None = None

    def load(self) -> Tracker:
        """Load the tracker. Under torchrun, each process gets a GPU of its own."""
        from tracker.registry import load_tracker

        options = asdict(self)
        del options["max_frames"]
        return load_tracker(options.pop("tracker"), **options)

    def local_files(self) -> dict[str, Path]:
        """Give the options that name a path. One that can only be a path must exist."""
        expander = None if self.expander in _BUILT_IN_EXPANDERS else self.expander
        named = {"model": self.model, "expander": expander, "calibration": self.calibration}
        paths = {option: Path(value).expanduser() for option, value in named.items() if value is not None}
        for option, path in paths.items():
            if option != "model" and not path.exists():
                raise DataError(f"{path}: no such file or folder; check --{option}")
        return {option: path.resolve() for option, path in paths.items() if path.exists()}


class SettingsGuard:
    """Compares this run with the folder's: by its options before the model loads, by the tracker's settings after."""

    def __init__(self, run: RunWriter, options: RunOptions) -> None:
        self._run, self._path = run, run.folder / SETTINGS_FILE
        files = options.local_files()
        self._files = {option: _stamp(path) for option, path in files.items()}
        self._options = asdict(options) | {option: str(path) for option, path in files.items()}
        del self._options["device"], self._options["batch_size"]  # They change the speed, not the results.
        self._settings: dict[str, Any] = {}

    def check_options(self) -> bool:
        """Refuse other options than the folder's. Tell whether the settings are sure to match too."""
        if not self._path.exists():
            for path in (self._run.folder / SUBMISSION_FILE, self._run.folder / SUMMARY_FILE):
                if path.exists():
                    raise DataError(f"{path}: was not written by a run; move it, or choose another --out")
            return False
        header = self._run.header()
        if not self._is_in_use():
            return False
        for option, value in self._options.items():
            stored = header["options"].get(option)
            # A file may have been moved, and a default spelled out: the tracker's settings will tell.
            is_open = (option in self._files and option in header["files"]) or (
                stored in (None, "auto") and value == header["settings"].get(option)
            )
            if value != stored and not is_open:
                raise self._mixed(_as_typed(option, stored), _as_typed(option, value))
        return (self._options, self._files) == (header["options"], header["files"])

    def adopt(self, tracker: Tracker) -> None:
        """Write the settings into a folder that has no results yet, or else check them against it."""
        self._settings = tracker.settings()
        self.check_options()
        if not (self._path.exists() and self._is_in_use()):
            content = {"options": self._options, "files": self._files, "settings": self._settings}
            write_document(self._path, "settings", content | {"notes": tracker.notes})
        self.check_settings()

    def check_settings(self) -> None:
        """Refuse a folder whose results came from other settings than the loaded tracker's."""
        self.check_options()
        for name, stored, current in differences(self._run.settings, self._settings):
            raise self._mixed(f"{name} {json.dumps(stored)}", f"{name} {json.dumps(current)}")

    def _is_in_use(self) -> bool:
        return bool(self._run) or any_claimed(self._run.folder / CLAIMS_FOLDER)

    def _mixed(self, stored: str, current: str) -> HotcError:
        return HotcError(
            f"{self._run.folder}: was tracked with {stored}, but this run has {current}; "
            "use the same settings, or choose another --out"
        )


def _as_typed(option: str, value: object) -> str:
    flag = f"--{option.replace('_', '-')}"
    return f"no {flag}" if value is None or value is False else flag if value is True else f"{flag} {value}"


def _stamp(path: Path) -> str:
    """Give a digest that changes with a file, or with the files in a folder, without reading gigabytes of weights."""
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()
