"""`write_annotations`: one way out to every format."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from hotc_modal.errors import HotcError
from hotc_modal.files import StrPath
from loaders.formats import coco, png, stacks
from loaders.release.annotations import VideoAnnotations, distinct
from loaders.release.writer import write_release

_FILE_WRITERS = {"coco": coco.write_coco, "youtube-vis": coco.write_youtube_vis, "hdf5": stacks.write_hdf5}
_FOLDER_WRITERS: dict[str, Callable[[Iterable[VideoAnnotations], Path], None]] = {
    "png": png.write_png,
    "png-binary": partial(png.write_png, style="binary"),
    "png-palette": partial(png.write_png, style="palette"),
}
FORMATS = ("release", *_FILE_WRITERS, *_FOLDER_WRITERS)
_BY_SUFFIX = {".json": "coco", ".h5": "hdf5", ".hdf5": "hdf5"}
_NOT_WRITTEN = (".parquet", ".jsonl", ".npz", ".zip", ".csv", ".png")


def choose_format(out: Path, format: str | None) -> str:
    """Give the format asked for, or the one that the name of `out` implies."""
    if format not in (None, *FORMATS):
        raise HotcError(f"unknown format {format!r}; use one of {', '.join(FORMATS)}")
    if format is None and out.suffix.lower() in _NOT_WRITTEN:
        raise HotcError(f"{out}: {out.suffix} files are not written; name a folder, a .json or a .h5 file")
    return format or _BY_SUFFIX.get(out.suffix.lower(), "release")


def write_annotations(
    videos: Iterable[VideoAnnotations], out: StrPath, format: str | None = None, overwrite: bool = False
) -> None:
    """Write a release, or `coco`, `youtube-vis`, `hdf5`, `png` (0/255), `png-binary` (0/1) or `png-palette`.

    Without a format, a `.json` name means COCO, `.h5` HDF5, and any other a release.
    """
    path = Path(out).expanduser().absolute()
    format = choose_format(path, format)
    if format == "release":
        write_release(videos, path, overwrite)
    elif format in _FOLDER_WRITERS:
        _FOLDER_WRITERS[format](distinct(videos), path)
    elif path.is_dir():
        raise HotcError(f"{path}: is a folder, and {format} is one file; give a file's name")
    elif path.exists() and not overwrite:
        raise HotcError(f"{path}: already exists; choose another name, or add --overwrite")
    else:
        _FILE_WRITERS[format](distinct(videos), path.resolve())  # A link stays one.
