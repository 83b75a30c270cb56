"""Drawing boxes, masks and captions on a video's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from hotc_modal import boxes
from hotc_modal.errors import DataError
from loaders.video import Video

Colour = tuple[int, int, int]

TRUTH_COLOUR = (255, 255, 255)
# Brightened Okabe-Ito hues, which stay apart for colour-blind viewers.
COLOURS = ((255, 170, 0), (70, 190, 255), (255, 110, 200), (0, 220, 150), (250, 240, 60), (255, 80, 30))
BACKGROUND = (20, 20, 20)
CAPTION_HEIGHT = 48
_MASK_OPACITY = 0.4
_MARGIN = 8


@dataclass(frozen=True, eq=False)
class Layer:
    """One tracker's result for one video, or the truth."""

    label: str
    colour: Colour
    boxes: np.ndarray  # (N, 4)
    masks: Sequence[np.ndarray] | None = None


def draw_frame(video: Video, index: int, layers: Sequence[Layer], size: tuple[int, int]) -> Image.Image:
    """Give a frame, scaled to `(width, height)`, with its number and every layer that reaches so far."""
    layers = [layer for layer in layers if index < len(layer.boxes)]
    pixels = np.array(video.false_color(index))
    for layer in layers:
        if layer.masks is not None:
            if (mask := layer.masks[index]).shape != pixels.shape[:2]:
                raise DataError(
                    f"{layer.label}: its masks of {video.name} are {mask.shape[1]}x{mask.shape[0]}, but the video is "
                    f"{video.width}x{video.height}; give the source that was tracked"
                )
            pixels[mask] = pixels[mask] * (1 - _MASK_OPACITY) + np.multiply(layer.colour, _MASK_OPACITY)
    smoothing = cv2.INTER_AREA if size[0] < video.width else cv2.INTER_LINEAR
    picture = Image.fromarray(cv2.resize(pixels, size, interpolation=smoothing))
    pen = ImageDraw.Draw(picture)
    scale = np.tile(np.divide(size, (video.width, video.height)), 2)
    # Lines lie outside the box, to hide nothing of a small target. Earlier ones are wider, to show where boxes agree.
    for width, layer in zip(range(len(layers) + 1, 1, -1), layers, strict=True):
        if boxes.present(box := boxes.clip(layer.boxes[index], video.width, video.height)):
            sides = np.rint(boxes.corners(box) * scale) + np.array([-width, -width, width - 1, width - 1])
            pen.rectangle(sides.clip(0, np.tile(size, 2) - 1).tolist(), outline=layer.colour, width=width)
    pen.text((_MARGIN, 4), str(index), TRUTH_COLOUR, _font(), stroke_width=2, stroke_fill=BACKGROUND)
    return picture


def draw_caption(video: Video, layers: Sequence[Layer], width: int) -> Image.Image:
    """Give a strip with the video's name above each layer's label in its colour."""
    strip = Image.new("RGB", (width, CAPTION_HEIGHT), BACKGROUND)
    pen = ImageDraw.Draw(strip)
    pen.text((_MARGIN, 4), f"{_one_line(video.name)}{' (simulated)' * video.simulated}", TRUTH_COLOUR, _font())
    left = float(_MARGIN)
    for layer in layers:
        text = f"\N{WHITE SQUARE} {_one_line(layer.label)}"
        pen.text((left, CAPTION_HEIGHT / 2 + 1), text, layer.colour, _font())
        left += pen.textlength(text, _font()) + 2 * _MARGIN
    return strip


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Pillow's own font lacks accented letters."""
    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 15)
