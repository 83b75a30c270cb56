"""`hotc-modal import`."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.transfer_options import AnnotationOnlyOption, CreditOption, DataOption, LicenseOption, OverwriteOption
from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption

_PROJECT_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".hotc")


def command(
    source: Annotated[str, typer.Argument(help="A file, folder or zip of masks, or a Hub id as OWNER/NAME@REVISION.")],
    out: Annotated[Path, typer.Argument(help="A release's folder, or a review project such as masks.sqlite.")],
    data: DataOption = None,
    format: Annotated[
        str | None, typer.Option(help="Read only coco, youtube-vis, png, hdf5, npz, parquet or jsonl.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="A table's own name for a field, as in mask=rle.")
    ] = None,
    first_frame: Annotated[int | None, typer.Option(min=0, help="The source's number for a first frame.")] = None,
    target: Annotated[int | None, typer.Option("--object", min=0, help="Which of several objects to take.")] = None,
    unannotated: Annotated[
        str | None, typer.Option(help="hidden or unlabelled: what a COCO image without an annotation is.")
    ] = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    annotation_only: AnnotationOnlyOption = None,
    license: LicenseOption = None,
    credit: CreditOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Read masks from other tools into a release or a review project."""
    from annotator.exchange import add_to_project
    from annotator.project import is_project
    from annotator.source import Source
    from annotator.transfer import Tally, with_terms
    from loaders.formats.drafts import ImportOptions
    from loaders.formats.rows import parse_columns
    from loaders.release.writer import check_destination, write_release

    options = ImportOptions(format, parse_columns(column or []), first_frame, target, unannotated, progress=True)
    chosen = Source(source, options, data, split, videos, sensor, mosaic_offset)
    if is_project(out) or out.suffix.lower() in _PROJECT_SUFFIXES:
        found, places = chosen.read_for(out)
        print(add_to_project(out, list(with_terms(found, annotation_only, license, credit)), *places))
    else:
        check_destination(out, overwrite)
        tally = Tally()
        write_release(tally(with_terms(chosen.read(), annotation_only, license, credit)), out, overwrite)
        print(f"Wrote {out}. {tally}")
