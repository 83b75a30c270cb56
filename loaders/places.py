"""Folders, on disk or inside a zip, that are listed and read alike."""

import lzma
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hotc_modal.errors import DataError

MAX_FILE_BYTES = 2**30
_OPEN_ZIPS = 16  # Each holds its table of contents in memory, in every worker.


class Listing(NamedTuple):
    """Names in a folder, in no order, without hidden files and `__MACOSX`."""

    folders: list[str]
    files: list[str]


@dataclass(frozen=True)
class Place:
    """The folder `path`, or the folder `inner` of the zip `path`, where "" is the zip's top."""

    path: Path
    inner: str | None = None

    def __str__(self) -> str:
        return str(self.path / (self.inner or ""))

    @property
    def name(self) -> str:
        """The folder's name. A zip goes by the name that it unpacks to."""
        return self.path.name if self.inner is None else PurePosixPath(self.inner).name or self.path.stem

    @property
    def parent(self) -> "Place":
        """The folder that holds this one."""
        return Place(self.path, self.inner.rpartition("/")[0]) if self.inner else Place(self.path.parent)

    def folder(self, name: str) -> "Place":
        """Give a subfolder."""
        return Place(self.path / name) if self.inner is None else Place(self.path, self._member(name))

    def archive(self, name: str) -> "Place":
        """Give the top of a zip that lies in this folder."""
        if self.inner is not None:
            raise DataError(f"{self.path}: holds further zips, such as {name}; unpack the outer one")
        return Place(self.path / name, "")

    def list(self) -> Listing:
        """List this folder."""
        listing = Listing([], [])
        with self._reported():
            if self.inner is not None:
                return _archive(self.path).listings.get(self.inner, listing)
            with os.scandir(self.path) as entries:
                for entry in entries:
                    if is_wanted(entry.name):
                        (listing.folders if entry.is_dir() else listing.files).append(entry.name)
        return listing

    def read(self, name: str) -> bytes:
        """Read a file in this folder."""
        if self.stamps([name])[0][0] > MAX_FILE_BYTES:
            raise DataError(f"{self}/{name}: larger than {MAX_FILE_BYTES >> 20} MiB, so not a frame or box file")
        with self._reported(name):
            if self.inner is None:
                return (self.path / name).read_bytes()
            archive = _archive(self.path)
            return archive.file.read(archive.members[self._member(name)])

    def stamps(self, names: Iterable[str]) -> tuple[tuple[int, int], ...]:
        """Give each file's size and a number that changes when the file does, without reading any."""
        with self._reported():
            if self.inner is None:
                statuses = map(os.stat, map(f"{self.path}{os.sep}".__add__, names))  # Thrice as fast as with Path.
                return tuple((status.st_size, status.st_mtime_ns) for status in statuses)
            members = map(_archive(self.path).members.__getitem__, map(self._member, names))
            return tuple((member.file_size, member.CRC) for member in members)

    @contextmanager
    def _reported(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise DataError(f"{error.filename}: it has gone, or is a broken link; restore it") from None
        except KeyError as error:
            raise DataError(f"{self.path}: {error} has gone from the zip; restore it") from None
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
            raise DataError(f"{self}/{name}: damaged inside the zip ({error}); download the zip again") from None
        except RuntimeError as error:  # Encryption, or a compression that zipfile lacks.
            raise DataError(f"{self.path}: cannot be read in place ({error}); unpack it") from None

    def _member(self, name: str) -> str:
        return f"{self.inner}/{name}" if self.inner else name


class _Archive(NamedTuple):
    file: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]
    listings: dict[str, Listing]


def is_wanted(name: str) -> bool:
    """Tell the user's own files and folders from those that a system hides among them."""
    return not name.startswith(".") and name != "__MACOSX"


def _archive(path: Path) -> _Archive:
    # A forked worker must not share its parent's file position, so the process is part of the key.
    return _open_archive(path, path.stat().st_mtime_ns, os.getpid())


@lru_cache(_OPEN_ZIPS)
def _open_archive(path: Path, modified: int, process: int) -> _Archive:
    try:
        file = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        with path.open("rb") as stream:
            raise DataError(f"{path}: {damage(stream.read(64), 'zip')}; download it again") from None
    members = {info.filename.replace("\\", "/").removeprefix("./"): info for info in file.infolist()}
    listings: dict[str, Listing] = defaultdict(lambda: Listing([], []))
    for member in members:
        folder, _, name = member.rpartition("/")
        if name and is_wanted(name):
            listings[folder].files.append(name)
    listed = set()
    for folder in list(listings):
        while folder and folder not in listed:
            listed.add(folder)
            folder, _, name = folder.rpartition("/")
            if name and is_wanted(name):
                listings[folder].folders.append(name)
    return _Archive(file, members, dict(listings))


def damage(content: bytes, kind: str) -> str:
    """Say what a file that would not open as a `kind` really is."""
    if content.lstrip().startswith(b"<"):
        return f"a web page saved in place of the {kind}"
    return f"a truncated or damaged {kind}" if content else "an empty file"
