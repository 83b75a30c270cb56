"""`hotc-modal pack`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption, parse_names, parse_offset


def command(
    root: Annotated[Path, typer.Argument(help="An official tree or part of one, a folder of frames or a video file.")],
    out: Annotated[Path, typer.Argument(help="The cache's folder. Running again packs what is missing or changed.")],
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    workers: Annotated[int | None, typer.Option(help="Decoding threads; one for each core, up to 8.")] = None,
) -> None:
    """Write a lossless cache that reads much faster than PNG. Give it wherever a dataset's folder is asked for."""
    from loaders.packed.packing import PackError, pack

    offset = parse_offset(mosaic_offset)
    try:
        pack(root, out, split, parse_names(videos), sensor=sensor, mosaic_offset=offset, workers=workers, progress=True)
    except PackError as error:
        print(*(f"error: {problem}" for problem in error.problems), sep="\n", file=sys.stderr)
        print(f"Videos that could not be packed: {len(error.problems)}. Any others are in {out}")
        raise typer.Exit(1) from None
    print(f"The packed cache is in {out}")
