"""Reading a release. The manifest opens first, and a video's rows are read when they are asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hotc_modal.errors import DataError
from hotc_modal.files import StrPath, read_versioned
from loaders.limits import check_length, check_size
from loaders.release import hub
from loaders.release.annotations import VideoAnnotations
from loaders.release.layout import (
    DATA_FILES,
    FORMAT,
    MANIFEST,
    OWN_FILE,
    SCHEMA,
    VERSION,
    Entry,
    sha256,
    table_to_video,
)

_REMEDY = "download or export the release again"


class Release:
    """The release in `folder`. Iterating gives each video's `VideoAnnotations`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        path = self.folder / MANIFEST
        manifest = read_versioned(path, FORMAT, VERSION)
        try:
            self.files: dict[str, str] = dict(manifest["files"])
            self.entries = [Entry(**video) for video in manifest["videos"]]
            is_sound = all(re.fullmatch(r"data/[\w-]+\.parquet", name) for name in self.files) and all(
                entry.file in self.files and _is_well_typed(entry) for entry in self.entries
            )
        except (KeyError, TypeError, ValueError):
            is_sound = False
        if not is_sound or not self.entries:
            raise DataError(f"{path}: its list of files or videos is damaged; {_REMEDY}")
        for entry in self.entries:
            check_size(entry.width, entry.height, f"{path}: {entry.name}")
            check_length(entry.frames, f"{path}: {entry.name}")

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[VideoAnnotations]:
        return map(self.read, self.entries)

    def __repr__(self) -> str:
        return f"Release({str(self.folder)!r}, {len(self)} videos)"

    def read(self, entry: Entry) -> VideoAnnotations:
        """Give all that is known about one video."""
        return table_to_video(self.table(entry, SCHEMA.names), entry)

    def table(self, entry: Entry, columns: Sequence[str]) -> pa.Table:
        """Give some columns of one video's rows."""
        path = self.folder / entry.file
        stated: dict[str, object] = {"video": entry.name, "width": entry.width, "height": entry.height}
        stated |= {"split": entry.split, "annotation_only": entry.annotation_only}
        try:
            with pq.ParquetFile(path, metadata=_footer(path, self.files[entry.file]), pre_buffer=False) as file:
                # A forked worker would wait for threads that it lacks.
                table = file.read_row_group(entry.row_group, list({*columns, *stated}), use_threads=False)
        except FileNotFoundError:
            raise DataError(f"{path}: the file has gone; open the release again") from None
        except (pa.ArrowException, OSError):
            raise DataError(f"{path}: the rows of {entry.name} cannot be read; {_REMEDY}") from None
        if len(table) != entry.frames or any(table[name][0].as_py() != value for name, value in stated.items()):
            raise DataError(f"{path}: the rows of {entry.name} are not those that {MANIFEST} describes; {_REMEDY}")
        return table

    def damaged_files(self) -> dict[str, str]:
        """Give the cause for each data file that is missing or altered."""
        return {name: f"{self.folder / name}: {cause}" for name in self.files if (cause := self._damage(name))}

    def _damage(self, name: str) -> str | None:
        if not (path := self.folder / name).is_file():
            return f"the file is missing; {_REMEDY}"
        if (content := path.read_bytes()).startswith(b"version https://git-lfs"):
            return "a Git LFS pointer in place of the data; run `git lfs pull`"
        if sha256(content) != self.files[name]:
            return f"damaged or altered, as its SHA-256 checksum is not the manifest's; {_REMEDY}"
        footer = _footer(path, self.files[name])
        if not footer.schema.to_arrow_schema().equals(SCHEMA):
            return f"its columns are not those of a version {VERSION} release; read it with `hotc-modal import`"
        if sorted(entry.row_group for entry in self.entries if entry.file == name) != [*range(footer.num_row_groups)]:
            return f"does not hold the videos that {MANIFEST} lists; {_REMEDY}"
        return None


def is_release(source: StrPath) -> bool:
    """Tell a release, even a damaged one, from other folders, which can have a manifest of their own.

    A Hub address counts if it has a revision or a scheme, and so cannot be a mistyped path.
    """
    if hub.parse_address(source):
        return "@" in str(source) or "://" in str(source)
    path = Path(source).expanduser()
    manifest = path / MANIFEST
    return (manifest.is_file() and FORMAT.encode() in manifest.read_bytes()) or bool(own_files(path))


def own_files(folder: Path) -> list[Path]:
    """List the data files that are named as the writer names them."""
    return [path for path in folder.glob(DATA_FILES) if re.fullmatch(OWN_FILE, f"data/{path.name}")]


def find_release(source: StrPath) -> Release:
    """Read the manifest of a folder, or of a Hub dataset given as `owner/name` or `owner/name@revision`."""
    path = hub.locate(source, [MANIFEST, DATA_FILES])
    folder = path.parent if path.name == MANIFEST else path
    if not (folder / MANIFEST).is_file():
        raise DataError(f"{source}: not a release, as it has no {MANIFEST}; make one of it with `hotc-modal import`")
    return Release(folder)


def open_release(source: StrPath) -> Release:
    """Open a folder, or a Hub dataset given as `owner/name` or `owner/name@revision`, and verify its files."""
    release = find_release(source)
    for cause in release.damaged_files().values():
        raise DataError(cause)
    return release


def _is_well_typed(entry: Entry) -> bool:
    return all(isinstance(getattr(entry, field.name), field.type) for field in fields(entry))  # type: ignore[arg-type]


@lru_cache(16)
def _footer(path: Path, checksum: str) -> pq.FileMetaData:
    try:
        return pq.read_metadata(path)
    except pa.ArrowInvalid:
        raise DataError(f"{path}: not a Parquet file; {_REMEDY}") from None
