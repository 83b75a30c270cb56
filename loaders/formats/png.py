"""Folders or zips of PNG masks: one folder a video, one file a labelled frame."""

import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from hotc_modal import masks
from hotc_modal.files import blamed_on, decode_text, write_text
from hotc_modal.terminal import progress
from loaders.formats import details
from loaders.formats.drafts import Drafts, ImportOptions, reading
from loaders.formats.paths import identify, video_path
from loaders.formats.whole_folder import whole_folder
from loaders.frame_files import FrameFiles, numbered_files
from loaders.images import decode_mask
from loaders.places import Listing, Place
from loaders.release.annotations import VideoAnnotations
from loaders.release.layout import sha256
from loaders.threads import thread_count

DETAILS_FILE = f"{details.KEY}.json"
_MAX_DEPTH = 8


def write_png(videos: Iterable[VideoAnnotations], folder: Path, style: str = "0/255") -> None:
    """Write `<split>/<name>/0001.png`. The masks appear once all are written, and an interrupted run resumes."""
    with whole_folder(folder) as (work, staged), ThreadPoolExecutor(thread_count()) as pool:
        finished = {video_path(video): _write_video(video, work, style, pool) for video in videos}
        for name, path in finished.items():
            os.renames(path, staged / name)


def _write_video(video: VideoAnnotations, work: Path, style: str, pool: Executor) -> Path:
    """The details, which are written last, hold each mask's CRC, so a folder named after them is up to date."""
    text = json.dumps(details.details_of(video))
    home = work / sha256(f"{style}{text}".encode())
    if not (home / DETAILS_FILE).exists():
        home.mkdir(exist_ok=True)
        list(pool.map(partial(_save, video, home, style), range(len(video))))
        write_text(home / DETAILS_FILE, text)
    return home


def read_png(root: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read every folder of numbered PNGs in or below a folder or zip."""
    top = Place(root, "" if root.is_file() else None)
    found = []
    for place, listing, folders in _walk(top, [top.parent.name, top.name]):
        files = numbered_files(place, [name for name in listing.files if name.lower().endswith(".png")])
        if DETAILS_FILE in listing.files:
            with reading(source := f"{place}/{DETAILS_FILE}", "JSON"):
                draft = drafts.exported(json.loads(decode_text(place.read(DETAILS_FILE), source)), place, 1)
        elif files:
            draft = drafts.video(*identify(folders), place, "file names")
        found += [(draft, files)] if files else []
    total = sum(len(files) for _, files in found)
    with progress("Reading masks", total, options.progress) as advance, ThreadPoolExecutor(thread_count()) as pool:
        for draft, files in found:
            for index, rle in enumerate(pool.map(partial(_load, files, options.target), range(len(files)))):
                with reading(files.source(index), "PNG"):
                    draft.add(files.numbers[index], rle)
            advance(len(files))


def _save(video: VideoAnnotations, home: Path, style: str, index: int) -> None:
    if (mask := video.mask(index)) is not None:
        image = Image.fromarray(mask.view("uint8") * (255 if style == "0/255" else 1))
        if style == "palette":
            image.putpalette([0, 0, 0, 128, 0, 0])  # DAVIS's first two colours.
        with blamed_on(path := home / f"{index + 1:04d}.png"):
            image.save(path)


def _load(files: FrameFiles, value: int | None, index: int) -> masks.Rle:
    return masks.encode(decode_mask(files.read(index), files.source(index), value))


def _walk(place: Place, folders: list[str]) -> Iterator[tuple[Place, Listing, list[str]]]:
    listing = place.list()
    yield place, listing, folders
    archives = [name for name in listing.files if name.lower().endswith(".zip") and name[:-4] not in listing.folders]
    children = [*map(place.folder, sorted(listing.folders)), *map(place.archive, sorted(archives))]
    for child in children if len(folders) < _MAX_DEPTH + 2 else ():
        yield from _walk(child, [*folders, child.name])
