"""Masks as `(frames, height, width)` arrays in HDF5 and NPZ files."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.lib import format as npy

from hotc_modal import masks
from hotc_modal.errors import DataError
from hotc_modal.files import atomic_path
from hotc_modal.terminal import progress
from loaders.formats import details
from loaders.formats.drafts import Draft, Drafts, ImportOptions, UnfitError, reading
from loaders.formats.paths import MASK_NAME, identify, video_path
from loaders.hdf5_input import open_hdf5
from loaders.limits import check_length, check_size
from loaders.release.annotations import VideoAnnotations

_FRAME_NUMBERS = ("frames", "frame_ids", "frame_indices")


def write_hdf5(videos: Iterable[VideoAnnotations], path: Path) -> None:
    """Write a group `<split>/<name>` with `masks`, `labelled`, `modal_boxes` and `amodal_boxes` for each video."""
    content = io.BytesIO()  # HDF5 can crash when a disk fills, and the compressed masks are small.
    with h5py.File(content, "w", track_order=True) as file:
        for video in videos:
            group, frame = file.create_group(video_path(video)), (video.height, video.width)
            stack = group.create_dataset("masks", (len(video), *frame), "uint8", chunks=(1, *frame), compression="gzip")
            for index in np.flatnonzero(video.modal_boxes[:, 2] > 0).tolist():
                stack[index] = np.asarray(video.mask(index), np.uint8)
            for name in ("labelled", "modal_boxes", "amodal_boxes"):
                group[name] = getattr(video, name)
            group[details.KEY] = json.dumps(details.details_of(video))
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def read_hdf5(path: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read every stack of masks in an HDF5 file."""
    arrays: dict[str, h5py.Dataset] = {}
    try:
        with open_hdf5(path) as file:
            file.visititems(lambda key, item: arrays.update({key: item} if isinstance(item, h5py.Dataset) else {}))
            _read_arrays(arrays, path, drafts, options)
    except (OSError, RuntimeError) as error:
        raise DataError(f"{path}: not a readable HDF5 file ({error}); copy or export it again") from None


def read_npz(path: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read every stack of masks in a NumPy archive. Pickled objects are never loaded."""
    try:
        with zipfile.ZipFile(path) as file:
            names = [name for name in file.namelist() if name.endswith(".npy")]
            with reading(path, "NPZ"):
                arrays = {name.removesuffix(".npy"): _ZippedArray(file, name) for name in names}
            _read_arrays(arrays, path, drafts, options)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DataError(f"{path}: a truncated or damaged NPZ file; copy or save it again") from None


class _ZippedArray:
    """Like an HDF5 array, it tells its shape before it is read, so that one too large is never unpacked."""

    def __init__(self, file: zipfile.ZipFile, name: str) -> None:
        self._file, self._name = file, name
        with file.open(name) as stream:
            read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            self.shape, _, self.dtype = read_header(stream)
        self.chunks = self.shape

    def __getitem__(self, selection: Any) -> Any:
        with self._file.open(self._name) as stream:
            return npy.read_array(stream, allow_pickle=False)[selection]


def _read_arrays(arrays: Mapping[str, Any], path: Path, drafts: Drafts, options: ImportOptions) -> None:
    # Where a group has an array called `masks`, the others beside it are something else.
    named = {key.rpartition("/")[0]: key for key in arrays if MASK_NAME.fullmatch(key.rpartition("/")[2])}
    keys = [key for key in arrays if named.get(key.rpartition("/")[0], key) == key]
    others = []
    with progress(f"Reading {path.name}", len(keys), options.progress) as advance:
        for key in keys:
            with reading(f"{path}, {key}", "masks"):
                if len((stack := arrays[key]).shape or ()) in (3, 4) and stack.dtype.kind in "biuf":
                    beside = key[: key.rfind("/") + 1]
                    if beside + details.KEY in arrays:
                        draft = drafts.exported(json.loads(arrays[beside + details.KEY][()]), path, 0)
                    else:
                        folders = [*path.absolute().parent.parts[-2:], path.stem, *key.split("/")]
                        draft = drafts.video(*identify(folders), path, "numbers")
                    labelled = arrays.get(f"{beside}labelled")
                    numbers = next((arrays[beside + name] for name in _FRAME_NUMBERS if beside + name in arrays), None)
                    _read_stack(stack, labelled, numbers, draft, options.target)
                else:
                    others.append(f"{key} {stack.shape}")
            advance(1)
    if len(others) == len(keys):
        raise UnfitError(f"{path} (no array of frames x height x width among {', '.join(others[:12]) or 'none'})")


def _read_stack(stack: Any, labelled: Any, numbers: Any, draft: Draft, target: int | None) -> None:
    count, *sides = stack.shape
    if len(sides) == 3 and 1 in (sides[0], sides[2]):
        sides.pop(0 if sides[0] == 1 else 2)
    if len(sides) != 2 or not count:
        raise DataError(f"has the shape {stack.shape}; save masks as (frames, height, width)")
    check_size(sides[1], sides[0], draft.name)
    check_length(count, draft.name)
    if numbers is None or numbers.shape != (count,) or numbers.dtype.kind not in "iu":
        numbers, draft.first, draft.count = np.arange(count), 0, draft.count or count
    labelled = np.ones(count, bool) if labelled is None else np.reshape(labelled[()], count)
    levels: set[float] = set()
    step = (stack.chunks or (1,))[0]  # Reading less than a chunk would unpack it again for each of its frames.
    frames = (frame for start in range(0, count, step) for frame in stack[start : start + step])
    for index, (number, frame) in enumerate(zip(numbers[()].tolist(), frames, strict=True)):
        values = frame.reshape(sides)
        mask = values != 0 if target is None else values == target
        if (inside := values[mask]).size:
            levels |= {inside.min().item(), inside.max().item()}
        if len(levels) > 1 or not all(level > 0 for level in levels):
            raise DataError(f"holds the values {sorted(levels)}; save binary masks, or choose one with --object")
        draft.size = draft.size or (sides[1], sides[0])
        draft.add(number, masks.encode(mask) if labelled[index] else None)
