"""`hotc-modal track`."""

from pathlib import Path
from typing import Annotated

import typer

from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption, open_from_options
from tracker.options import (
    BatchSizeOption,
    BoxOption,
    CalibrationOption,
    DeviceOption,
    DtypeOption,
    ExpanderOption,
    FastOption,
    MaxFramesOption,
    ModelOption,
    ResolutionOption,
    parse_box,
)


def command(
    source: Annotated[Path, typer.Argument(help="A HOTC tree, a packed cache, a folder of frames or a video file.")],
    out: Annotated[Path, typer.Option(help="The run folder. Running again resumes.")],
    tracker: Annotated[str, typer.Option(help="sam, dam4sam, hyperdam, hyperdam-plus or hymamba.")] = "hyperdam",
    model: ModelOption = None,
    resolution: ResolutionOption = None,
    box: BoxOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    max_frames: MaxFramesOption = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    expander: ExpanderOption = None,
    calibration: CalibrationOption = None,
    causal: Annotated[bool, typer.Option("--causal", help="Let no later frame change a box.")] = False,
    fast: FastOption = False,
    batch_size: BatchSizeOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """Track videos into a run folder: boxes, masks, events, and a submission for a whole split."""
    from hotc_modal.terminal import console
    from tracker.runs.settings import RunOptions
    from tracker.runs.tracking import track_into

    options = RunOptions(
        tracker=tracker,
        model=model,
        resolution=resolution,
        dtype=dtype,
        expander=expander,
        calibration=calibration,
        causal=causal,
        fast=fast,
        max_frames=max_frames,
        device=device,
        batch_size=batch_size,
    )
    start = parse_box(box)
    data = open_from_options(source, split=split, videos=videos, sensor=sensor, mosaic_offset=mosaic_offset)
    if summary := track_into(out.expanduser(), data, options, start):
        console().print(*summary.lines(out), sep="\n")
        if summary.failed:
            raise typer.Exit(1)
