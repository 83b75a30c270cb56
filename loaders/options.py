"""Options that several commands share."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from hotc_modal.errors import HotcError

if TYPE_CHECKING:
    from hotc_modal.files import StrPath
    from loaders.dataset import Dataset

SplitOption = Annotated[str | None, typer.Option("--split", help="Only this split.")]
VideosOption = Annotated[list[str] | None, typer.Option("--videos", help="Only these videos, separated by commas.")]
AnnotationsOption = Annotated[
    str | None,
    typer.Option("--annotations", metavar="RELEASE", help="Masks to join: a release's folder, or OWNER/NAME@REVISION."),
]
SensorOption = Annotated[
    str | None,
    typer.Option("--sensor", help="vis, nir or rednir: the camera of plain folders of raw mosaics. Filters a tree."),
]
MosaicOffsetOption = Annotated[
    str | None,
    typer.Option("--mosaic-offset", metavar="ROW,COLUMN", help="An uncropped mosaic's first whole cell, such as 3,0."),
]


def parse_offset(text: str | None) -> tuple[int, int] | None:
    """Read `--mosaic-offset`."""
    if text is None:
        return None
    if found := re.fullmatch(r"[\s(]*(\d{1,9})\s*[,\s]\s*(\d{1,9})[\s)]*", text):
        return int(found[1]), int(found[2])
    raise HotcError(f"--mosaic-offset is {text!r}; give the row and column of the first whole cell, such as 3,0")


def parse_names(videos: list[str] | None) -> list[str] | None:
    """Read `--videos`, which may be repeated."""
    return [name.strip() for option in videos for name in option.split(",") if name.strip()] if videos else None


def open_from_options(
    root: "StrPath",
    *,
    split: str | None = None,
    videos: list[str] | None = None,
    annotations: str | None = None,
    sensor: str | None = None,
    mosaic_offset: str | None = None,
) -> "Dataset":
    """Open a dataset from these options as they were typed."""
    from loaders.opening import open_dataset

    data = open_dataset(root, split, annotations, sensor=sensor, mosaic_offset=parse_offset(mosaic_offset))
    return data.select(names=parse_names(videos))
