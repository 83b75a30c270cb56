"""Finding every problem in a release. Each is one line with the file, the cause and the remedy."""

from collections.abc import Iterator

import numpy as np

from hotc_modal.errors import noting
from hotc_modal.terminal import progress
from loaders.dataset import Dataset
from loaders.release.checksums import misalignments
from loaders.release.joining import Counterparts
from loaders.release.layout import Entry, column_to_boxes
from loaders.release.reader import Release
from loaders.video import Video


def release_problems(release: Release, data: Dataset | None = None, show_progress: bool = False) -> Iterator[str]:
    """Verify a release's files, masks and boxes, and with `data` that it fits the imagery frame by frame."""
    damaged = release.damaged_files()
    yield from damaged.values()
    entries = Counterparts(release.entries)
    videos = {entries.find(video.name, video.split): video for video in data or ()}
    if data is not None and not any(videos):
        yield f"{release.folder}: annotates none of the videos in {data.root}; give the imagery it was made for"
    with progress("Checking annotations", len(release), show_progress) as advance:
        for entry in release.entries:
            problems: list[str] = []
            if entry.file not in damaged:
                with noting(problems):
                    problems += _row_problems(release, entry)
                    if entry in videos:
                        problems += _fit_problems(release, entry, videos[entry])
            yield from problems
            advance(1)


def _row_problems(release: Release, entry: Entry) -> Iterator[str]:
    table = release.table(entry, ["frame", "mask", "modal_box"])
    subject, remedy = f"{release.folder / entry.file}: {entry.name}", "export the release again"
    if table["frame"].to_pylist() != list(range(entry.frames)):
        yield f"{subject}: its rows are not frames 0 to {entry.frames - 1} in order; {remedy}"
    if any(rle and rle["size"] != [entry.height, entry.width] for rle in table["mask"].to_pylist()):
        yield f"{subject}: not every mask is {entry.width}x{entry.height}; {remedy}"
    stored, tight = column_to_boxes(table["modal_box"]), release.read(entry).modal_boxes
    for index in np.flatnonzero(~np.isclose(stored, tight, rtol=0, atol=0, equal_nan=True).all(1)):
        yield (
            f"{subject}, frame {index}: the modal box {stored[index].tolist()} is not its mask's tight box "
            f"{tight[index].tolist()}; {remedy}"
        )


def _fit_problems(release: Release, entry: Entry, video: Video) -> list[str]:
    checksums = release.table(entry, ["checksum"])["checksum"].to_pylist()
    causes = misalignments(video, (entry.width, entry.height), checksums, range(entry.frames))
    return [f"{release.folder}: {cause}" for cause in causes]
