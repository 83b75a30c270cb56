"""Heads side by side on one run of SAM."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from hotc_modal.errors import DataError
from loaders.video import Video
from tracker.expander.baseline import last_full_size
from tracker.expander.cache import Cache, has_truth
from tracker.expander.expansion import gate
from tracker.expander.loading import load_expander
from tracker.expander.validation import figures, frame_kinds, proposals
from tracker.sam.engine import Engine


def compare(
    data: Iterable[Video], sources: Sequence[str], engine: Engine, cache: Path, progress: bool = True
) -> dict[str, dict]:
    """Score causal DAM4SAM with no expander, with the last-full-size rule and with each head, and count the frames."""
    expanders = {source: load_expander(source, engine) for source in sources}
    videos = [video for video in data if has_truth(video)]
    if not videos:
        raise DataError("no video has true boxes and an initial box; choose others by --split or --videos")
    store = Cache(cache, engine)
    store.fill(videos, progress)
    recordings = store.recordings(videos)
    offsets = {
        "no expander": [np.zeros_like(each.found) for each in recordings],
        "last full size": [last_full_size(each.found) for each in recordings],
    }
    for source, expander in expanders.items():
        proposed = ((proposals(expander.head, each), each.found) for each in recordings)
        offsets[source] = [gate(sure, shares, found, expander.threshold) for (sure, shares), found in proposed]
    hidden, clear = frame_kinds(recordings)
    return {
        "counts": {"videos": len(videos), "frames": len(clear), "hidden": int(hidden.sum()), "clear": int(clear.sum())},
        "scores": {name: figures(recordings, sides) for name, sides in offsets.items()},
    }
