"""One mask, in any of the ways that JSON and tables spell it."""

import json
import reprlib
from typing import Any

import numpy as np
from pycocotools import mask as coco

from hotc_modal import masks
from hotc_modal.errors import DataError
from loaders.images import decode_mask
from loaders.limits import MAX_SIDE, check_size

_MAX_OUTLINE = 1_000_000  # In pixels, for all of a mask's polygons.


def to_rle(value: Any, height: int | None, width: int | None) -> masks.Rle:
    """Read COCO RLE (compressed, plain, as JSON text, or its counts alone), polygons, or a PNG's bytes.

    An empty value is a hidden target. Compressed counts are passed on as they are, and validated with their video.
    """
    if isinstance(value, dict) and "bytes" in value:  # An image column of `datasets`.
        value = value["bytes"]
    if isinstance(value, bytes):
        value = masks.encode(decode_mask(value, "the mask")) if value.startswith(b"\x89PNG") else value.decode("ascii")
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, dict) and value.get("size"):
        if height and width and list(map(whole, value["size"])) != [whole(height), whole(width)]:
            raise DataError(
                f"the mask's size is {value['size']} in a frame of {[height, width]}; write [height, width]"
            )
        height, width = value["size"]
    if not (height and width):
        raise DataError(f"the mask {reprlib.repr(value)} has no size; give RLE a size, or add height and width")
    height, width = whole(height), whole(width)
    check_size(width, height, "the mask")
    counts = value["counts"] if isinstance(value, dict) and value else value
    if isinstance(counts, bytes):
        counts = counts.decode("ascii")
    if isinstance(counts, str | list | dict) and not counts:
        return masks.encode(np.zeros((height, width), bool))
    if isinstance(counts, str):
        return {"size": [height, width], "counts": counts}
    if isinstance(counts, list) and isinstance(counts[0], list):
        return _from_polygons(counts, height, width)
    return masks.encode(masks.decode({"size": [height, width], "counts": list(map(whole, counts))}))


def whole(value: Any) -> int:
    """Read a whole number that may have been saved as text, or as a float by pandas."""
    try:
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    except (TypeError, ValueError):
        pass
    raise DataError(f"{reprlib.repr(value)} is not a whole number; correct it")


def _from_polygons(polygons: list[list[float]], height: int, width: int) -> masks.Rle:
    # pycocotools reads four numbers as a box, and allocates in proportion to the outline's length.
    outline = 0.0
    for polygon in polygons:
        if len(polygon) < 6 or len(polygon) % 2 or not np.abs(np.array(polygon, float)).max() <= 2 * MAX_SIDE:
            raise DataError(f"{reprlib.repr(polygon)} is not a polygon; give x, y in pixels for three or more corners")
        corners = np.array(polygon, float).reshape(-1, 2)
        outline += np.abs(corners - np.roll(corners, 1, 0)).max(1).sum()
    if outline > _MAX_OUTLINE:
        raise DataError(f"the mask's outline is more than {_MAX_OUTLINE:,} pixels long; save it as RLE")
    merged = coco.merge(coco.frPyObjects(polygons, height, width))
    return {"size": [height, width], "counts": merged["counts"].decode("ascii")}
