"""How well doubt finds wrong masks, judged on videos that have true ones."""

from collections.abc import Iterable

import numpy as np

from annotator.doubt import Cue, Evidence, rank
from annotator.measures import measure
from hotc_modal import masks
from hotc_modal.errors import HotcError
from hotc_modal.terminal import progress
from hotc_modal.timing import Row, Setup
from loaders.dataset import Dataset
from loaders.video import Video
from tracker.track import Track

BAD_IOU = 0.5


def doubt_and_truth(tracked: Iterable[tuple[Video, Track]]) -> tuple[np.ndarray, np.ndarray]:
    """Give each labelled frame's doubt, without the official-box cue, and whether its mask is in fact bad."""
    doubts, bad = [], []
    for video, track in tracked:
        found = list(track.masks or ())
        measures = np.concatenate([measure(video, frame, mask, None) for frame, mask in enumerate(found)])
        evidence = Evidence(np.arange(len(found)), measures, track.scores, np.zeros(len(found), bool))
        for frame, doubt in enumerate(rank(evidence, without=(Cue.OUTSIDE,))[0]):
            if (truth := video.mask(frame)) is not None:
                doubts.append(doubt)
                bad.append(masks.iou(found[frame], truth) < BAD_IOU)
    return np.array(doubts), np.array(bad, bool)


def auroc(doubts: np.ndarray, bad: np.ndarray) -> float:
    """Give the chance that a bad frame is doubted more than a good one, counting a tie as half."""
    if bad.all() or not bad.any():
        raise HotcError(f"{bad.sum()} of {len(bad)} frames are bad, and an AUROC needs both kinds; give more videos")
    good = np.sort(doubts[~bad])
    below, up_to = np.searchsorted(good, doubts[bad], "left"), np.searchsorted(good, doubts[bad], "right")
    return float((below + up_to).mean() / (2 * len(good)))


def doubt_row(setup: Setup, data: Dataset) -> Row:
    """Propose masks with DAM4SAM, and give the time that doubting one takes, with the AUROC as its note."""
    from tracker.registry import load_tracker
    from tracker.sam.loading import OPEN_MODEL

    videos = [video for video in data if video.labelled.any()]
    if not videos:
        raise HotcError(f"{setup.data}: has no true masks to judge proposals by; give videos that have some")
    model = setup.model or OPEN_MODEL
    tracker = load_tracker("dam4sam", model, resolution=setup.resolution, device=setup.device, dtype=setup.dtype)
    tracked = []
    with progress("Proposing", sum(map(len, videos))) as advance:
        for video, result in tracker.track_many(videos, advance=advance):
            if isinstance(result, Exception):
                raise result
            tracked.append((video, result))
    started = setup.clock()
    doubts, bad = doubt_and_truth(tracked)
    seconds = (setup.clock() - started) / len(bad)
    kind = "simulated" if any(video.simulated for video in videos) else "real"
    note = f"AUROC {auroc(doubts, bad):.3f} over {bad.sum()} bad of {len(bad)} frames; {kind}"
    return Row("doubt", "measure and rank", seconds, "frame", note=note)
