"""`packed.json`, which lists a cache's videos so that opening it touches no other file."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from hotc_modal.errors import DataError
from hotc_modal.files import read_versioned, write_versioned
from hotc_modal.names import video_name
from hotc_modal.sensors import Sensor

MANIFEST = "packed.json"
FORMAT = "hotc-modal packed cache"
VERSION = 1


@dataclass(frozen=True)
class Origin:
    """The arguments of `open_dataset` that found a video."""

    root: str
    sensor: Sensor | None
    mosaic_offset: tuple[int, int] | None


@dataclass(frozen=True)
class Entry:
    """One video that the cache is meant to hold. Its file appears once it is packed."""

    title: str
    sensor: Sensor | None
    split: str | None
    origin: Origin

    def path(self, cache: Path) -> Path:
        """Give the video's file."""
        return cache.joinpath(self.split or "", f"{video_name(self.sensor, self.title)}.h5")


def find_cache(path: Path) -> Path | None:
    """Give the cache that `path` is, or is a split or a file of."""
    return next((folder for folder in (path, *path.parents[:2]) if (folder / MANIFEST).is_file()), None)


def write_manifest(cache: Path, entries: Iterable[Entry]) -> None:
    """List a cache's videos."""
    write_versioned(cache / MANIFEST, FORMAT, VERSION, {"videos": [asdict(entry) for entry in entries]})


def read_manifest(cache: Path) -> list[Entry]:
    """Give a cache's videos."""
    document = read_versioned(cache / MANIFEST, FORMAT, VERSION)
    try:
        return [_entry(**video) for video in document["videos"]]
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{cache / MANIFEST}: a damaged list of videos; delete it and run `pack` again") from None


def _entry(title: str, sensor: str | None, split: str | None, origin: dict) -> Entry:
    if any(Path(name).name != name or name == ".." for name in (title, split or "")):
        raise ValueError("a name leads out of the cache")
    offset = origin["mosaic_offset"]
    source = Origin(str(origin["root"]), origin["sensor"] and Sensor(origin["sensor"]), offset and tuple(offset))
    return Entry(title, None if sensor is None else Sensor(sensor), split, source)
