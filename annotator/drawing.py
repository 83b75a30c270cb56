"""Turning a mask into what a project stores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from annotator.measures import measure
from annotator.records import Drawing
from hotc_modal import masks
from loaders.release.annotations import as_box
from loaders.release.checksums import frame_checksum
from loaders.video import Video

Result = TypeVar("Result")
READERS = 8


def model_label(model: str) -> str:
    """Name a model for a mask's provenance. Releases are published, so a local model's folder is left out."""
    return Path(model).name if Path(model).is_absolute() else model


def draw(video: Video, frame: int, mask: np.ndarray, extras: dict[str, Any] | None = None, **known: Any) -> Drawing:
    """Measure an `(H, W)` bool mask on its frame. `known` gives further fields of the `Drawing`."""
    official = video.written_boxes
    extras = {"amodal_box": None if official is None else as_box(official[frame])} | (extras or {})
    box = extras["amodal_box"]
    known["checksum"] = known.get("checksum") or frame_checksum(video, frame)
    return Drawing(masks.encode(mask), measure(video, frame, mask, box and np.array(box)), extras=extras, **known)


def map_frames(video: Video, work: Callable[[int], Result]) -> Iterator[Result]:
    """Do `work` for each frame in order. Decoding a mosaic takes longer than a GPU takes to track it, hence threads."""
    with ThreadPoolExecutor(READERS if video.has_cubes else 1) as pool:
        yield from pool.map(work, range(len(video)))
