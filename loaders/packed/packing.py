"""`pack`: deciding what to write, and carrying on past a bad video."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich import filesize

from hotc_modal import terminal
from hotc_modal.box_tables import read_table
from hotc_modal.errors import DataError, HotcError, noting
from hotc_modal.files import StrPath, atomic_path, exclusive
from hotc_modal.sensors import Sensor
from loaders.opening import SAMPLE_FILES, find_beside, open_dataset
from loaders.packed.container import Container, ForeignError, UnusableError, close_files
from loaders.packed.manifest import MANIFEST, Entry, Origin, read_manifest, write_manifest
from loaders.packed.reading import PackedImagery
from loaders.packed.source import changed_parts, digests
from loaders.packed.writing import expected_bytes, write_video
from loaders.threads import thread_count
from loaders.video import Video

_ONE_VIDEOS_FAULTS = (DataError, PermissionError)  # A full disk is not among them, and stops the run.


class PackError(DataError):
    """Some videos could not be packed. The others were. `problems` has a line for each."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems[0] + (f" (and {len(problems) - 1} more videos)" if len(problems) > 1 else ""))
        self.problems = problems


class _Job(NamedTuple):
    video: Video
    path: Path
    digests: dict[str, str]
    size: int


def pack(
    root: StrPath,
    out: StrPath,
    split: str | None = None,
    videos: Iterable[str] | str | None = None,
    *,
    sensor: str | None = None,
    mosaic_offset: tuple[int, int] | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Path:
    """Copy the videos under `root` into the lossless cache `out`, and return that folder, for `open_dataset`.

    Running it again packs only what is missing or has changed. `videos` are names; `workers` are decoding threads, by
    default one for each core. The other arguments are those of `open_dataset`.
    """
    if workers is not None and workers < 1:
        raise HotcError(f"{workers} workers cannot pack; give 1 or more")
    data = open_dataset(root, split, sensor=sensor, mosaic_offset=mosaic_offset).select(names=videos)
    source, cache = Path(root).expanduser().resolve(), Path(out).expanduser().absolute()
    if any(isinstance(video.imagery, PackedImagery) for video in data):
        raise HotcError(f"{source}: is a packed cache already; copy it, or pack its source")
    _check_is_ours(cache)
    offset = None if mosaic_offset is None else (int(mosaic_offset[0]), int(mosaic_offset[1]))
    origin = Origin(str(data.root), None if sensor is None else Sensor(sensor), offset)
    problems: list[str] = []
    with exclusive(cache):
        earlier = read_manifest(cache) if (cache / MANIFEST).exists() else []
        entries = {path: entry for entry in earlier if (path := entry.path(cache)).exists()}
        jobs = []
        with terminal.progress("Comparing", len(data), progress) as advance:
            for video in data:
                entry = Entry(video.title, video.sensor, video.split, origin)
                path = entry.path(cache)
                listed = entries.get(path) if path.exists() else entries.setdefault(path, entry)
                with noting(problems, _ONE_VIDEOS_FAULTS):
                    jobs += _plan(video, path, listed.origin if listed else None, origin)
                    entries[path] = entry
                advance(1)
        close_files()
        _check_space(cache, jobs)
        # Listing the videos first means that a cache left unfinished cannot pass for a whole one.
        write_manifest(cache, entries.values())
        _copy_sample(source, cache)
        _run(jobs, workers or thread_count(), progress, problems)
    if problems:
        raise PackError(problems)
    return cache


def _check_is_ours(cache: Path) -> None:
    if not cache.exists() or (cache / MANIFEST).exists():
        return
    if not cache.is_dir() or not all(_is_left_over(path) for path in cache.rglob("*") if path.is_file()):
        raise HotcError(f"{cache}: holds other files and is not a packed cache; give a new or empty folder")


def _is_left_over(path: Path) -> bool:
    """Tell what is left of a cache that lost its list. Anyone's HDF5 file can have the name of a video."""
    if path.match(SAMPLE_FILES) or path.match(".*"):
        return True
    try:
        return path.suffix == ".h5" and bool(Container(path))
    except (ForeignError, UnusableError):
        return False


def _plan(video: Video, path: Path, packed_from: Origin | None, origin: Origin) -> list[_Job]:
    """Give the job that brings a file up to date, if it needs one.

    Neither data that only the cache holds nor a file that it does not list, with no `packed_from`, is ever replaced.
    """
    source = digests(video)
    try:
        packed = Container(path).header.digests
    except UnusableError:
        packed = None
    if packed is not None and not changed_parts(source, packed):
        return []
    if packed_from is None:
        raise ForeignError(path)
    if packed is None:
        return [_Job(video, path, source, expected_bytes(video))]
    if packed_from.root != origin.root:
        raise DataError(
            f"{path}: holds a different video of this name, from {packed_from.root}; "
            "pack into another folder, or delete this file to replace it"
        )
    if lost := sorted(packed.keys() - source.keys()):
        raise DataError(
            f"{path}: its source has changed, but has lost its {' and '.join(lost)}; "
            "restore that, or delete this file to pack what is left"
        )
    return [_Job(video, path, source, expected_bytes(video))]


def _check_space(cache: Path, jobs: list[_Job]) -> None:
    """A replaced file gives its space back, but only after its successor is written."""
    replaced = [job.path.stat().st_size for job in jobs if job.path.exists()]
    needed = sum(job.size for job in jobs) - sum(replaced) + max(replaced, default=0)
    if needed > (free := shutil.disk_usage(cache).free):
        raise HotcError(
            f"{cache}: packing needs about {filesize.decimal(needed)}, and {filesize.decimal(free)} are free; "
            "free some, or pack fewer videos with --split or --videos"
        )


def _copy_sample(source: Path, cache: Path) -> None:
    """A submission made from the cache is checked against the organisers' sample too."""
    sample = find_beside(source, SAMPLE_FILES)
    if sample and not sample.is_relative_to(cache.resolve()) and not _holds_work(copy := cache / sample.name):
        with atomic_path(copy) as scratch:
            scratch.write_bytes(sample.read_bytes())


def _holds_work(sample: Path) -> bool:
    """A sample has one box in every row, until somebody fills it in."""
    try:
        return sample.exists() and len(np.unique(np.nan_to_num(read_table(sample).boxes), axis=0)) > 1
    except DataError:
        return True


def _run(jobs: list[_Job], threads: int, shown: bool, problems: list[str]) -> None:
    with terminal.progress("Packing", sum(len(job.video) for job in jobs), shown) as advance:
        for job in jobs:
            with noting(problems, _ONE_VIDEOS_FAULTS):
                write_video(job.video, job.digests, job.path, threads, advance)
