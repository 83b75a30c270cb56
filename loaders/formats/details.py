"""What other formats have no field for, such as provenance. Each export carries it as JSON, so nothing is lost."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from hotc_modal.errors import DataError
from hotc_modal.files import check_version
from loaders.release.annotations import IMPORTED, UNLABELLED, FrameAnnotation, VideoAnnotations, as_box

KEY = "hotc_modal"
_FORMAT, _VERSION = "hotc-modal details", 1
_VIDEO_FIELDS = [field for field in fields(VideoAnnotations) if field.name != "frames"]
_FRAME_FIELDS = FrameAnnotation._fields[1:]


def details_of(video: VideoAnnotations) -> dict[str, Any]:
    """Give everything but the masks, in JSON's types."""
    frames = {name: [getattr(frame, name) for frame in video.frames] for name in _FRAME_FIELDS}
    return {
        "format": _FORMAT,
        "version": _VERSION,
        **{field.name: getattr(video, field.name) for field in _VIDEO_FIELDS},
        "frames": {"mask_crc32": [_crc(frame.mask) for frame in video.frames], **frames},
    }


def restore(details: Any, source: object) -> tuple[VideoAnnotations, Sequence[Mapping[str, Any]]]:
    """Give the video that `details_of` described, with no frame labelled, and each frame's details."""
    try:
        check_version(details["version"], _VERSION, _FORMAT, source)
        names = ("mask_crc32", *_FRAME_FIELDS)
        rows = [dict(zip(names, row, strict=True)) for row in zip(*map(details["frames"].get, names), strict=True)]
        for row in rows:
            row["amodal_box"] = row["amodal_box"] and as_box(np.array(row["amodal_box"], float))
        values = {field.name: details[field.name] for field in _VIDEO_FIELDS}
        if all(isinstance(values[field.name], field.type) for field in _VIDEO_FIELDS):  # type: ignore[arg-type]
            return VideoAnnotations(frames=[FrameAnnotation()] * len(rows), **values), rows
    except DataError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise DataError(f"{source}: its {KEY} details are damaged; export it again, or remove them")


def with_details(mask: str | None, row: Mapping[str, Any]) -> FrameAnnotation:
    """Put a frame together again. A mask that was changed since the export loses the old one's provenance."""
    frame = FrameAnnotation(mask, *(row[name] for name in _FRAME_FIELDS))
    if _crc(mask) == row["mask_crc32"]:
        return frame
    return frame._replace(status=UNLABELLED if mask is None else IMPORTED, model=None, reviewer=None, time=None)


def _crc(mask: str | None) -> int | None:
    return None if mask is None else zlib.crc32(mask.encode())
