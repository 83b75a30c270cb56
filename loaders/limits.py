"""The largest frame, video and JSON file that any reader accepts. `source` names the input in errors."""

from pathlib import Path

from hotc_modal.errors import DataError

MAX_SIDE = 8192
MAX_FRAMES = 1_000_000
MAX_JSON_BYTES = 2**32


def check_size(width: int, height: int, source: object) -> None:
    """Refuse a frame too large to be meant."""
    if max(width, height) > MAX_SIDE:
        raise DataError(f"{source}: {width}x{height} is more than {MAX_SIDE} pixels a side; scale the frames down")


def check_length(frames: int, source: object) -> None:
    """Refuse a video too long to be meant."""
    if frames > MAX_FRAMES:
        raise DataError(f"{source}: more than {MAX_FRAMES:,} frames; split the video")


def json_bytes(path: Path) -> bytes:
    """Read a file that will be parsed in memory, unless it is too large for that."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise DataError(f"{path}: over {MAX_JSON_BYTES >> 30} GiB of JSON; split it, or save the rows as Parquet")
    return path.read_bytes()
