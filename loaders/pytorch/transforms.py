"""Transforms that move a sample's cube, false colour, mask and boxes together.

A clip's frames all move alike. Chance comes from torch's generator, which a DataLoader seeds in each worker. The
amodal box is never cut to the picture, since it marks the whole target; the modal box stays its mask's tight box.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hotc_modal import boxes
from hotc_modal.errors import HotcError
from loaders.video import Region

Sample = dict[str, Any]
IMAGE_FIELDS = ("cube", "false_color", "mask")
BOX_FIELDS = ("modal_box", "amodal_box")


class Crop(ABC):
    """Cuts out a window of `size`, one side or `(width, height)`. It stays inside the frame, and is never larger.

    As a dataset's first transform it is applied while reading, so that only those tiles of a packed cube are decoded.
    """

    def __init__(self, size: int | tuple[int, int]) -> None:
        self.size = _width_and_height(size)

    def __call__(self, sample: Sample) -> Sample:
        return cut(sample, self.window(sample, *_frame_size(sample)))

    def window(self, sample: Sample, width: int, height: int) -> Region:
        """Choose the window in a frame of this size."""
        size = np.minimum(self.size, (width, height))
        room = (width, height) - size
        x, y = np.floor(self._corner(sample, size, room)).clip(0, room).astype(int).tolist()
        return x, y, int(size[0]), int(size[1])

    @abstractmethod
    def _corner(self, sample: Sample, size: np.ndarray, room: np.ndarray) -> np.ndarray: ...


class RandomCrop(Crop):
    """A window anywhere in the frame."""

    def _corner(self, sample: Sample, size: np.ndarray, room: np.ndarray) -> np.ndarray:
        return torch.rand(2).numpy() * (room + 1)


class TargetCrop(Crop):
    """A window around the target, moved by up to `jitter` of its sides so that the target is not always central.

    It follows the amodal box, else the modal box or mask. A clip's window is centred on the target's whole path.
    Where there is no target, it is the frame's centre.
    """

    def __init__(self, size: int | tuple[int, int], jitter: float = 0.0) -> None:
        super().__init__(size)
        self.jitter = jitter

    def _corner(self, sample: Sample, size: np.ndarray, room: np.ndarray) -> np.ndarray:
        shift = (2 * torch.rand(2).numpy() - 1) * self.jitter * size + 0.5
        fields = [field for field in ("amodal_box", "modal_box", "mask") if field in sample]
        if not fields:
            raise HotcError("TargetCrop needs to know where the target is; add amodal_box, modal_box or mask to fields")
        for field in fields:
            values = sample[field].numpy()
            found = (boxes.from_mask(values) if field == "mask" else values).reshape(-1, 4)
            if len(corners := boxes.corners(found[boxes.present(found)])):
                return (corners[:, :2].min(0) + corners[:, 2:].max(0) - size) / 2 + shift
        return room / 2 + shift


class RandomFlip:
    """Mirrors left to right, or with `vertical` top to bottom."""

    def __init__(self, probability: float = 0.5, vertical: bool = False) -> None:
        self.probability, self.vertical = probability, vertical

    def __call__(self, sample: Sample) -> Sample:
        if torch.rand(()) >= self.probability:
            return sample
        axis = int(self.vertical)
        side = _frame_size(sample)[axis]

        def mirror(box: Tensor) -> Tensor:
            box = box.clone()
            box[..., axis] = side - box[..., axis] - box[..., axis + 2]
            return box

        return _moved(sample, lambda image: image.flip(-1 - axis), mirror)


class Resize:
    """Stretches to `size`, one side or `(width, height)`: masks by the nearest pixel, the rest bilinearly."""

    def __init__(self, size: int | tuple[int, int]) -> None:
        self.size = _width_and_height(size)

    def __call__(self, sample: Sample) -> Sample:
        scale = (torch.tensor(self.size) / torch.tensor(_frame_size(sample))).repeat(2)
        return _moved(sample, self._resized, lambda box: box * scale)

    def _resized(self, image: Tensor) -> Tensor:
        shape = self.size[::-1]
        planes = image.reshape(1, -1, *image.shape[-2:]).float()
        if image.dtype == torch.bool:
            planes = functional.interpolate(planes, shape, mode="nearest-exact")
        else:
            planes = functional.interpolate(planes, shape, mode="bilinear", antialias=True)
        planes = planes if image.is_floating_point() else planes.round()
        return planes.to(image.dtype).reshape(*image.shape[:-2], *shape)


def cut(sample: Sample, window: Region) -> Sample:
    """Keep only a window of a sample."""
    x, y, width, height = window
    sample = _moved(
        sample,
        lambda image: image[..., y : y + height, x : x + width].contiguous(),
        lambda box: box - torch.tensor([x, y, 0, 0]),
    )
    if "modal_box" in sample and "mask" not in sample:
        sample["modal_box"] = torch.from_numpy(boxes.clip(sample["modal_box"].numpy(), width, height)).float()
    return sample


def tight_boxes(masks: Tensor) -> Tensor:
    """Give `(..., 4)` float32 boxes of `(..., H, W)` masks."""
    return torch.from_numpy(boxes.from_mask(masks.numpy())).float()


def _moved(sample: Sample, move_image: Callable[[Tensor], Tensor], move_box: Callable[[Tensor], Tensor]) -> Sample:
    moved = sample | {field: move_image(sample[field]) for field in IMAGE_FIELDS if field in sample}
    moved |= {field: move_box(sample[field]) for field in BOX_FIELDS if field in sample}
    if "modal_box" in moved and "mask" in moved:
        moved["modal_box"] = tight_boxes(moved["mask"])
    return moved


def _frame_size(sample: Sample) -> tuple[int, int]:
    for field in IMAGE_FIELDS:
        if field in sample:
            return sample[field].shape[-1], sample[field].shape[-2]
    raise HotcError("this transform needs a picture to work on; add cube, false_color or mask to fields")


def _width_and_height(size: int | tuple[int, int]) -> tuple[int, int]:
    sides = np.asarray(size)
    if sides.shape not in ((), (2,)) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise HotcError(f"the size is {size!r}; give one side or (width, height) in whole pixels")
    width, height = np.broadcast_to(sides, 2).tolist()
    return width, height
