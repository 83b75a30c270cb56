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
from loaders.limits import check_length, check_size
from loaders.packed.manifest import FORMAT, VERSION

_OPEN_FILES = 32  # HDF5 keeps up to a megabyte for each, in every worker.


class UnusableError(DataError):
    """The file is missing or damaged, which packing again mends."""


class ForeignError(DataError):
    """The file is sound, but `pack` did not write it."""

    def __str__(self) -> str:
        return f"{self.args[0]}: is not a video that was packed here; move it away, and run `hotc-modal pack` again"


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
            attributes = self._handles().file.attrs
            if "header" not in attributes or FORMAT not in str(attributes["header"]):
                raise ForeignError(path)
            fields = json.loads(attributes["header"])
            check_version(fields.pop("version"), VERSION, fields.pop("format"), path)
            self.header = Header(**fields)
            check_size(self.header.width, self.header.height, path)
            check_length(self.header.frames, path)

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
    from loaders.hdf5_input import open_hdf5  # Opening a tree needs no h5py.

    return _Handles(_stamp(path), open_hdf5(path, chunk_cache_bytes=0))
