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

from hotc_modal import masks
from hotc_modal.errors import DataError
from hotc_modal.files import atomic_path
from hotc_modal.terminal import progress
from loaders.formats import details
from loaders.formats.drafts import Draft, Drafts, ImportOptions, UnfitError, reading
from loaders.formats.paths import MASK_NAME, identify, video_path
from loaders.frame_files import MAX_FRAMES
from loaders.images import check_size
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
        with h5py.File(path, "r") as file:
            file.visititems(lambda key, item: arrays.update({key: item} if isinstance(item, h5py.Dataset) else {}))
            _read_arrays(arrays, path, drafts, options)
    except (OSError, RuntimeError) as error:
        raise DataError(f"{path}: not a readable HDF5 file ({error}); copy or export it again") from None


def read_npz(path: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read every stack of masks in a NumPy archive. Pickled objects are never loaded."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            _read_arrays(file, path, drafts, options)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DataError(f"{path}: a truncated or damaged NPZ file; copy or save it again") from None


def _read_arrays(arrays: Mapping[str, Any], path: Path, drafts: Drafts, options: ImportOptions) -> None:
    # Where a group has an array called `masks`, the others beside it are something else.
    named = {key.rpartition("/")[0]: key for key in arrays if MASK_NAME.fullmatch(key.rpartition("/")[2])}
    keys = [key for key in arrays if named.get(key.rpartition("/")[0], key) == key]
    others = []
    with progress(f"Reading {path.name}", len(keys), options.progress) as advance:
        for key in keys:
            with reading(f"{path}, {key}", "masks"):
                if (stack := arrays[key]).ndim in (3, 4) and stack.dtype.kind in "biuf":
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
    if len(sides) != 2 or not 0 < count <= MAX_FRAMES:
        raise DataError(f"has the shape {stack.shape}; save masks as (frames, height, width)")
    check_size(sides[1], sides[0], draft.name)
    if numbers is None or numbers.shape != (count,) or numbers.dtype.kind not in "iu":
        numbers, draft.first, draft.count = np.arange(count), 0, draft.count or count
    labelled = np.ones(count, bool) if labelled is None else np.reshape(labelled, count)
    levels: set[float] = set()
    for index, number in enumerate(np.asarray(numbers).tolist()):
        values = np.reshape(stack[index], sides)
        mask = values != 0 if target is None else values == target
        if (inside := values[mask]).size:
            levels |= {inside.min().item(), inside.max().item()}
        if len(levels) > 1 or not all(level > 0 for level in levels):
            raise DataError(f"holds the values {sorted(levels)}; save binary masks, or choose one with --object")
        draft.size = draft.size or (sides[1], sides[0])
        draft.add(number, masks.encode(mask) if labelled[index] else None)
