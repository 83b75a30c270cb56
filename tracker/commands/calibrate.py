"""`hotc-modal calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from loaders.options import (
    AnnotationsOption,
    MosaicOffsetOption,
    SensorOption,
    SplitOption,
    VideosOption,
    open_from_options,
)


def command(
    root: Annotated[
        Path, typer.Argument(help="Videos with official boxes. Its training split is used, if it has one.")
    ],
    out: Annotated[Path, typer.Option(help="The JSON file to write, for `track --calibration`.")],
    run: Annotated[Path | None, typer.Option(help="A run folder of these videos. Without it, their own masks.")] = None,
    annotations: AnnotationsOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """Fit the offset between mask boxes and a dataset's official boxes, and test it on held-out title families."""
    from hotc_modal.terminal import console
    from tracker.hyperdam.calibration import calibrate, read_offsets
    from tracker.runs.folder import open_run

    if (out := out.expanduser()).exists():
        read_offsets(out)  # Only an earlier calibration may be replaced.
    data = open_from_options(
        root, split=split, videos=videos, sensor=sensor, mosaic_offset=mosaic_offset, annotations=annotations
    )
    fitted = calibrate(data, open_run(run) if run else None)
    fitted.save(out)
    sides = ", ".join(
        f"{side} {offset:+g}" for side, offset in zip(("left", "top", "right", "bottom"), fitted.offsets, strict=True)
    )
    console().print(
        f"Outward offsets in pixels, from {fitted.videos} {'simulated ' * fitted.simulated}videos: {sides}",
        f"AUC gain on held-out title families [95% interval]: {fitted.gain}",
        f"Use them with --calibration {out}"
        if fitted.is_helpful
        else f"That is no clear gain, so {out} changes no box",
        sep="\n",
    )
