"""`hotc-modal export`."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.transfer_options import AnnotationOnlyOption, CreditOption, DataOption, LicenseOption, OverwriteOption
from hotc_modal.errors import HotcError
from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption


def command(
    source: Annotated[str, typer.Argument(help="A review project, a release or its Hub id, or a tree with masks.")],
    out: Annotated[Path, typer.Argument(help="A folder for a release, a .json file for COCO, or a .h5 file.")],
    format: Annotated[
        str | None, typer.Option(help="release, coco, youtube-vis, hdf5, png (0/255), png-binary or png-palette.")
    ] = None,
    include_unreviewed: Annotated[
        bool, typer.Option("--include-unreviewed", help="Keep a project's proposals, as model-labelled or imported.")
    ] = False,
    data: DataOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    annotation_only: AnnotationOnlyOption = None,
    license: LicenseOption = None,
    credit: CreditOption = None,
    overwrite: OverwriteOption = False,
    publish: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Also upload the release to this Hub dataset.")
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Make a new Hub dataset public, not private.")] = False,
) -> None:
    """Write masks as a release, COCO, YouTube-VIS, PNG or HDF5. Nothing is uploaded without --publish."""
    from annotator.project import is_project
    from annotator.source import Source
    from annotator.transfer import Tally, with_terms
    from loaders.formats.drafts import ImportOptions
    from loaders.formats.exporting import choose_format, write_annotations
    from loaders.release import hub
    from loaders.release.reader import open_release

    if is_project(out):
        raise HotcError(f"{out}: is a review project; add masks to it with `hotc-modal import`")
    if public and not publish:
        raise HotcError("--public applies to an upload; add --publish OWNER/NAME")
    if publish:
        hub.check_repository(publish)
        if choose_format(out, format) != "release":
            raise HotcError("only a release can be published; leave out --format, and name a folder")
    chosen = Source(
        source, ImportOptions(progress=True), data, split, videos, sensor, mosaic_offset, include_unreviewed
    )
    found, tally = chosen.read(), Tally()
    # A release that is published from where it lies stays as it is, with any edits to its card.
    changes = (data, split, videos, sensor, annotation_only, license, credit, overwrite)
    if not (publish and out.is_dir() and Path(source).resolve() == out.resolve() and not any(changes)):
        write_annotations(tally(with_terms(found, annotation_only, license, credit)), out, format, overwrite)
        print(f"Wrote {out}. {tally}", flush=True)
        if chosen.project and not include_unreviewed and tally.statuses["unlabelled"]:
            print("Frames that nobody reviewed are unlabelled; --include-unreviewed keeps their masks.")
    if publish:
        release = open_release(out)
        print(f"Published {hub.publish(release.folder, list(release.files), publish, public)}")
