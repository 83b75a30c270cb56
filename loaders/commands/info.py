"""`hotc-modal info`."""

import json
import sys
from typing import Annotated

import typer

from loaders.options import AnnotationsOption, MosaicOffsetOption, SensorOption, SplitOption, VideosOption


def command(
    root: Annotated[str, typer.Argument(help="A tree, packed cache, clip or release, or hf://datasets/OWNER/NAME.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    annotations: AnnotationsOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """List the videos, their composition and their occlusions. The exit status is 1 if one cannot be read."""
    from hotc_modal.errors import noting
    from hotc_modal.terminal import progress
    from loaders import composition
    from loaders.dataset import Dataset
    from loaders.options import open_from_options, parse_names
    from loaders.release.joining import without_imagery
    from loaders.release.reader import is_release, open_release

    if is_release(root):
        release = open_release(root)
        data = Dataset(without_imagery(release), release.folder).select(sensor, split, parse_names(videos))
    else:
        data = open_from_options(
            root, split=split, videos=videos, annotations=annotations, sensor=sensor, mosaic_offset=mosaic_offset
        )
    summaries, problems = [], list[str]()
    with progress("Reading videos", len(data)) as advance:
        for video in data:
            occlusion = composition.Occlusion()
            with noting(problems):  # Bad labels do not hide a video whose frames are sound.
                occlusion = composition.Occlusion.of(video)
            with noting(problems):
                summaries.append(composition.Summary.of(video, occlusion))
            advance(1)
    problems = list(dict.fromkeys(problems))
    if as_json:
        print(json.dumps({**composition.composition(summaries), "problems": problems}, indent=1))
    elif summaries:
        composition.print_tables(summaries)
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    raise typer.Exit(1 if problems else 0)
