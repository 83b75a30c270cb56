"""Writing one video's HDF5 file, as `container` lays it out."""

import io
import json
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from math import ceil
from pathlib import Path
from typing import NamedTuple

import h5py
import hdf5plugin
import numpy as np
from PIL import Image

from hotc_modal import boxes, masks
from hotc_modal.errors import DataError
from loaders.file_imagery import FileImagery
from loaders.packed.container import Header
from loaders.packed.hdf5_output import hdf5_output
from loaders.packed.manifest import FORMAT, VERSION
from loaders.video import Video

_TILE = 64  # Smaller tiles slow whole frames down, and larger ones regions.
_RECORD_CHUNKS = {"pictures": 2**15, "masks": 2**12}
_SIZE_MARGIN = 1.15


class _Frame(NamedTuple):
    cube: np.ndarray | None
    records: dict[str, bytes]
    modal_box: np.ndarray


def expected_bytes(video: Video) -> int:
    """Estimate the file's size from the source's, erring on the large side."""
    if isinstance(video.imagery, FileImagery):
        stored = sum(size for folder in video.imagery.folders for size, _ in folder.frames.stamps())
    else:
        stored = len(_picture_file(video, len(video) // 2)) * len(video)
    return int(stored * _SIZE_MARGIN)


def write_video(
    video: Video, digests: dict[str, str], path: Path, threads: int, advance: Callable[[int], None]
) -> None:
    """Write the file whole or not at all. `digests` were taken before any frame was read."""
    fingerprint = video.imagery.fingerprint()
    has_masks = video.labels.labelled is not None
    kept = [name for name, has in (("pictures", not video.derived_false_color), ("masks", has_masks)) if has]
    with hdf5_output(path) as (file, check_written), closing(_frames(video, threads)) as frames:
        records = {name: _Records(file, name) for name in kept}
        modal_boxes = np.empty((len(video), 4))
        for index, frame in enumerate(frames):
            if frame.cube is not None:
                _write_cube(file, video, index, frame.cube)
            for name, record in records.items():
                record.append(frame.records.get(name, b""))
            modal_boxes[index] = frame.modal_box
            check_written()
            advance(1)
        tables = {f"{name}_offsets": record.finish() for name, record in records.items()}
        for name, values in (
            *tables.items(),
            ("written_boxes", video.written_boxes),
            ("modal_boxes", modal_boxes if has_masks else None),
        ):
            if values is not None:
                file.create_dataset(name, data=values, fletcher32=True)
        header = Header(
            frames=len(video),
            width=video.width,
            height=video.height,
            arrays=list(file),
            original_pictures=video.imagery.stored_picture(0) is not None,
            fingerprint=fingerprint,
            digests=digests,
            init_box=None if video.init_box is None else video.init_box.tolist(),
            attributes=list(video.attributes),
            simulated=video.simulated,
            annotation_only=video.annotation_only,
        )
        file.attrs["header"] = np.bytes_(json.dumps({"format": FORMAT, "version": VERSION, **asdict(header)}))


def _frames(video: Video, threads: int) -> Generator[_Frame, None, None]:
    """Decode on threads, only a few frames ahead, so that a slow disk does not fill the memory."""
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[_Frame]] = deque()
        for index in range(len(video)):
            ahead.append(pool.submit(_read_frame, video, index))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def _read_frame(video: Video, index: int) -> _Frame:
    records = {} if video.derived_false_color else {"pictures": _picture_file(video, index)}
    if (mask := video.mask(index)) is not None:
        records["masks"] = masks.encode(mask)["counts"].encode()
    box = np.full(4, np.nan) if mask is None else boxes.from_mask(mask)
    return _Frame(video.cube(index) if video.has_cubes else None, records, box)


def _picture_file(video: Video, index: int) -> bytes:
    picture = video.false_color(index)  # A damaged file is reported now, and not in the middle of training.
    if stored := video.imagery.stored_picture(index):
        return stored
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _write_cube(file: h5py.File, video: Video, index: int, cube: np.ndarray) -> None:
    if index == 0:
        tile = [ceil(side / ceil(side / _TILE)) for side in cube.shape[:2]]
        chunks, shape = (1, *tile, cube.shape[2]), (len(video), *cube.shape)
        compression = hdf5plugin.Bitshuffle(nelems=2**16)  # A tile in one block is smaller and faster than in many.
        file.create_dataset("cubes", shape, cube.dtype, chunks=chunks, fletcher32=True, **compression)
    cubes = file["cubes"]
    if cube.dtype != cubes.dtype:
        raise DataError(
            f"{video.name}: frame {index} has {8 * cube.itemsize} bits and frame 0 has {8 * cubes.dtype.itemsize}; "
            "save all the mosaics alike"
        )
    cubes[index] = cube


class _Records:
    """Bytes of uneven length, end to end. Only whole chunks are written, as rewriting one costs a read."""

    def __init__(self, file: h5py.File, name: str) -> None:
        self._chunk = _RECORD_CHUNKS[name]
        self._array = file.create_dataset(name, (0,), "u1", maxshape=(None,), chunks=(self._chunk,), fletcher32=True)
        self._waiting, self._offsets = b"", [0]

    def append(self, record: bytes) -> None:
        self._offsets.append(self._offsets[-1] + len(record))
        self._waiting += record
        self._flush(len(self._waiting) // self._chunk * self._chunk)

    def finish(self) -> np.ndarray:
        self._flush(len(self._waiting))
        return np.array(self._offsets, np.int64)

    def _flush(self, count: int) -> None:
        if count:
            self._array.resize((len(self._array) + count,))
            self._array[-count:] = np.frombuffer(self._waiting, np.uint8, count)
            self._waiting = self._waiting[count:]
