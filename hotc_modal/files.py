"""Files that are written whole or not at all, and the versioned JSON that describes our formats."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from hotc_modal.errors import DataError, HotcError

StrPath = str | os.PathLike[str]
_SCRATCH = ".partial-" + "[0-9a-f]" * 32 + "*"
_IN_USE = ".writing"
_SWEPT: set[Path] = set()  # The folders that this process holds with `exclusive`.


def user_cache(name: str) -> Path:
    """Give our folder of this name in the user's cache. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotc-modal" / name


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden scratch path, with the same suffix, that replaces `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if _SWEPT.isdisjoint(path.parents):  # Listing a folder for each of its files would take quadratic time.
        sweep(path.parent)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    with blamed_on(path), _owning(scratch):
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Name `path` in a system error that names no file, as a full disk's does, or only a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or Path(str(error.filename)).match(_SCRATCH)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def sweep(folder: Path, deep: bool = False) -> None:
    """Remove the scratch files of killed processes. Those that a live one is writing stay."""
    for scratch in folder.rglob(_SCRATCH) if deep else folder.glob(_SCRATCH):
        if scratch.suffix != _IN_USE:
            with suppress(TimeoutError, PermissionError), _owning(scratch):
                pass


@contextmanager
def _owning(scratch: Path) -> Iterator[None]:
    """Hold a scratch file's lock, which the system frees if we die, and remove both afterwards."""
    mark = scratch.with_name(scratch.name + _IN_USE)
    held = _lock(mark)
    try:
        with held:
            try:
                yield
            finally:
                scratch.unlink(missing_ok=True)
    finally:
        mark.unlink(missing_ok=True)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the only process that writes to `folder`, and clear away what a killed one left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = _lock(folder / ".lock")
    except TimeoutError:
        raise HotcError(f"{folder}: another run is writing here; wait for it, or choose another folder") from None
    with held:
        sweep(folder, deep=True)
        _SWEPT.add(folder)
        try:
            yield
        finally:
            _SWEPT.discard(folder)


def _lock(path: Path) -> AbstractContextManager:
    """Take a lock, or raise `TimeoutError` at once."""
    from filelock import FileLock  # It is slow to import, and reading needs none.

    return FileLock(path).acquire(blocking=False)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text whole or not at all."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.encode())


def decode_text(content: bytes, source: object) -> str:
    """Decode UTF-8, with or without a byte-order mark. `source` names the file in errors."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{source}: not UTF-8 text; save it as UTF-8") from None


def versioned_json(kind: str, version: int, content: dict[str, Any]) -> str:
    """Give a JSON document that states its format, such as `hotc-modal run`, and that format's version."""
    return json.dumps({"format": kind, "version": version, **content}, indent=1, allow_nan=False) + "\n"


def write_versioned(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write `versioned_json` whole or not at all."""
    write_text(path, versioned_json(kind, version, content))


def read_versioned(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """Read what `write_versioned` wrote, refusing another format or a version above `newest`."""
    try:
        document = json.loads(decode_text(path.read_bytes(), path))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}: damaged JSON ({error}); restore it or make it again") from None
    if not isinstance(document, dict) or document.get("format") != kind:
        raise DataError(f"{path}: not a {kind} file; check the path")
    check_version(document.get("version"), newest, kind, path)
    return document


def check_version(found: object, newest: int, kind: str, source: object) -> None:
    """Refuse a format version that this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise DataError(f"{source}: this {kind} file states no valid version; restore it or make it again")
    if found > newest:
        raise DataError(f"{source}: {kind} version {found} is newer than version {newest}; upgrade hotc-modal")
