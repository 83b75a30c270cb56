"""`hotc-modal render`."""

from pathlib import Path
from typing import Annotated

import typer

from hotc_modal.errors import DataError
from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption, open_from_options


def command(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, folders of box files, or submission CSVs.")],
    out: Annotated[Path, typer.Option(help="An .mp4 for a video; a .png or .jpg for a contact sheet.")],
    source: Annotated[Path | None, typer.Option(help="The videos, if not where the first run found them.")] = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    fps: Annotated[int, typer.Option(help="Frames a second in the video.")] = 25,
    stills: Annotated[int, typer.Option(help="Frames of each video in the sheet.")] = 8,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """Draw runs over their videos, with the truth where there is some."""
    from tracker.runs.rendering import render

    data = open_from_options(
        source or _tracked_source(runs[0]), split=split, videos=videos, sensor=sensor, mosaic_offset=mosaic_offset
    )
    names = [run.resolve().name for run in runs]
    labelled = {name if names.count(name) == 1 else str(run): run for name, run in zip(names, runs, strict=True)}
    print(f"Wrote {render(labelled, data, out, fps=fps, stills=stills, progress=True)}")


def _tracked_source(folder: Path) -> Path:
    from tracker.runs.folder import Run

    if not folder.exists():
        raise DataError(f"{folder}: no such file or folder; check the path")
    run = Run(folder)
    sources = {Path(run.record(name)["source"]) for name in run}
    if len(sources) != 1:
        raise DataError(f"{folder}: is not a run of one source, so the videos are unknown; give --source")
    if not (source := sources.pop()).exists():
        raise DataError(f"{folder}: its videos are no longer at {source}; give --source")
    return source
