"""`hotc-modal simulate`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from hotc_modal.errors import HotcError
from loaders.simulator.kinds import GROUPS, KINDS


def command(
    out: Annotated[Path, typer.Argument(help="The folder to write to. Running again resumes.")],
    videos: Annotated[int | None, typer.Option(help="How many videos: 6, or with --over 1 for each clip.")] = None,
    frames: Annotated[int | None, typer.Option(help="Frames in each: 60, or with --over the whole clip.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives other videos.")] = 0,
    scenes: Annotated[
        list[str] | None, typer.Option(help=f"Kinds of scene, split by commas: {', '.join([*GROUPS, *KINDS])}.")
    ] = None,
    sensors: Annotated[list[str] | None, typer.Option(help="Split by commas; vis,nir,rednir by default.")] = None,
    split: Annotated[str | None, typer.Option(help="training (the default), validation or ranking.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The cube's size, if not the sensor's own.")] = None,
    over: Annotated[
        Path | None, typer.Option(metavar="CLIP", help="Paste moving occluders over a real clip that has masks.")
    ] = None,
) -> None:
    """Write simulated videos with exact masks and boxes."""
    counts = _given(videos=videos, frames=frames)
    options = _given(scenes=scenes or None, sensors=sensors or None, split=split, size=_parse_size(size))
    if over is None:
        from loaders.simulator.tree import simulate

        simulate(out, seed=seed, progress=True, **counts, **options)
        print(f"Simulated videos are in {out / (split or 'training')}")
    elif options:
        raise HotcError(f"--{next(iter(options))} does not apply to a real clip; leave it out, or leave out --over")
    else:
        from loaders.simulator.pasting import paste_occluders

        for folder in paste_occluders(over, out, seed=seed, progress=True, **counts):
            print(f"A clip with simulated occluders is in {folder}")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if found := re.fullmatch(r"\s*(\d{1,9})\s*[xX\N{MULTIPLICATION SIGN},]\s*(\d{1,9})\s*", text):
        return int(found[1]), int(found[2])
    raise HotcError(f"--size is {text!r}; give the width and height in pixels, such as 96x64")
