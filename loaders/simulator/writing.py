"""What both kinds of simulated video share on disk: the record of settings, frames, and appearing whole."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hotc_modal.errors import DataError
from hotc_modal.files import blamed_on, read_versioned, write_versioned
from loaders.threads import thread_count

RECORD = "simulated.json"
_FORMAT = "hotc-modal simulated video"
_VERSION = 1
_JPEG_QUALITY = 92


def write_record(folder: Path, settings: dict[str, Any], **facts: Any) -> None:
    """Mark a video as simulated, with the settings that make it and facts about it."""
    write_versioned(folder / RECORD, _FORMAT, _VERSION, {"settings": settings, **facts})


def check_record(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Give the record of a video that these settings made, and refuse anything else."""
    if not (folder / RECORD).is_file():
        raise DataError(f"{folder}: exists and is not a simulated video; simulate into another folder")
    record = read_versioned(folder / RECORD, _FORMAT, _VERSION)
    found = record.get("settings")
    for name, wanted in settings.items():
        if (value := found.get(name) if isinstance(found, dict) else None) != wanted:
            raise DataError(
                f"{folder}: was simulated with {name} {value}, not {wanted}; use the same settings or another folder"
            )
    return record


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield an empty hidden folder in which to build a video. The caller holds the lock on `out`."""
    folder = out / ".simulating"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        with blamed_on(out):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_image(folder: Path, frame: int, image: np.ndarray) -> None:
    """Write frame `frame` (from 0): RGB as JPEG, a mosaic or a bool mask as PNG."""
    if image.ndim == 3:
        suffix, image, options = ".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
    else:
        suffix, image, options = ".png", image * np.uint8(255) if image.dtype == bool else image, []
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{frame + 1:04d}{suffix}").write_bytes(cv2.imencode(suffix, image, options)[1])


def for_each_frame(write: Callable[[int], None], frames: int, advance: Callable[[int], None]) -> None:
    """Write frames on threads. The first goes alone, so that what they share is set up once."""
    write(0)
    advance(1)
    with ThreadPoolExecutor(thread_count()) as pool:
        for _ in pool.map(write, range(1, frames)):
            advance(1)
