"""Setting aside the share of the videos that chooses the best model."""

from collections.abc import Sequence

from hotc_modal.errors import DataError
from loaders.folds import hold_out
from loaders.video import Video


def set_aside(videos: Sequence[Video], share: float) -> tuple[Sequence[Video], Sequence[Video]]:
    """Give the videos to train on and those to validate on, of which a share of 0 leaves none."""
    try:
        return hold_out(videos, share) if share else (videos, [])
    except DataError as error:
        raise DataError(f"{error}, or train without validation by --validation-share 0") from None
