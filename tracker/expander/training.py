"""Training the expander from the dataset API, on the shared loop."""

import gc
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from hotc_modal import terminal
from hotc_modal.errors import DataError, HotcError, ModelError
from hotc_modal.files import StrPath
from loaders.folds import check_fittable, training_split
from loaders.video import Video
from tracker.expander.cache import Cache, has_truth
from tracker.expander.head import FORMAT, Head
from tracker.expander.loading import check_sam, read_head, sam_identity, weights_digest
from tracker.expander.presets import PRESETS
from tracker.expander.recordings import Recording
from tracker.expander.samples import Sampler, loss
from tracker.expander.validation import validate
from tracker.launch import is_leader
from tracker.sam.loading import load_engine
from tracker.training.folder import Progress
from tracker.training.loop import Task, check_start, fit, seeded
from tracker.training.processes import Processes
from tracker.training.validation_share import set_aside


def train_expander(
    data: Iterable[Video],
    out: StrPath = "expander-model",
    *,
    model: StrPath | None = None,
    resolution: int | None = None,
    preset: str = "paper",
    start: StrPath | None = None,
    cache: StrPath | None = None,
    validation: Iterable[Video] | float = 0.2,
    least_threshold: float = 0.3,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    precision: str = "auto",
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    workers: int | None = None,
    progress: bool = True,
) -> Progress:
    """Train into `out`, or resume the run there. `load_tracker(..., expander=out)` then tracks with the result.

    `data` needs masks and amodal boxes; of several splits, only `training` is used. `model`, `resolution` and `dtype`
    are frozen SAM's, whose outputs go to `cache`, by default `out/cache`. `preset` is `paper`, `narrow` or `geometry`.
    `start` is a head to fine-tune: `builtin`, or a folder. `validation` is the videos that choose the weights and the
    threshold, or the share of `data` to hold out for that by title family; with 0 the last weights are kept, with
    the threshold they started with. Raising `least_threshold` trades gain on hidden frames for safety on videos unlike
    those. `steps` stretches the whole schedule.
    """
    if preset not in PRESETS:
        raise HotcError(f"unknown preset {preset!r}; use one of {', '.join(PRESETS)}")
    if not 0 <= least_threshold < 1:
        raise HotcError(f"the least threshold is {least_threshold}; give a confidence from 0 to below 1")
    config, recipe = PRESETS[preset]
    recipe = recipe.changed(steps, batch_size=batch_size, learning_rate=learning_rate, precision=precision, seed=seed)
    check_start(recipe, out, processes := Processes(device), workers)
    speaks = progress and is_leader()
    training, held = _divide(data, validation, speaks)
    with seeded(seed):
        head = Head(config)
    trained_on = None if start is None else _start_from(head, start, preset)
    head.threshold.clamp_(min=least_threshold)

    engine = load_engine(model, resolution=resolution, device=processes.device, dtype=dtype)
    check_sam(start or "", trained_on, engine)
    store = Cache(Path(out) / "cache" if cache is None else Path(cache), engine)
    # Runs of neighbours, because the objects of one MOVi scene share their files.
    videos, count, rank = [*training, *held], processes.count, processes.rank
    store.fill(videos[len(videos) * rank // count : len(videos) * (rank + 1) // count], speaks)
    processes.wait()
    learned, scored, sam = store.recordings(training), store.recordings(held), sam_identity(engine)
    del store, engine  # SAM's memory is the head's from here on.
    gc.collect()  # Compiled layers refer back to their model.

    identity = {
        "sam": sam,
        "least_threshold": least_threshold,
        "training_data": _digest(learned),
        "validation_data": _digest(scored),
        "start": None if start is None else weights_digest(head),
    }
    stored = {"head": asdict(config), "sam": sam if config.blocks else None}
    check = partial(validate, scored, least=least_threshold) if scored else None
    task = Task(head, FORMAT, stored, Sampler(learned, config.blocks > 0), loss, check, identity)
    return fit(task, recipe, out, device=device, workers=workers, progress=progress)


def _start_from(head: Head, start: StrPath, preset: str) -> dict[str, Any] | None:
    """Copy a head of the same size, or a geometry-only one, whose layers then stay fixed. Give its SAM."""
    earlier, trained_on = read_head(start)
    if earlier.config != head.config and (earlier.config.blocks or earlier.config.hidden != head.config.hidden):
        raise ModelError(f"{start}: this head is not of the {preset} size; give the --preset it was trained with")
    head.load_state_dict(earlier.state_dict(), strict=False)
    if head.body is not None and earlier.body is None:
        # Or a few videos would make it forget the many changes of shape that are not occlusions.
        head.requires_grad_(False)
        head.body.requires_grad_(True)
    return trained_on


def _divide(
    data: Iterable[Video], validation: Iterable[Video] | float, speaks: bool
) -> tuple[Sequence[Video], Sequence[Video]]:
    videos = _labelled(training_split(data), speaks)
    if not isinstance(validation, int | float):
        held = _labelled(validation, speaks)
        trained = {(video.name, video.imagery.fingerprint()) for video in videos}
        if both := [video.name for video in held if (video.name, video.imagery.fingerprint()) in trained]:
            raise DataError(f"{both[0]}: is among the training videos too; validate on other videos")
        return videos, held
    return set_aside(videos, validation)


def _labelled(data: Iterable[Video], speaks: bool) -> list[Video]:
    videos, kept = list(data), []
    check_fittable(videos)
    with terminal.progress("Reading labels", len(videos), speaks) as advance:
        for video in videos:
            if video.labelled.any() and has_truth(video):
                kept.append(video)
            advance(1)
    if not kept:
        raise DataError(
            f"none of the {len(videos)} videos has masks, amodal boxes and an initial box; "
            "join a release's masks by --annotations, or choose other videos"
        )
    if speaks and len(kept) < len(videos):
        terminal.console(stderr=True).print(
            f"Left out {len(videos) - len(kept)} of {len(videos)} videos, which lack masks, boxes or an initial box"
        )
    return kept


def _digest(recordings: Sequence[Recording]) -> str:
    digest = hashlib.sha256()
    for each in recordings:
        digest.update(each.found.tobytes() + each.modal.tobytes() + each.amodal.tobytes())
    return f"{len(recordings)} videos ({digest.hexdigest()[:12]})"
