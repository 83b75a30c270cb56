"""Putting a SAM tracker together. What is cheap to check is checked before the model loads."""

from dataclasses import replace
from typing import Any

from hotc_modal.files import StrPath
from tracker.expander.loading import BUILTIN, load_expander, read_head
from tracker.hyperdam.calibration import read_offsets
from tracker.hyperdam.settings import TRACKERS
from tracker.hyperdam.tracking import SamTracker
from tracker.sam.loading import load_engine


def load_sam_tracker(
    name: str,
    model: StrPath | None,
    expander: StrPath | None,
    calibration: StrPath | None,
    causal: bool,
    **engine_options: Any,
) -> SamTracker:
    """See `load_tracker`."""
    parts = replace(TRACKERS[name], calibration=read_offsets(calibration) if calibration else ())
    head = None if expander == "none" else expander or (BUILTIN if name == "hyperdam-plus" else None)
    if head:
        read_head(head)
    engine = load_engine(model, **engine_options)
    return SamTracker(name, engine, parts.causal() if causal else parts, load_expander(head, engine) if head else None)
