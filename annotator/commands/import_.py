"""`hotc-modal import`."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.transfer_options import AnnotationOnlyOption, CreditOption, DataOption, LicenseOption, OverwriteOption
from hotc_modal.errors import HotcError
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
    from annotator.transfer import Tally, open_imagery, read_source, with_terms
    from loaders.formats.drafts import ImportOptions
    from loaders.formats.rows import parse_columns
    from loaders.release.writer import check_destination, write_release

    options = ImportOptions(format, parse_columns(column or []), first_frame, target, unannotated, progress=True)
    imagery, tally = open_imagery(data, out, sensor, mosaic_offset), Tally()
    to_project = is_project(out) or out.suffix.lower() in _PROJECT_SUFFIXES
    if not to_project:
        check_destination(out, overwrite)
    elif imagery is None:
        raise HotcError(f"{out}: a project needs the frames that the masks belong to; add --data IMAGERY")
    found = read_source(source, imagery, options, split=split, videos=videos, sensor=sensor)
    found = with_terms(found, annotation_only, license, credit)
    if to_project and imagery:
        print(add_to_project(out, list(found), imagery))  # A bad video stops the import before any is added.
    else:
        write_release(tally(found), out, overwrite)
        print(f"Wrote {out}. {tally}")
