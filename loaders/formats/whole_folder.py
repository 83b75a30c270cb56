"""Filling a new or empty folder, so that its content appears whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import exclusive, write_text

_WORK = ".exporting"
_MOVING = "moving.json"  # The names that are being moved into a folder that was already there.


@contextmanager
def whole_folder(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder for work, which outlives an interruption, and an empty one whose content goes to `folder`.

    A folder that exists is kept and worked in: it can be a link, a mount point or the current one.
    """
    is_new = not os.path.lexists(folder)
    work = folder.with_name(f".{folder.name}{_WORK}") if is_new else folder / _WORK
    _check_is_empty(folder, work)
    with exclusive(work):
        _check_is_empty(folder, work)  # Another run may have finished meanwhile.
        for path in (staged := work / "staged", *_half_moved(folder, work)):
            shutil.rmtree(path, ignore_errors=True)
        (work / _MOVING).unlink(missing_ok=True)
        staged.mkdir()
        try:
            yield work, staged
        except HotcError:
            shutil.rmtree(work)
            raise
        if is_new:
            staged.replace(folder)
        else:
            write_text(work / _MOVING, json.dumps(names := [path.name for path in staged.iterdir()]))
            for name in names:
                (staged / name).rename(folder / name)
            (work / _MOVING).unlink()
        shutil.rmtree(work, ignore_errors=True)


def check_finished(folder: Path) -> None:
    """Refuse a folder whose writer was killed while it moved the content in."""
    if (folder / _WORK / _MOVING).exists():
        raise DataError(f"{folder}: its export was interrupted; run the same export again")


def _half_moved(folder: Path, work: Path) -> set[Path]:
    names = set(json.loads((work / _MOVING).read_bytes())) if (work / _MOVING).exists() else set()
    return {path for path in folder.glob("*") if path.name in names}


def _check_is_empty(folder: Path, work: Path) -> None:
    if folder.is_file() or set(folder.glob("[!.]*")) - _half_moved(folder, work) - {folder / "lost+found"}:
        raise HotcError(f"{folder}: is not empty; choose a new or empty folder")
