"""What crosses between the host and the device."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tracker.sam.model import Decoded, SamModel
from tracker.sam.results import Prediction

ABSENT_LOGIT = -1024.0


def resize(images: Tensor, size: int | tuple[int, int], antialias: bool = False) -> Tensor:
    """Resize `(B, C, H, W)` bilinearly."""
    shape = (size, size) if isinstance(size, int) else size
    if images.shape[-2:] == shape:
        return images
    shrinks = images.shape[-2] > shape[0] or images.shape[-1] > shape[1]  # Antialiasing changes nothing else.
    return functional.interpolate(images, shape, mode="bilinear", antialias=antialias and shrinks)


def to_device(model: SamModel, values: object, dtype: torch.dtype = torch.float32) -> Tensor:
    """Send numbers or an array to the model's device without waiting for it."""
    tensor = torch.from_numpy(np.array(values, order="C")).to(dtype)
    if model.device.type == "cuda":  # A copy from unpinned memory may wait for all the queued work.
        return tensor.pin_memory().to(model.device, non_blocking=True)
    return tensor.to(model.device)


def send_to_host(model: SamModel, decoded: Decoded, sizes: Sequence[tuple[int, int]]) -> Callable[[], list[Prediction]]:
    """Start to bring a batch to the host. The call that finishes it is the one place where a frame waits."""
    present = decoded.object_scores > 0
    logits = torch.where(present[:, None, None, None], decoded.logits, ABSENT_LOGIT)
    pointers = torch.where(present[:, None, None], decoded.pointers, model.no_object_pointer)
    masks = [resize(row[None], size)[0] > 0 for row, size in zip(logits, sizes, strict=True)]
    numbers = torch.cat([decoded.object_scores[:, None], decoded.ious, logits.amax((2, 3))], 1)
    numbers, *masks = (tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in (numbers, *masks))
    arrival = torch.cuda.current_stream(model.device).record_event() if logits.is_cuda else None

    def collect() -> list[Prediction]:
        if arrival is not None:
            arrival.synchronize()
        figures, count = numbers.numpy().copy(), logits.shape[1]  # Copies, because pinned memory is scarce.
        return [
            Prediction(
                masks=candidates.numpy().copy(),
                ious=figures[index, 1 : 1 + count],
                visibles=figures[index, 1 + count :] > 0,
                choice=int(figures[index, 1 : 1 + count].argmax()),
                object_score=float(figures[index, 0]),
                logits=logits[index],
                pointers=pointers[index],
                activation=decoded.activation[index],
            )
            for index, candidates in enumerate(masks)
        ]

    return collect
