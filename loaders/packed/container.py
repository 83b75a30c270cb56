"""Reading one video's HDF5 file.

    attribute header            `Header` as JSON
    cubes                       (N, H, W, B) in tiles, bitshuffle-LZ4
    pictures, pictures_offsets  the false-colour files' bytes end to end, and (N + 1,) where each starts
    masks, masks_offsets        COCO compressed RLE likewise; an unlabelled frame has no bytes
    modal_boxes, written_boxes  (N, 4)

What a video lacks is left out. Every chunk carries a checksum.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hotc_modal.errors import DataError
from hotc_modal.files import check_version
from loaders.packed.manifest import FORMAT, VERSION

_OPEN_FILES = 32  # HDF5 keeps up to a megabyte for each, in every worker.


class UnusableError(DataError):
    """The file is missing or damaged, which packing again mends."""


@dataclass(frozen=True)
class Header:
    """What is known of a video without reading an array. `digests` tells whether its source has changed."""

    frames: int
    width: int
    height: int
    arrays: list[str]
    original_pictures: bool  # False for a video file, whose frames are saved as PNG.
    fingerprint: str
    digests: dict[str, str]
    init_box: list[float] | None
    attributes: list[str]
    simulated: bool
    annotation_only: bool


class Container:
    """One file as it was when first opened. It holds no handle, so it pickles."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reported():
            self._stamp = _stamp(path)
            if _open(path, os.getpid()).stamp != self._stamp:
                close_files()
            fields = json.loads(self._handles().file.attrs["header"])
            check_version(fields.pop("version"), VERSION, fields.pop("format", FORMAT), path)
            self.header = Header(**fields)

    def read(self, array: str, selection: Any = ()) -> np.ndarray:
        """Read part of an array."""
        with self._reported():
            return self._handles()[array][selection]

    def record(self, array: str, index: int) -> bytes:
        """Read one frame's bytes from `pictures` or `masks`."""
        return self.read(array, slice(*self.read(f"{array}_offsets", slice(index, index + 2)).tolist())).tobytes()

    def _handles(self) -> "_Handles":
        handles = _open(self.path, os.getpid())
        if handles.stamp != self._stamp:
            raise DataError(f"{self.path}: was packed again while in use; open the cache again")
        return handles

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise UnusableError(f"{self.path}: not packed yet; run the same `hotc-modal pack` again") from None
        except DataError:
            raise
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            if code := getattr(error, "errno", None):  # The system's refusal is no damage. HDF5 words it badly.
                raise OSError(code, os.strerror(code), str(self.path)) from None
            raise UnusableError(f"{self.path}: damaged; delete it and run `hotc-modal pack` again") from None


class _Handles(dict):
    """Looking an array up costs as much as reading a tile, so each is looked up once."""

    def __init__(self, stamp: tuple[int, int], file: Any) -> None:
        self.stamp, self.file = stamp, file

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self.file[name])


def close_files() -> None:
    """Let go of the files kept open. An open file that is replaced keeps its disk space, and HDF5 its old tables."""
    _open.cache_clear()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(_OPEN_FILES)
def _open(path: Path, process: int) -> _Handles:
    import h5py
    import hdf5plugin  # noqa: F401  Importing it registers the compression.

    # Files are replaced and never edited, so locks, which network disks often refuse, protect nothing.
    return _Handles(_stamp(path), h5py.File(path, "r", locking=False, rdcc_nbytes=0))
