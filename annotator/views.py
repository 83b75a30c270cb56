"""The pictures that the page shows: false colour, chosen bands, and similarity to a spectrum."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from hotc_modal import spectra
from hotc_modal.errors import HotcError
from loaders.video import Video

# Full-resolution colour, since a reviewer zooms in until a pixel is as wide as a finger.
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 93, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def picture(video: Video, frame: int, bands: Sequence[int] = (), like: Sequence[float] = ()) -> bytes:
    """Give a JPEG of one band, of three as red, green and blue, of the likeness to a spectrum, or else false colour."""
    if bands:
        image = _bands(video, frame, list(bands)[::-1])
    elif like:
        image = _likeness(cube(video, frame), like)
    else:
        image = cv2.cvtColor(video.false_color(frame), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", image, _JPEG)[1].tobytes()


@lru_cache(maxsize=4)
def cube(video: Video, frame: int) -> np.ndarray:
    """Give a frame's cube. The last few are kept, because the spectrum plot follows the cursor."""
    return video.cube(frame)


def _bands(video: Video, frame: int, bands: list[int]) -> np.ndarray:
    low, high = _band_limits(video)
    if len(bands) not in (1, 3) or not all(0 <= band < len(low) for band in bands):
        raise HotcError(f"{video.name}: give one band or three, from 0 to {len(low) - 1}")
    scaled = (video.cube(frame)[..., bands] - low[bands]) * (255 / np.maximum(high - low, 1)[bands])
    return scaled.clip(0, 255).astype(np.uint8)


@lru_cache(maxsize=16)
def _band_limits(video: Video) -> np.ndarray:
    """One stretch serves a whole video, so that a change in the light shows as one."""
    return np.percentile(video.cube(0)[::2, ::2], [1, 99.5], axis=(0, 1)).astype(np.float32)


def _likeness(values: np.ndarray, spectrum: Sequence[float]) -> np.ndarray:
    if len(spectrum) != values.shape[-1] or not np.isfinite(spectrum).all():
        raise HotcError(f"a spectrum of this video is {values.shape[-1]} numbers")
    # `spectra.similarity` from three float32 sums, which is what lets this view keep up with playback. They avoid
    # BLAS, whose threads would spin on the cores that the browser needs.
    pixels = values.reshape(-1, len(spectrum)).astype(np.float32)
    squares = np.einsum("pb,pb->p", pixels, pixels) - np.einsum("pb->p", pixels) ** 2 / len(spectrum)
    products = np.einsum("pb,b->p", pixels, spectra.signature(spectrum).astype(np.float32))
    cosines = products / np.sqrt(np.maximum(squares, 0.01))
    # Cosines crowd near 1, so the colours follow the angle, which spreads them out.
    angle = np.arccos(cosines.clip(0, 1)).reshape(values.shape[:2])
    return cv2.applyColorMap((255 * (1 - angle / (np.pi / 2)) ** 2).astype(np.uint8), cv2.COLORMAP_INFERNO)
