"""`hotc-modal propose`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hotc_modal.errors import HotcError
from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption
from tracker.options import (
    BatchSizeOption,
    BoxOption,
    DeviceOption,
    DtypeOption,
    FastOption,
    ModelOption,
    ResolutionOption,
    parse_box,
)


def command(
    root: Annotated[Path, typer.Argument(help="The videos: a tree, a packed cache, a folder of frames or a file.")],
    project: Annotated[Path, typer.Option(metavar="FILE", help="Where masks are kept. Running again resumes.")],
    model: ModelOption = None,
    resolution: ResolutionOption = None,
    box: BoxOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Propose anew the unreviewed masks that other settings made.")
    ] = False,
    split: SplitOption = None,
    videos: VideosOption = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    fast: FastOption = False,
    batch_size: BatchSizeOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """Propose a mask for every frame with SAM, from each video's initial box, ready for `review`."""
    from annotator.imagery import open_chosen
    from annotator.project import Project
    from annotator.proposing import Proposer
    from hotc_modal.terminal import console
    from tracker.launch import is_leader

    start = parse_box(box)
    data = open_chosen(root, project, split, videos, sensor, mosaic_offset)
    if start is not None and len(data) > 1:
        raise HotcError(f"--box is for one video, and {root} has {len(data)}; choose one with --videos")
    options = {"model": model, "resolution": resolution, "fast": fast}
    options |= {"device": device, "dtype": dtype, "batch_size": batch_size}
    proposer = Proposer(Project(project, create=True), options, start, replace)
    failures = 0
    for message in proposer.run(data):
        if is_leader():
            failures += 1
            console(stderr=True).print(f"error: {message}")
    if is_leader() and failures < len(data):
        print(f"{len(data) - failures} of {len(data)} videos have proposals; {proposer.earlier} had them already.")
        print(f"Next: {shlex.join(['hotc-modal', 'review', str(root), '--project', str(project)])}")
    if failures:
        raise typer.Exit(1)
