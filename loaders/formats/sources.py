"""`read_annotations`: one way in for masks in every format."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import StrPath
from hotc_modal.terminal import console, progress
from loaders.dataset import Dataset
from loaders.formats import coco, png, rows, stacks
from loaders.formats.drafts import Draft, Drafts, ImportOptions, UnfitError
from loaders.formats.imagery import annotations_of, imagery_of, with_imagery
from loaders.formats.whole_folder import check_finished
from loaders.opening import open_dataset
from loaders.places import is_wanted
from loaders.release import hub
from loaders.release.annotations import VideoAnnotations
from loaders.release.reader import is_release, open_release
from loaders.video import Video

_READERS: dict[str, tuple[tuple[str, ...], Callable[[Path, Drafts, ImportOptions], None]]] = {
    "parquet": ((".parquet", ".pq"), rows.read_parquet),
    "jsonl": ((".jsonl", ".ndjson"), rows.read_json_lines),
    "coco": ((".json",), coco.read_json),
    "hdf5": ((".h5", ".hdf5"), stacks.read_hdf5),
    "npz": ((".npz",), stacks.read_npz),
}
_FORMATS = (*_READERS, "youtube-vis", "png")
_LISTED = 8


@dataclass(frozen=True)
class Listed:
    """A video of a source, not yet read. `read` takes its imagery, if there is any."""

    name: str
    split: str | None
    read: Callable[[Video | None], VideoAnnotations]

    @classmethod
    def of(cls, item: Any, read: Callable[[Any, Video | None], VideoAnnotations]) -> "Listed":
        """List anything that has a name and a split."""
        return cls(item.name, item.split, lambda video: read(item, video))


def read_annotations(source: StrPath, data: Dataset | None = None, **options: Any) -> Iterator[VideoAnnotations]:
    """Read a release, a tree or clip with masks, or other tools' files, from a path or a Hub dataset.

    With `data`, each video is checked against its imagery, and takes its name, split, official boxes and frame
    checksums. The options are `format`, `columns`, `first_frame`, `target`, `unannotated` and `progress`.
    """
    settings = ImportOptions(**options)
    return read_listed(list_source(source, settings), source, data, settings.progress)


def list_source(source: StrPath, options: ImportOptions) -> list[Listed]:
    """Find the videos of a source."""
    if options.format not in (None, *_FORMATS):
        raise HotcError(f"unknown format {options.format!r}; use one of {', '.join(_FORMATS)}")
    if options.unannotated not in (None, "hidden", "unlabelled"):
        raise HotcError(f"--unannotated is {options.unannotated!r}; write hidden or unlabelled")
    path = hub.locate(source)
    check_finished(path)
    if not options.format and is_release(path):
        release = open_release(path)
        return [Listed.of(entry, lambda entry, _: release.read(entry)) for entry in release.entries]
    if not options.format and options.target is None and (videos := _videos_with_masks(path)):
        return [Listed.of(video, lambda video, _: annotations_of(video)) for video in videos]
    terms = hub.terms(source, path)

    def read(draft: Draft, video: Video | None) -> VideoAnnotations:
        found = draft.finish(video, options.first_frame)
        if options.target is not None and not (found.modal_boxes[:, 2] > 0).any():
            raise DataError(f"{draft.source}: {draft.name} has no object {options.target}; check --object")
        return replace(found, license=found.license or terms[0], credit=found.credit or terms[1])

    return [Listed.of(draft, read) for draft in _read_files(path, options).values()]


def read_listed(
    listed: Sequence[Listed], source: object, data: Dataset | None, show_progress: bool = False
) -> Iterator[VideoAnnotations]:
    """Read and validate each video, and fit it to its imagery in `data`."""
    videos = [None] * len(listed) if data is None else imagery_of(listed, source, data)
    with progress("Videos", len(listed), show_progress) as advance:
        for item, video in zip(listed, videos, strict=True):
            found = item.read(video)
            try:
                found = with_imagery(found, video) if video else found
                found.modal_boxes  # noqa: B018  Every mask is validated before any is passed on.
            except DataError as error:
                raise DataError(f"{source}: {error}") from None
            yield found
            advance(1)


def _videos_with_masks(path: Path) -> list[Video]:
    """Give the videos that keep a `masks` folder beside their frames. A folder of masks alone has none."""
    try:
        data = open_dataset(path)
    except DataError:
        return []
    found, damaged = [], []
    for video in data:
        try:
            found += [video] if video.labelled.any() else []
        except DataError as error:
            damaged.append(error)
    if found and damaged:
        raise damaged[0]
    if not found and not damaged and any(video.has_cubes and not video.derived_false_color for video in data):
        raise DataError(f"{path}: holds imagery but no masks; give the masks as the source, and this as --data")
    return found


def _read_files(root: Path, options: ImportOptions) -> Drafts:
    drafts, unfit, others = Drafts(), [], []
    wanted = "coco" if options.format == "youtube-vis" else options.format
    for path in _files(root):
        kind = next((kind for kind, (suffixes, _) in _READERS.items() if path.suffix.lower() in suffixes), None)
        kind = wanted if wanted and path == root else kind
        if kind not in _READERS or wanted not in (None, kind) or path.name == png.DETAILS_FILE:
            others.append(path)
            continue
        try:
            _READERS[kind][1](path, drafts, options)
        except UnfitError as error:
            unfit.append(str(error))
    if wanted in (None, "png") and (root.is_dir() or root.suffix.lower() == ".zip"):
        png.read_png(root, drafts, options)
    if not drafts:
        listing = "; ".join([*_shortened(unfit), *_shortened(_by_suffix(others, root))])
        raise DataError(
            f"{root}: holds no masks in a known form, only {listing or 'nothing'}; "
            "map a table's columns with --column FIELD=COLUMN, or convert the masks to PNG"
        )
    for description in unfit if options.progress else ():
        console(stderr=True).print(f"Left out {description}")
    return drafts


def _by_suffix(paths: Sequence[Path], root: Path) -> list[str]:
    counts, examples = Counter(path.suffix for path in paths), {path.suffix: path for path in reversed(paths)}
    return [
        f"{examples[suffix].relative_to(root.parent)}" + (f" and {count - 1} more {suffix} files" if count > 1 else "")
        for suffix, count in counts.most_common()
    ]


def _shortened(items: list[str]) -> list[str]:
    return items if len(items) <= _LISTED else [*items[:_LISTED], f"{len(items) - _LISTED} more"]


def _files(root: Path) -> Iterable[Path]:
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(filter(is_wanted, folders))
        yield from (Path(folder, name) for name in sorted(filter(is_wanted, names)))
