"""Decoding one picture, mosaic or mask. `source` names the file in errors."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps

from hotc_modal.errors import DataError
from loaders.limits import MAX_SIDE, check_size
from loaders.places import damage

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_NOISE = 16  # How far JPEG moves a mask's black and white.
_VOID = 255  # DAVIS and YouTube-VOS mark pixels to ignore with this palette index.


@contextmanager
def _opened(content: bytes, source: object) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            check_size(*image.size, source)
            yield image
    except Image.DecompressionBombError:
        raise DataError(f"{source}: more than {MAX_SIDE} pixels a side; scale the frames down") from None
    except DataError:
        raise
    except (OSError, SyntaxError, ValueError):
        raise DataError(f"{source}: {damage(content[:64], 'image')}; download or restore it") from None


def image_size(content: bytes, source: object) -> tuple[int, int]:
    """Give the upright `(width, height)` from the header alone."""
    with _opened(content, source) as image:
        turned = image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def decode_picture(content: bytes, source: object) -> np.ndarray:
    """Give `(H, W, 3)` uint8 from a colour, grey or palette picture. Transparency is dropped."""
    with _opened(content, source) as image:
        if image.mode.startswith(("I", "F")):
            raise DataError(f"{source}: a 16-bit frame, not a picture; if it is a raw mosaic, give its sensor")
        if image.format == "JPEG":  # Not MPO: stored masks fit those pictures as they lie.
            ImageOps.exif_transpose(image, in_place=True)
        return np.array(image if image.mode == "RGB" else image.convert("RGBA").convert("RGB"))


def decode_mosaic(content: bytes, source: object) -> np.ndarray:
    """Give a raw frame `(rows, columns)` as uint16, or as uint8 if that is how it was saved."""
    with _opened(content, source) as image:
        image.verify()  # Decoding skips PNG's checksums, and would turn one damaged byte into wrong spectra.
    with _opened(content, source) as image:
        if image.mode not in ("L", "I;16", "I;16B"):
            raise DataError(f"{source}: a {image.mode} picture, where a raw mosaic has one channel; use the raw frames")
        return np.asarray(image, dtype=np.uint8 if image.mode == "L" else np.uint16)


def decode_mask(content: bytes, source: object, value: int | None = None) -> np.ndarray:
    """Give `(H, W)` bool from a binary, 0/255, palette, colour or cut-out mask of one object.

    `value` picks one object out of several, by its palette index or grey level, or as 0xRRGGBB.
    """
    with _opened(content, source) as image:
        if image.mode == "P" and value is None and _has_background_elsewhere(image):
            image = image.convert("RGBA")
        mode, values = image.mode, np.asarray(image)
    if mode in ("RGBA", "LA"):
        values = values[..., -1] if values[..., -1].min() < 255 else values[..., :-1]
    if values.ndim == 3:
        is_grey = (values == values[..., :1]).all()
        values = values[..., 0] if is_grey else values @ np.array([1 << 16, 1 << 8, 1])
    if value is not None:
        return values == value
    if mode == "1":
        return values.view(np.uint8) > 0  # Pillow's True is the byte 255, which torch and pycocotools misread.
    levels = np.unique(values[values > 0])
    if len(levels) > 1 and levels[-1] == _VOID:
        if mode == "P":
            levels = levels[:-1]
        elif _has_soft_edges(values):
            return values > 127
    if len(levels) > 1:
        raise DataError(
            f"{source}: holds several objects or a photograph (values {levels[:6].tolist()}); keep one object in a mask"
        )
    return values == levels[0] if len(levels) else np.zeros(values.shape, bool)


def _has_background_elsewhere(image: Image.Image) -> bool:
    """Label maps keep index 0 for the background, but image editors order a palette as they like."""
    used = [0, *np.flatnonzero(image.histogram()).tolist()]
    swatch = image.crop((0, 0, len(used), 1))
    swatch.putdata(used)
    colours = np.asarray(swatch.convert("RGBA"))[0]
    is_clear = colours[:, 3] == 0
    is_blank = is_clear if is_clear.any() else ~colours[:, :3].any(1)
    return bool(is_blank.any() and not is_blank[0])


def _has_soft_edges(values: np.ndarray) -> bool:
    """Tell a blurred or compressed outline, whose greys are few and never flat, from a second object."""
    grey = (values > _NOISE) & (values < 255 - _NOISE)
    corner = values[:-2, :-2]
    flat = grey[:-2, :-2] & (corner == values[2:, :-2]) & (corner == values[:-2, 2:]) & (corner == values[2:, 2:])
    return bool(grey.mean() < 0.1 and flat.sum() <= 0.1 * grey.sum())
