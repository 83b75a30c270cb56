"""Opening an HDF5 file to read it, on any disk and beside the user's own handle on it."""

from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  Importing it registers the compressions.


def open_hdf5(path: Path, chunk_cache_bytes: int | None = None) -> h5py.File:
    """HDF5 refuses to open a file twice with different locking, so h5py's default comes first."""
    try:
        return h5py.File(path, "r", rdcc_nbytes=chunk_cache_bytes)
    except OSError:  # Network disks often refuse locks.
        return h5py.File(path, "r", rdcc_nbytes=chunk_cache_bytes, locking=False)
