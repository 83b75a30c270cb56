"""Reading a video's name, split and frame number off a path, and making paths from names."""

import re
from collections.abc import Sequence

from hotc_modal.errors import DataError
from hotc_modal.names import split_name, video_name
from hotc_modal.sensors import Sensor
from loaders.discovery import split_of_folder
from loaders.release.annotations import VideoAnnotations

MASK_NAME = re.compile(r"((modal|visible)[-_ ]?)?(masks?|segmentations?)", re.IGNORECASE)
_CONTAINER = re.compile(
    rf"{MASK_NAME.pattern}|annotations?|labels?|data|arr_0|img|images|frames|jpegimages|\d+p|hsi([-_]falsecolou?r)?|\.?",
    re.IGNORECASE,
)
_SENSOR = re.compile(r"(?:hsi[-_])?(vis|nir|rednir)(?:[-_]falsecolou?r)?(?:_\d+)?", re.IGNORECASE)


def path_parts(path: str) -> list[str]:
    """Split a path as any system writes it."""
    return re.split(r"[/\\]", path)


def identify(folders: Sequence[str]) -> tuple[str, str | None]:
    """Give the name and split that the folders above a video's frames state, the outermost first."""
    sensor, split, title = None, None, None
    for folder in folders:
        if found := _SENSOR.fullmatch(folder):
            sensor = Sensor(found[1])
        elif name := split_of_folder(folder):
            split = "training" if name == "update" else name
        elif not _CONTAINER.fullmatch(folder):
            title = folder
    return qualified(title or folders[-1], sensor), split


def qualified(name: str, sensor: str | None) -> str:
    """Give `<sensor>-<title>` from a name that may already have its sensor, spelled as in any folder name."""
    stated, title = split_name(name)
    found = _SENSOR.fullmatch(sensor or "")
    return video_name(stated or (found and Sensor(found[1])), title)


def frame_number(file_name: str) -> int:
    """Give the last number in a frame's file name."""
    if not (numbers := re.findall(r"[0-9]{1,18}", file_name.rsplit(".", 1)[0])):
        raise DataError(f"{file_name!r} has no frame number; name the frames like 0001.jpg")
    return int(numbers[-1])


def frame_path(video: VideoAnnotations, index: int) -> str:
    """Give a false-colour frame's path in the organisers' layout."""
    sensor, title = split_name(video.name)
    folders = [f"HSI-{sensor.label}-FalseColor", title] if sensor else [title, "img"]
    return "/".join([*map(_plain, filter(None, [video.split, *folders])), f"{index + 1:04d}.jpg"])


def video_path(video: VideoAnnotations) -> str:
    """Give `<split>/<name>` for a folder or an HDF5 group."""
    return "/".join(map(_plain, filter(None, [video.split, video.name])))


def _plain(name: str) -> str:
    """Escape what would lead out of a folder, hide it, or be refused by Windows."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$', lambda found: f"%{ord(found[0]):02X}", name)
