"""The files of a release: a manifest, a card, and for each split a Parquet file with a row group for each video."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from loaders.release.annotations import FrameAnnotation, VideoAnnotations, as_box

FORMAT = "hotc-modal release"
VERSION = 1
MANIFEST = "manifest.json"
CARD = "README.md"
DATA_FILES = "data/*.parquet"
OWN_FILE = r"data/\w+-[0-9a-f]{12}\.parquet"

_BOX = pa.list_(pa.float64())
_RLE = pa.struct([("size", pa.list_(pa.int32())), ("counts", pa.string())])
COLUMNS = {
    "video": (pa.string(), "`<sensor>-<title>`, or the title of a plain clip"),
    "sensor": (pa.string(), "`vis`, `nir` or `rednir`; null for a plain clip"),
    "split": (pa.string(), "the video's split; null if it has none"),
    "frame": (pa.int32(), "the frame's index, from 0"),
    "id": (pa.string(), "the official ID, `<video>_<frame + 1>` unless the source had another"),
    "height": (pa.int32(), "of the cube, in pixels"),
    "width": (pa.int32(), "of the cube, in pixels"),
    "mask": (_RLE, "the visible target as COCO compressed RLE; no foreground if fully hidden, null if not labelled"),
    "modal_box": (_BOX, "the mask's tight `x, y, width, height`, 0-based; null if hidden or not labelled"),
    "amodal_box": (_BOX, "the official box around the whole target; null if absent or withheld"),
    "status": (pa.string(), "how the mask was made"),
    "model": (pa.string(), "the model that proposed the mask, if known"),
    "reviewer": (pa.string(), "who reviewed it, if known"),
    "time": (pa.string(), "when, in ISO 8601, if known"),
    "checksum": (pa.string(), "SHA-256 of the frame that the mask was drawn on; null if made without the imagery"),
    "annotation_only": (pa.bool_(), "true if fitting and model selection must not use the video"),
}
SCHEMA = pa.schema([(name, kind) for name, (kind, _) in COLUMNS.items()])
TEXT_FIELDS = ("status", "model", "reviewer", "time", "checksum")


@dataclass(frozen=True)
class Entry:
    """The manifest's line for one video."""

    name: str
    split: str | None
    frames: int
    width: int
    height: int
    annotation_only: bool
    simulated: bool
    license: str | None
    credit: str | None
    file: str
    row_group: int


def sha256(content: bytes) -> str:
    """Give a checksum as `sha256sum` prints it."""
    return hashlib.sha256(content).hexdigest()


def video_to_table(video: VideoAnnotations) -> pa.Table:
    """Give a video's rows."""
    indices = range(len(video))
    constant = {name: getattr(video, name) for name in ("sensor", "split", "height", "width", "annotation_only")}
    columns = {
        **{name: [value] * len(video) for name, value in {"video": video.name, **constant}.items()},
        **{name: [getattr(frame, name) for frame in video.frames] for name in (*TEXT_FIELDS, "amodal_box")},
        "frame": indices,
        "id": map(video.official_id, indices),
        "mask": map(video.rle, indices),
        "modal_box": [box if box[2] > 0 else None for box in video.modal_boxes.tolist()],
    }
    return pa.Table.from_pydict({name: list(values) for name, values in columns.items()}, SCHEMA)


def table_to_video(table: pa.Table, entry: Entry) -> VideoAnnotations:
    """Undo `video_to_table`."""
    ids = table["id"].to_pylist()
    frames = map(
        FrameAnnotation,
        [rle and rle["counts"] for rle in table["mask"].to_pylist()],
        *(table[name].to_pylist() for name in TEXT_FIELDS),
        map(as_box, column_to_boxes(table["amodal_box"])),
        [None if text == f"{entry.name}_{number}" else text for number, text in enumerate(ids, 1)],
    )
    flags = entry.annotation_only, entry.simulated, entry.license, entry.credit
    return VideoAnnotations(entry.name, entry.split, entry.width, entry.height, tuple(frames), *flags)


def column_to_boxes(column: pa.ChunkedArray) -> np.ndarray:
    """Give `(N, 4)`, with NaN for null."""
    found = np.full((len(column), 4), np.nan)
    found[is_given(column)] = np.reshape(column.combine_chunks().flatten().to_pylist(), (-1, 4))
    return found


def is_given(column: pa.ChunkedArray) -> np.ndarray:
    """Tell which rows are not null. `to_numpy` would import pandas, which takes longer than the whole read."""
    return np.array(column.is_valid().to_pylist(), bool)
