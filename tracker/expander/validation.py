"""Scoring offsets on recordings, and choosing the confidence threshold."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch

from hotc_modal import boxes
from hotc_modal.metrics import score_video
from tracker.expander.expansion import gate
from tracker.expander.head import Head
from tracker.expander.recordings import Recording
from tracker.expander.samples import head_inputs, stack

# The last one expands nothing, so that a head which only does harm is switched off.
THRESHOLDS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 1.0)
CLEAR_LOSS = 0.001  # The most AUC that a threshold may cost on unoccluded frames.
PARTLY_HIDDEN = 0.9  # The share of the amodal box that the visible part's box covers, under which a frame counts.
_UNOCCLUDED = 0.99
_BATCH = 32


@torch.no_grad()
def proposals(head: Head, recording: Recording) -> np.ndarray:
    """Give `(2, N, 4)` confidences and shares, which are 0 for the first frame and where SAM's mask is empty."""
    answers = np.zeros((2, len(recording.found), 4))
    frames = iter((np.flatnonzero(boxes.present(recording.found[1:])) + 1).tolist())
    while batch := list(islice(frames, _BATCH)):
        inputs = stack([head_inputs(recording, frame, head.body is not None) for frame in batch])
        tensors = {name: torch.from_numpy(values).to(head.threshold.device) for name, values in inputs.items()}
        answers[:, batch] = torch.stack(head.propose(tensors)).cpu().numpy()
    return answers


def frame_kinds(recordings: Sequence[Recording]) -> tuple[np.ndarray, np.ndarray]:
    """Tell, over all frames, which are partly hidden and which unoccluded. An unlabelled frame is neither."""
    seen = np.concatenate([boxes.visibility(each.modal, each.amodal) for each in recordings])
    return (seen > 0) & (seen < PARTLY_HIDDEN), seen >= _UNOCCLUDED


def figures(recordings: Sequence[Recording], offsets: Sequence[np.ndarray]) -> dict[str, float]:
    """Give the videos' mean AUC, and where there are such frames, IoU on partly hidden and AUC on unoccluded ones."""
    tracks = [each.outputs(sides) for each, sides in zip(recordings, offsets, strict=True)]
    aucs = [score_video(track, each.amodal).auc for track, each in zip(tracks, recordings, strict=True)]
    track, truth = np.concatenate(tracks), np.concatenate([each.amodal for each in recordings])
    hidden, clear = frame_kinds(recordings)
    found = {"auc": float(np.mean(aucs))}
    if hidden.any():
        found["hidden_iou"] = float(boxes.iou(track[hidden], truth[hidden]).mean())
    if clear.any():
        found["clear_auc"] = score_video(track[clear], truth[clear]).auc
    return found


def validate(recordings: Sequence[Recording], head: Head, least: float = 0.0) -> dict[str, float]:
    """Set the threshold, from `least` up, with the best AUC of those that spare unoccluded frames. Give its figures."""
    proposed = [(*proposals(head, each), each.found) for each in recordings]
    tried = [
        figures(recordings, [gate(sure, shares, found, threshold) for sure, shares, found in proposed])
        | {"threshold": threshold}
        for threshold in THRESHOLDS
        if threshold >= least
    ]
    plain = tried[-1]
    gentle = [each for each in tried if each.get("clear_auc", 0) >= plain.get("clear_auc", 0) - CLEAR_LOSS]
    best = max(gentle, key=lambda each: (each["auc"], each["threshold"]))
    head.threshold.fill_(best["threshold"])
    return best | {"auc_gain": best["auc"] - plain["auc"]}
