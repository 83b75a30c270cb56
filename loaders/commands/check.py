"""`hotc-modal check`."""

import os
from itertools import chain
from typing import Annotated

import typer

from loaders.options import AnnotationsOption, MosaicOffsetOption, SensorOption, SplitOption, VideosOption


def command(
    root: Annotated[str, typer.Argument(help="A tree, packed cache, clip or release, or hf://datasets/OWNER/NAME.")],
    annotations: AnnotationsOption = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    threads: Annotated[int | None, typer.Option(min=1, help="Frames decoded at once; one a core by default.")] = None,
) -> None:
    """List every problem in a dataset or release. The exit status is 1 if there is one."""
    from hotc_modal.errors import HotcError
    from loaders.checking import dataset_problems
    from loaders.options import open_from_options
    from loaders.release.checking import release_problems
    from loaders.release.reader import find_release, is_release

    if is_release(root):
        if annotations or split or videos or sensor or mosaic_offset:
            raise HotcError(f"{root}: a release is checked whole; for imagery write `check IMAGERY --annotations ...`")
        release = find_release(root)
        problems, count = release_problems(release, show_progress=True), len(release)
    else:
        data = open_from_options(root, split=split, videos=videos, sensor=sensor, mosaic_offset=mosaic_offset)
        problems, count = dataset_problems(data, threads or os.cpu_count() or 1, show_progress=True), len(data)
        if annotations:
            problems = chain(release_problems(find_release(annotations), data, show_progress=True), problems)
    seen = set()
    for problem in problems:
        if problem not in seen:
            seen.add(problem)
            print(problem, flush=True)
    print(f"Videos checked: {count}. Problems: {len(seen) or 'none'}.")
    raise typer.Exit(1 if seen else 0)
