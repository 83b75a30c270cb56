"""The stock predictors, as generators of one video's mask logits. They get the input tensors that our engine makes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
import transformers
from torch import Tensor

from hotc_modal import boxes
from loaders.video import Video
from tracker.sam.model import BOX_END, BOX_START, Stock

Pixels = Callable[[np.ndarray], Tensor]


@torch.inference_mode()
def transformers_logits(network: Stock, pixels: Pixels, video: Video) -> Iterator[Tensor]:
    """Stream a video through transformers' predictor, giving `(1, 1, 4G, 4G)` for each frame."""
    is_sam2 = network.config.model_type == "sam2_video"
    kind = transformers.Sam2VideoInferenceSession if is_sam2 else transformers.Sam3TrackerVideoInferenceSession
    devices = dict.fromkeys(("inference_device", "inference_state_device", "video_storage_device"), network.device)
    session = kind(video_height=video.height, video_width=video.width, dtype=network.dtype, **devices)
    corners = _relative_corners(video).view(1, 1, 2, 2) * network.config.image_size
    prompt = {"point_coords": corners, "point_labels": torch.tensor([[[BOX_START, BOX_END]]])}
    session.add_point_inputs(session.obj_id_to_idx(1), 0, prompt)
    session.obj_with_new_inputs = [1]
    for index in range(len(video)):
        yield network(session, frame=pixels(video.false_color(index))).pred_masks


def build_meta_tracker(device: torch.device, compiled: bool = False) -> Stock:
    """Build the predictor of the `sam3` package, with random weights, and undo what that does to the whole process."""
    with _settings_kept(), warnings.catch_warnings(action="ignore"):
        from sam3.model_builder import build_tracker

        tracker = build_tracker(False, with_backbone=True, compile_mode="max-autotune" if compiled else None)
        tracker.bf16_context.__exit__(None, None, None)
    if compiled:
        tracker.compile_all_components = True
        tracker._compile_all_components()
    return tracker.to(device).eval()


def meta_logits(tracker: Stock, pixels: Pixels, video: Video, dtype: torch.dtype) -> Iterator[Tensor]:
    """Track with Meta's predictor. In bfloat16 it runs as its package would have it: under autocast, with TF32."""
    device, is_reduced = tracker.device, dtype != torch.float32

    def propagate() -> Iterator[Tensor]:
        state = tracker.init_state(video.height, video.width, len(video))
        state |= {"images": _Frames(pixels, video), "storage_device": device}
        tracker.add_new_points_or_box(state, 0, 1, box=_relative_corners(video))
        for output in tracker.propagate_in_video(state, 0, None, False, tqdm_disable=True, propagate_preflight=True):
            yield output[2]

    frames = propagate()
    for _ in range(len(video)):
        with _settings_kept(), torch.autocast(device.type, dtype, enabled=is_reduced):
            torch.backends.cuda.matmul.allow_tf32 = is_reduced
            logits = next(frames)
        yield logits


@dataclass
class _Frames:
    """Stands in for the tensor of all frames that Meta's predictor loads before it starts."""

    pixels: Pixels
    video: Video

    def __getitem__(self, index: int) -> Tensor:
        return self.pixels(self.video.false_color(index))[0]


@contextmanager
def _settings_kept() -> Iterator[None]:
    backends = torch.backends
    before = backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32
    try:
        yield
    finally:
        backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32 = before


def _relative_corners(video: Video) -> Tensor:
    assert video.init_box is not None
    return torch.tensor(boxes.corners(video.init_box) / (2 * [video.width, video.height])).float()
