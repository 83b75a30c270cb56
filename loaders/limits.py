"""The largest frame and video that any reader accepts. `source` names the input in errors."""

from hotc_modal.errors import DataError

MAX_SIDE = 8192
MAX_FRAMES = 1_000_000


def check_size(width: int, height: int, source: object) -> None:
    """Refuse a frame too large to be meant."""
    if max(width, height) > MAX_SIDE:
        raise DataError(f"{source}: {width}x{height} is more than {MAX_SIDE} pixels a side; scale the frames down")


def check_length(frames: int, source: object) -> None:
    """Refuse a video too long to be meant."""
    if frames > MAX_FRAMES:
        raise DataError(f"{source}: more than {MAX_FRAMES:,} frames; split the video")
