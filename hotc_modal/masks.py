"""Binary masks, and COCO's compressed run-length encoding (RLE) of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, overload

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco

from hotc_modal.errors import DataError

MAX_PIXELS = 2**27
_MAX_CHARACTERS_IN_A_RUN = 6


class Rle(TypedDict):
    """`size` is `[H, W]`. `counts` packs the lengths of alternating runs down the columns, background first."""

    size: list[int]
    counts: str


def encode(mask: ArrayLike) -> Rle:
    """Encode an `(H, W)` mask; any non-zero value is foreground."""
    array = np.asfortranarray(mask, dtype=bool)
    if array.ndim != 2 or not 0 < array.size <= MAX_PIXELS:
        raise DataError(f"a mask has shape (H, W) and 1 to {MAX_PIXELS} pixels, not {array.shape}")
    return {"size": list(array.shape), "counts": coco.encode(array.view(np.uint8))["counts"].decode("ascii")}


def decode(rle: Mapping[str, Any]) -> np.ndarray:
    """Decode compressed or plain RLE into an `(H, W)` bool mask.

    >>> decode(encode([[0, 1], [1, 1]])).tolist()
    [[False, True], [True, True]]
    """
    runs = run_lengths(rle)
    height, width = map(int, rle["size"])
    return np.ascontiguousarray(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T)


def area(rle: Mapping[str, Any]) -> int:
    """Count the foreground pixels of an encoded mask."""
    return int(run_lengths(rle)[1::2].sum())


def tight_box(rle: Mapping[str, Any]) -> np.ndarray:
    """Give the same box as `boxes.from_mask(decode(rle))` without decoding."""
    runs = run_lengths(rle)
    height, filled = int(rle["size"][0]), runs[1::2] > 0
    ends = np.cumsum(runs)[1::2][filled]
    if not len(ends):
        return np.full(4, np.nan)
    first_column, first_row = np.divmod(ends - runs[1::2][filled], height)
    last_column, last_row = np.divmod(ends - 1, height)
    top, bottom = (0, height - 1) if (last_column > first_column).any() else (first_row.min(), last_row.max())
    return np.array([first_column[0], top, last_column[-1] - first_column[0] + 1, bottom - top + 1], dtype=np.float64)


def iou(first: ArrayLike, second: ArrayLike) -> float:
    """Give intersection over union of two masks. Two empty masks agree, and score 1."""
    a, b = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    if a.shape != b.shape:
        raise DataError(f"masks of shapes {a.shape} and {b.shape} cannot be compared")
    union = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / union) if union else 1.0


def run_lengths(rle: Mapping[str, Any]) -> np.ndarray:
    """Give the validated run lengths. pycocotools trusts its input, so it is never handed RLE to read."""
    match [_plain(rle.get(key)) for key in ("size", "counts")] if isinstance(rle, Mapping) else None:
        case [[height, width], str() | bytes() | list() as counts] if type(height) is type(width) is int:
            pass
        case _:
            raise DataError("malformed RLE: it needs 'size' as [height, width] and 'counts' as text or a list")
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise DataError(f"malformed RLE: the size {width}x{height} is not between 1 and {MAX_PIXELS} pixels")
    if not isinstance(counts, list):
        runs = _unpack(counts.encode(errors="replace") if isinstance(counts, str) else counts)
    elif all(isinstance(count, int) and 0 <= count <= MAX_PIXELS for count in counts):
        runs = np.array(counts, dtype=np.int64)
    else:
        raise DataError("malformed RLE: run lengths are whole numbers of pixels")
    if (runs < 0).any() or (runs > MAX_PIXELS).any() or runs.sum() != height * width:
        raise DataError(f"malformed RLE: its runs do not add up to {width}x{height} pixels")
    return runs


def _plain(value: object) -> Any:
    """pandas and h5py hand over arrays and NumPy's integers where JSON has lists and Python's."""
    if isinstance(value, list | tuple):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def _unpack(text: bytes) -> np.ndarray:
    """Each character holds five bits, lowest first, and a sixth that says whether the number goes on."""
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - ord("0")
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise DataError("malformed RLE: 'counts' is not COCO's compressed text")
    ends = np.flatnonzero(codes < 32) + 1
    lengths = np.diff(ends, prepend=0)
    if lengths.max() > _MAX_CHARACTERS_IN_A_RUN:
        raise DataError("malformed RLE: a run is longer than any mask")
    starts = ends - lengths
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(starts, lengths)), starts)
    runs -= (codes[ends - 1] >> 4) << 5 * lengths  # The top bit is a sign.
    # From the fourth on, each number is a difference from the run two places before it.
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs


class MaskSequence(Sequence[np.ndarray]):
    """A video's masks, held as RLE and decoded on access, so that a long video stays small."""

    def __init__(self, rles: Iterable[Rle] = ()) -> None:
        self.rles = list(rles)

    def __len__(self) -> int:
        return len(self.rles)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> "MaskSequence": ...
    def __getitem__(self, index: int | slice) -> "np.ndarray | MaskSequence":
        return MaskSequence(self.rles[index]) if isinstance(index, slice) else decode(self.rles[index])

    def __repr__(self) -> str:
        return f"MaskSequence({len(self)} masks)"
