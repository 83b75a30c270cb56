"""Writing a release."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hotc_modal.errors import HotcError
from hotc_modal.files import StrPath, atomic_path, exclusive, versioned_json
from loaders.release.annotations import VideoAnnotations, distinct
from loaders.release.card import Card
from loaders.release.layout import CARD, FORMAT, MANIFEST, SCHEMA, VERSION, Entry, sha256, video_to_table
from loaders.release.reader import Release, own_files


def write_release(videos: Iterable[VideoAnnotations], out: StrPath, overwrite: bool = False) -> Release:
    """Write videos as a release in the folder `out`. `overwrite` allows replacing a release, and nothing else.

    No file is put in place before all are written, since `datasets` reads whatever it finds. Data files are named
    after their content and the manifest comes last, so a release that is being replaced stays whole.
    """
    folder = Path(out).expanduser()
    check_destination(folder, overwrite)
    contents, entries, card = _encode(videos)
    with exclusive(folder):
        check_destination(folder, overwrite)  # Another run may have finished meanwhile.
        checksums = {split: sha256(content) for split, content in contents.items()}
        files = {split: f"data/{split}-{checksum[:12]}.parquet" for split, checksum in checksums.items()}
        manifest = {
            "files": {files[split]: checksum for split, checksum in checksums.items()},
            "videos": [asdict(replace(entry, file=files[entry.file])) for entry in entries],
        }
        parts = {MANIFEST: versioned_json(FORMAT, VERSION, manifest).encode(), CARD: card.text(files).encode()}
        parts |= {files[split]: content for split, content in contents.items()}
        with ExitStack() as written:  # It puts them in place in reverse order.
            for name, content in parts.items():
                written.enter_context(atomic_path(folder / name)).write_bytes(content)
        for path in own_files(folder):
            if f"data/{path.name}" not in files.values():
                path.unlink()
    return Release(folder)


def hub_split(split: str | None) -> str:
    """Give the name under which `datasets` lists a split. It allows word characters only, and reserves `all`."""
    name = re.sub(r"\W", "_", (split or "train").lower(), flags=re.ASCII)[:60]
    return "all_" if name == "all" else name


def _encode(videos: Iterable[VideoAnnotations]) -> tuple[dict[str, bytes], list[Entry], Card]:
    """Compress every split in memory, so that a bad video stops the work before a file is touched."""
    sinks: dict[str, tuple[pa.BufferOutputStream, pq.ParquetWriter]] = {}
    entries = []
    groups: Counter[str] = Counter()
    card = Card()
    for video in distinct(videos):
        if (split := hub_split(video.split)) not in sinks:
            sink = pa.BufferOutputStream()
            sinks[split] = sink, pq.ParquetWriter(sink, SCHEMA, compression="zstd", write_statistics=["video"])
        sinks[split][1].write_table(video_to_table(video), row_group_size=len(video))
        identity = video.name, video.split, len(video), video.width, video.height
        terms = video.annotation_only, video.simulated, video.license, video.credit
        entries.append(Entry(*identity, *terms, file=split, row_group=groups[split]))
        groups[split] += 1
        card.add(video)
    for _, writer in sinks.values():
        writer.close()
    return {split: sink.getvalue().to_pybytes() for split, (sink, _) in sinks.items()}, entries, card


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a folder in which writing a release would replace something."""
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise HotcError(f"{folder}: already holds a release; choose another folder, or add --overwrite")
        Release(folder)  # Another program's manifest, or a newer one, is not ours to replace.
    elif folder.is_file():
        raise HotcError(f"{folder}: is a file, and a release is a folder; choose another name")
    else:
        left_by_a_killed_run = {"data", CARD} if own_files(folder) else {"data"}
        if any(path.name not in left_by_a_killed_run for path in folder.glob("[!.]*")):
            raise HotcError(f"{folder}: holds other files; choose a new or empty folder")
