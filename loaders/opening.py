"""`open_dataset`: one way in to every kind of storage."""

from pathlib import Path

from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import StrPath
from hotc_modal.names import video_name
from hotc_modal.sensors import Sensor
from loaders.dataset import Dataset
from loaders.discovery import Found, find_videos
from loaders.file_imagery import FileImagery
from loaders.file_labels import FileLabels
from loaders.movi import movi_videos
from loaders.packed.reading import packed_videos
from loaders.video import Labels, Video

SAMPLE_FILES = "sample_submis*.csv"  # The organisers spell it "submisson".


class NoVideosError(DataError):
    """The path exists, but holds no video."""


def open_dataset(
    root: StrPath,
    split: str | None = None,
    annotations: StrPath | None = None,
    *,
    sensor: str | None = None,
    mosaic_offset: tuple[int, int] | None = None,
) -> Dataset:
    """Open an official tree or any part of one, a packed cache, a folder of frames or a video file.

    No frame is decoded. A damaged video raises its error when it is read, so that the others stay usable.
    `annotations` is a release whose masks are joined to the imagery. `sensor` says that plain folders of frames hold
    raw mosaics of that camera, and `mosaic_offset` gives the `(row, column)` of their first whole cell.
    """
    path = Path(root).expanduser().absolute()
    path = path.resolve() if ".." in path.parts else path
    if not path.exists():
        raise DataError(f"{path}: no such file or folder; check the path")
    if mosaic_offset is not None and sensor is None:
        raise HotcError("a mosaic offset needs a sensor; give both")
    camera = None if sensor is None else Sensor(sensor)
    videos = packed_videos(path, _tree_videos) or movi_videos(path) or _tree_videos(path, split, camera, mosaic_offset)
    if not videos:
        raise NoVideosError(
            f"{path}: holds no video; give a folder with HSI-VIS, HSI-NIR or HSI-RedNIR below it, "
            "a packed cache, a folder of numbered frames or a video file"
        )
    videos.sort(key=lambda video: (video.split or "", video.name))
    if annotations is not None:
        from loaders.release import joining, reader  # PyArrow is slow to import.

        videos = joining.join(videos, reader.open_release(annotations))
    return Dataset(videos, path).select(sensor, split)


def find_beside(root: Path, *patterns: str) -> Path | None:
    """Find a file that the organisers put at the top of the tree, from `root` at or below that top."""
    folders = (root, *root.parents[:3], *(child for child in sorted(root.glob("*/")) if not child.name.startswith(".")))
    return next((path for folder in folders for pattern in patterns for path in sorted(folder.glob(pattern))), None)


def _tree_videos(root: Path, split: str | None, sensor: Sensor | None, offset: tuple[int, int] | None) -> list[Video]:
    found = find_videos(root, split)
    table = find_beside(root, "2026training.csv") if any(entry.sensor for entry in found) else None
    return [_video(entry, table, sensor, offset) for entry in found]


def _video(found: Found, table: Path | None, raw_sensor: Sensor | None, offset: tuple[int, int] | None) -> Video:
    if not (found.pictures or found.mosaics):  # Frames taken from a video file win: they can have labels.
        from loaders.movie_imagery import MovieImagery  # PyAV is slow to import.

        return Video(found.title, None, found.split, MovieImagery(*found.movies), Labels())
    sensor = found.sensor or raw_sensor
    pictures, mosaics = (found.pictures, found.mosaics) if found.sensor or not sensor else ([], found.pictures)
    imagery = FileImagery(pictures, mosaics, sensor, offset, from_first=found.sensor is not None)
    labels = FileLabels(
        video_name(sensor, found.title),
        found.split,
        imagery,
        above=[found.home] if found.home else [],
        table=table if found.split in (None, "training") else None,
    )
    return Video(found.title, sensor, found.split, imagery, labels)
