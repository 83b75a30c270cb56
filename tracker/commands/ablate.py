"""`hotc-modal ablate`."""

from pathlib import Path
from typing import Annotated

import typer

from hotc_modal.errors import DataError
from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption, open_from_options
from tracker.options import (
    BatchSizeOption,
    CalibrationOption,
    DeviceOption,
    DtypeOption,
    ExpanderOption,
    FastOption,
    MaxFramesOption,
    ModelOption,
    ResolutionOption,
)


def command(
    root: Annotated[Path, typer.Argument(help="Videos with official boxes.")],
    out: Annotated[Path, typer.Option(help="For each row's boxes, the table and the report. Running again resumes.")],
    model: ModelOption = None,
    resolution: ResolutionOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    max_frames: MaxFramesOption = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    expander: ExpanderOption = None,
    calibration: CalibrationOption = None,
    fast: FastOption = False,
    batch_size: BatchSizeOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """Score DAM4SAM and each part that HyperDAM and hyperdam-plus add to it, sharing the work between rows."""
    from hotc_modal.files import write_text
    from hotc_modal.terminal import console
    from loaders.folds import check_fittable

    data = open_from_options(root, split=split, videos=videos, sensor=sensor, mosaic_offset=mosaic_offset)
    check_fittable(data)
    if unscored := [video.name for video in data if video.amodal_boxes is None]:
        raise DataError(f"{unscored[0]}: has no official boxes to score against; choose a --split that has them")

    from tracker.hyperdam.ablation import ablate, gain_table
    from tracker.hyperdam.loading import load_sam_tracker
    from tracker.scoring.report import write_report
    from tracker.scoring.tables import caption

    options = {"resolution": resolution, "device": device, "dtype": dtype, "fast": fast, "batch_size": batch_size}
    tracker = load_sam_tracker("hyperdam-plus", model, expander, calibration, causal=False, **options)
    rows = ablate(tracker, data, out := out.expanduser(), max_frames)
    text = f"{gain_table(rows)}\n\n{caption(rows)}"
    write_text(out / "ablation.txt", text + "\n")
    console().print(text, f"Plots and scores by video: {write_report(rows, out / 'report')}", sep="\n")
