"""An HDF5 file that is written whole or not at all, also on a full disk."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from hotc_modal.files import atomic_path


class _PatientFile(io.FileIO):
    """Keeps a failed write to itself: HDF5 cannot close a file after one, and may then crash the process."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data)
        with self._kept():
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._kept():
            super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self.error:
            raise self.error

    @contextmanager
    def _kept(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error


@contextmanager
def hdf5_output(path: Path) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Yield the file, and a function to call now and then that raises the error of any write that has failed."""
    with atomic_path(path) as scratch, _PatientFile(scratch, "w+") as stream:
        # From this version of the format on, HDF5's own tables have checksums.
        with h5py.File(stream, "w", libver=("v110", "v110"), rdcc_nbytes=0) as file:
            yield file, stream.check
        stream.check()
