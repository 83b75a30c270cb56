"""Training HyMamba from the dataset API, on the shared loop."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import StrPath
from hotc_modal.metrics import Scores, score_video
from loaders.folds import check_fittable, training_split
from loaders.video import Video
from tracker.base import Job
from tracker.hymamba.config import Config
from tracker.hymamba.follower import Follower
from tracker.hymamba.loss import clip_loss
from tracker.hymamba.model import FORMAT, HyMamba
from tracker.hymamba.presets import PRESETS
from tracker.hymamba.samples import Sampler, Source
from tracker.hymamba.sutrack import find_checkpoint, load_checkpoint
from tracker.hymamba.tracking import HyMambaTracker
from tracker.training.folder import Progress
from tracker.training.loop import Task, check_start, fit, seeded
from tracker.training.processes import Processes
from tracker.training.validation_share import set_aside


def train_hymamba(
    data: Iterable[Video],
    out: StrPath = "hymamba-model",
    *,
    preset: str = "paper",
    base: StrPath | None = None,
    train_base: bool = False,
    settings: Mapping[str, Any] | None = None,
    validation: Iterable[Video] | float = 0.1,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    precision: str = "auto",
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    progress: bool = True,
) -> Progress:
    """Train into `out`, or resume the run there. `load_tracker("hymamba", model=out)` then tracks with the result.

    Of a dataset with several splits, only `training` is used. `preset` is `paper`, `t224` or `small`, and `settings`
    changes fields of its `Config`. `base` is the path of a SUTrack checkpoint, in place of the preset's from the Hub.
    It stays frozen unless `train_base`; `small` has no checkpoint, so it always trains its base. `validation` is the
    videos that choose the best weights, or the share of `data` to hold out for that by title family; with 0 the last
    weights are kept. `steps` stretches the whole schedule.
    """
    if preset not in PRESETS:
        raise HotcError(f"unknown preset {preset!r}; use one of {', '.join(PRESETS)}")
    chosen = PRESETS[preset]
    config, base = chosen.config.changed(settings or {}), base or chosen.base
    recipe = chosen.recipe.changed(
        steps, batch_size=batch_size, learning_rate=learning_rate, precision=precision, seed=seed
    )
    check_start(recipe, out, Processes(device), workers)

    training, held = _divide(data, validation, config)
    if config.reads_cubes:
        config = replace(config, sensors=tuple(sorted({str(source.video.sensor) for source in training})))
    held = _scorable(held, config)
    with seeded(seed):
        model = HyMamba(config)
    identity = {
        "training_data": _digest(training),
        "validation_data": _digest(held),
        "train_base": train_base or not base,
    }
    if base:
        load_checkpoint(path := find_checkpoint(base), model.encoder, model.head)
        with path.open("rb") as file:
            identity["base"] = hashlib.file_digest(file, "sha256").hexdigest()
        if not train_base:
            model.freeze_base()
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise HotcError("without ASD and SSI only the base is left to train; add --train-base")
    validate = partial(_validate, held) if held else None
    task = Task(model, FORMAT, asdict(config), Sampler(training, config), clip_loss, validate, identity)
    return fit(task, recipe, out, device=device, workers=workers, progress=progress)


def _divide(
    data: Iterable[Video], validation: Iterable[Video] | float, config: Config
) -> tuple[list[Source], list[Source]]:
    sources = _sources(training_split(data), config)
    if not isinstance(validation, int | float):
        held = _sources(validation, config)
        trained = {(source.video.split, source.video.name, source.truth.tobytes()) for source in sources}
        for source in held:
            if (source.video.split, source.video.name, source.truth.tobytes()) in trained:
                raise DataError(f"{source.video.name}: is among the training videos too; validate on other videos")
        return sources, held
    aside = set(set_aside([source.video for source in sources], validation)[1])
    return [s for s in sources if s.video not in aside], [s for s in sources if s.video in aside]


def _sources(data: Iterable[Video], config: Config) -> list[Source]:
    videos = list(data)
    check_fittable(videos)
    if not videos:
        raise DataError("there are no videos to train or validate on; check the selection")
    sources = []
    for video in videos:
        if config.reads_cubes and not video.has_cubes:
            raise DataError(f"{video.name}: has no cubes; add its mosaics, leave it out, or use --set cubes=false")
        if config.reads_cubes and video.sensor not in config.sensors:
            raise DataError(f"{video.name}: its sensor is not in the setting sensors; leave it out with --sensor")
        if (source := Source.of(video, config)) is None:
            raise DataError(
                f"{video.name}: has true boxes for fewer than {config.search_frames} frames; "
                "choose videos with ground truth by --split or --videos"
            )
        sources.append(source)
    return sources


def _scorable(held: list[Source], config: Config) -> list[Source]:
    """Find out now, not an epoch later, whether every validation video can be tracked."""
    for source in held:
        Job.of(source.video)
        if config.reads_cubes and source.video.sensor not in config.sensors:
            raise DataError(
                f"{source.video.name}: would validate, but no {source.video.sensor} video is left to train on; "
                "add some, or train without validation by --validation-share 0"
            )
    return held


def _digest(sources: Sequence[Source]) -> str:
    """Identify videos by names and boxes, so that a run can move between a tree and its packed cache."""
    digest = hashlib.sha256()
    for source in sources:
        digest.update(source.video.name.encode() + source.truth.tobytes() + source.search_frames.tobytes())
    return f"{len(sources)} videos ({digest.hexdigest()[:12]})"


def _validate(held: Sequence[Source], model: HyMamba) -> dict[str, float]:
    truth, per_video = {source.video: source.truth for source in held}, {}
    for video, track in HyMambaTracker(Follower(model)).track_many(truth):
        if isinstance(track, Exception):
            raise track
        per_video[f"{video.split}/{video.name}"] = score_video(track.boxes, truth[video], name=video.name)
    scores = Scores(per_video)
    return {"auc": scores.auc, "dp20": scores.dp20}
