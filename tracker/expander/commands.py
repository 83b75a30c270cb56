"""`hotc-modal train expander`, `train builtin-expander` and `expanders`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loaders.options import (
    AnnotationsOption,
    MosaicOffsetOption,
    SensorOption,
    SplitOption,
    VideosOption,
    open_from_options,
)
from tracker.options import DeviceOption, DtypeOption, ModelOption, ResolutionOption
from tracker.training.command_line import SamplesOption, ValidationShareOption, report

OutOption = Annotated[Path, Option(help="The head's folder. The same command resumes the run in it.")]
StepsOption = Annotated[int | None, Option(min=1, help="Stretch the schedule to this many steps.")]
_COLUMNS = {"auc": "AUC", "hidden_iou": "IoU, partly hidden", "clear_auc": "AUC, unoccluded"}


def train(
    root: Annotated[Path, Argument(help="A dataset with masks and amodal boxes, or MOVi-MC-AC.")],
    out: OutOption,
    model: ModelOption = None,
    resolution: ResolutionOption = None,
    preset: Annotated[str, Option(help="paper; narrow, for a CPU; or geometry, which fits any SAM.")] = "paper",
    start: Annotated[str | None, Option(metavar="PATH|builtin", help="A head to fine-tune.")] = None,
    cache: Annotated[Path | None, Option(help="Where SAM's outputs are kept.  [default: OUT/cache]")] = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    annotations: AnnotationsOption = None,
    validation_share: ValidationShareOption = 0.2,
    least_threshold: Annotated[float, Option(help="The lowest confidence threshold to choose.")] = 0.3,
    steps: StepsOption = None,
    batch_size: SamplesOption = None,
    learning_rate: float | None = None,
    precision: Annotated[str, Option(help="The head's: auto, float32 or bfloat16.")] = "auto",
    seed: int = 0,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    workers: Annotated[int | None, Option(help="Processes that read the cache. Default: up to 8 for a GPU.")] = None,
) -> None:
    """Train the amodal expander on frozen SAM."""
    data = open_from_options(
        root, split=split, videos=videos, annotations=annotations, sensor=sensor, mosaic_offset=mosaic_offset
    )
    from tracker.expander.training import train_expander

    result = train_expander(
        data,
        out,
        model=model,
        resolution=resolution,
        preset=preset,
        start=start,
        cache=cache,
        validation=validation_share,
        least_threshold=least_threshold,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        precision=precision,
        seed=seed,
        device=device,
        dtype=dtype,
        workers=workers,
    )
    report(out, result.summary())


def train_builtin(
    out: OutOption,
    sequences: Annotated[int, Option(min=10, help="Simulated mask sequences of 64 frames.")] = 3500,
    steps: StepsOption = None,
) -> None:
    """Rebuild the builtin expander, from simulated masks alone."""
    from tracker.expander import rebuilding

    report(out, rebuilding.train_builtin(out, sequences, steps).summary())


def compare(
    root: Annotated[Path, Argument(help="Videos with true boxes. Masks tell hidden frames from unoccluded ones.")],
    cache: Annotated[Path, Option(help="Where SAM's outputs are kept. Training's cache will do.")],
    expander: Annotated[
        list[str] | None, Option(metavar="PATH|builtin", help="A head; repeat for more.  [default: builtin]")
    ] = None,
    model: ModelOption = None,
    resolution: ResolutionOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    annotations: AnnotationsOption = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare amodal expanders on one run of SAM, beside none and a simple rule."""
    data = open_from_options(
        root, split=split, videos=videos, annotations=annotations, sensor=sensor, mosaic_offset=mosaic_offset
    )
    from hotc_modal.terminal import Table
    from tracker.expander import comparison
    from tracker.sam.loading import load_engine

    engine = load_engine(model, resolution=resolution, device=device, dtype=dtype)
    result = comparison.compare(data, expander or ["builtin"], engine, cache)
    if as_json:
        print(json.dumps(result))
        return
    table = Table("", ["Expander", *_COLUMNS.values()], [])
    for name, scores in result["scores"].items():
        table.rows.append([name, *(f"{scores[column]:.4f}" if column in scores else "-" for column in _COLUMNS)])
    print(table)
    counts = "{videos} videos, {frames} frames: {hidden} partly hidden, {clear} unoccluded.".format(**result["counts"])
    print(counts + (" Simulated." if any(video.simulated for video in data) else ""))
