"""A second pass over a small target, inside one fixed window that SAM then sees enlarged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hotc_modal import boxes, masks
from loaders.video import Region
from tracker.hyperdam.steps import Step


@dataclass(frozen=True)
class ZoomSettings:
    """Sizes are the square root of a box's area."""

    max_size: float = 32.0
    margin_sizes: float = 2.0
    min_margin: float = 32.0
    max_share: float = 0.5  # Of the frame. A larger window enlarges too little to pay for the pass.
    min_agreement: float = 0.2  # Box IoU with the first pass, under which the second has lost the target.


def is_small(box: np.ndarray, settings: ZoomSettings = ZoomSettings()) -> bool:
    """Tell whether a target that starts in this box could get a second pass."""
    return bool(boxes.area(box) < settings.max_size**2)


def zoom_window(steps: Sequence[Step], settings: ZoomSettings = ZoomSettings()) -> Region | None:
    """Give the window around everywhere that the first pass went, or None if a second pass is not worth making."""
    track, (height, width) = np.array([steps[0].box, *(step.modal_box for step in steps)]), steps[0].mask["size"]
    size = float(np.sqrt(boxes.area(track[0])))
    sides = boxes.corners(track)
    envelope = boxes.convert([*np.nanmin(sides[:, :2], 0), *np.nanmax(sides[:, 2:], 0)], "xyxy", "xywh")
    margin = max(settings.margin_sizes * size, settings.min_margin)
    x, y, across, down = boxes.snap(boxes.expand(envelope, [margin] * 4), width, height).astype(int).tolist()
    is_tight = across * down < settings.max_share * width * height
    return (x, y, across, down) if len(steps) > 1 and is_small(track[0], settings) and is_tight else None


def merge_passes(
    first: Sequence[Step], zoomed: Sequence[Step], window: Region, settings: ZoomSettings = ZoomSettings()
) -> list[Step]:
    """Take each frame from the zoomed pass, unless that has lost the target."""
    x, y, across, down = window
    (height, width), shift = first[0].mask["size"], np.array([x, y, 0, 0])
    merged = [first[0]]
    for wide, close in zip(first[1:], zoomed[1:], strict=True):
        if boxes.present(close.modal_box) and boxes.iou(close.box + shift, wide.box) >= settings.min_agreement:
            mask = np.pad(masks.decode(close.mask), ((y, height - y - down), (x, width - x - across)))
            merged.append(
                replace(close, box=close.box + shift, modal_box=close.modal_box + shift, mask=masks.encode(mask))
            )
        else:
            merged.append(wide)
    return merged
