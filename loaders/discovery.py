"""Finding videos in the trees that users have. Only folders above the videos are listed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from hotc_modal.errors import DataError
from hotc_modal.sensors import Sensor
from loaders.frame_files import LABEL_FOLDERS, is_frame_name
from loaders.places import Listing, Place

MOVIE_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v")
_MAX_DEPTH = 6
_COLOUR = r"(?P<colour>[-_]FalseColou?r)?"
_SENSOR_FOLDER = re.compile(rf"HSI[-_](?P<sensor>VIS|NIR|RedNIR){_COLOUR}(_\d+)?", re.IGNORECASE)
_HALF_2020 = re.compile(rf"HSI{_COLOUR}", re.IGNORECASE)
_SPLIT = re.compile(r"(training|train|validation|val|testing|test|ranking|update)[ _-]*\(?\d*\)?", re.IGNORECASE)
_SPLIT_SPELLINGS = {"train": "training", "val": "validation", "testing": "test"}
_DOWNLOAD_PART = re.compile(r"(?P<folder>.+?)(-\d{8}T\d{6}Z(-\d+)?)?-0\d\d\.zip", re.IGNORECASE)


@dataclass
class Found:
    """Where one video's halves lie. `home` is a folder above both that may hold its box files."""

    split: str | None
    sensor: Sensor | None
    title: str
    pictures: list[Place] = field(default_factory=list)
    mosaics: list[Place] = field(default_factory=list)
    home: Place | None = None
    movies: list[Path] = field(default_factory=list)


def find_videos(root: Path, split: str | None = None) -> list[Found]:
    """Find the videos under `root`, which may also be a sensor's folder, one video, or a zip.

    Plain clips count only where there is no HOTC video, so that pictures lying beside a dataset are left alone.
    Download parts of another split than `split` are no error.
    """
    if root.is_file() and root.suffix.lower() != ".zip":
        return [Found(None, None, root.stem, movies=[root])] if root.suffix.lower() in MOVIE_SUFFIXES else []
    top = Place(root, "" if root.is_file() else None)
    if top.inner is not None and _DOWNLOAD_PART.fullmatch(root.name):
        raise _unpack_first(root)
    while top.name == "img" or _HALF_2020.fullmatch(top.name):
        top = top.parent
    if match := _SENSOR_FOLDER.fullmatch(top.parent.name):
        search = _Search(top.parent.parent, split, Sensor(match["sensor"]), top.name)
    elif match := _SENSOR_FOLDER.fullmatch(top.name):
        search = _Search(top.parent, split, Sensor(match["sensor"]))
    else:
        search = _Search(top, split)
    search.visit(search.top, 0)
    beside = search.top.parent
    if search.title is None and split_of_folder(search.top.name) == "training" and "update" in beside.list().folders:
        search.visit(beside.folder("update"), 0)
    return list((search.official | search.updates or search.plain).values())


class _Search:
    """One walk down from `top`, for all videos or for those of one sensor and title."""

    def __init__(self, top: Place, split: str | None, sensor: Sensor | None = None, title: str | None = None) -> None:
        self.top, self.split, self.sensor, self.title = top, split, sensor, title
        self.official: dict[tuple, Found] = {}
        self.updates: dict[tuple, Found] = {}
        self.plain: dict[tuple, Found] = {}

    def visit(self, place: Place, depth: int) -> None:
        listing = place.list()
        children = list(self._children(place, listing))
        if halves := [(child, match) for child in children if (match := _HALF_2020.fullmatch(child.name))]:
            for child, match in halves:
                self._add(child, Sensor.VIS, place.name, bool(match["colour"])).home = place
            return
        others = []
        for child in children:
            if match := _SENSOR_FOLDER.fullmatch(child.name):
                self._visit_sensor(child, Sensor(match["sensor"]), bool(match["colour"]))
            else:
                others.append(child)
        is_official = len(others) < len(children)
        clips_before = len(self.plain)
        for name in listing.files if place.inner is None else ():
            if (path := place.path / name).suffix.lower() in MOVIE_SUFFIXES:
                self.plain.setdefault((None, None, path.stem), Found(None, None, path.stem)).movies.append(path)
        folders = set(listing.folders)
        for child in others if depth < _MAX_DEPTH else ():
            if self._is_worth_visiting(child, is_official, folders):
                try:
                    self.visit(child, depth + 1)
                except (DataError, PermissionError):
                    if (child.inner is None and child.name != "lost+found") or split_of_folder(child.name):
                        raise
                    if child.inner == "":  # Reading this clip will say what is wrong with its zip.
                        self._add(child, None, child.name, True)
        if not is_official and _is_clip(listing, has_others=len(self.plain) > clips_before):
            self._add(_clip_top(place), None, _clip_top(place).name, True)

    def _is_worth_visiting(self, child: Place, beside_sensors: bool, siblings: set[str]) -> bool:
        if self.sensor:
            return self.title is None and split_of_folder(child.name) == "update"
        if child.inner == "":
            return child.name not in siblings and not beside_sensors
        if child.path.is_symlink() and child.path.parent.resolve().is_relative_to(child.path.resolve()):
            return False  # It leads back up.
        return child.name.lower() not in (*LABEL_FOLDERS, "img")

    def _visit_sensor(self, place: Place, sensor: Sensor, is_colour: bool) -> None:
        if self.sensor not in (None, sensor):
            return
        for child in self._children(place, place.list()):
            if child.name == place.name:  # Unpacking doubled the folder.
                self._visit_sensor(child, sensor, is_colour)
            elif self.title in (None, child.name):
                self._add(child, sensor, child.name, is_colour)

    def _children(self, place: Place, listing: Listing) -> Iterator[Place]:
        yield from map(place.folder, sorted(listing.folders))
        for name in sorted(name for name in listing.files if name.lower().endswith(".zip")):
            if not (part := _DOWNLOAD_PART.fullmatch(name)):
                yield place.archive(name)
                continue
            is_other_split = self.split and self._split(place.folder(part["folder"]))[0] not in (None, self.split)
            if part["folder"] not in (*listing.folders, place.name) and not is_other_split:
                raise _unpack_first(place.path / name)

    def _add(self, place: Place, sensor: Sensor | None, title: str, is_colour: bool) -> Found:
        split, is_update = self._split(place.parent)
        shelf = self.plain if sensor is None else self.updates if is_update else self.official
        found = shelf.setdefault((split, sensor, title), Found(split, sensor, title))
        if place not in (places := found.pictures if is_colour else found.mosaics):
            places.append(place)
        return found

    def _split(self, place: Place) -> tuple[str | None, bool]:
        """Give the split that the nearest folder above a video names, and whether the video is in `update`."""
        is_update, unusual = False, None
        for _ in range(_MAX_DEPTH + 3):
            name = split_of_folder(place.name)
            if name and name != "update":
                return name, is_update
            is_update |= name == "update"
            if place == self.top.parent or (place == self.top and not is_update and not self._is_2020_video):
                break
            if _SENSOR_FOLDER.fullmatch(place.name) and place.parent != self.top:
                unusual = place.parent.name
            place = place.parent
        return "training" if is_update else unusual, is_update

    @cached_property
    def _is_2020_video(self) -> bool:
        return any(map(_HALF_2020.fullmatch, self.top.list().folders))


def split_of_folder(folder: str) -> str | None:
    """Give the split, or `update`, that a folder's name spells, as `ranking 2` does."""
    match = _SPLIT.fullmatch(folder)
    return _SPLIT_SPELLINGS.get(match[1].lower(), match[1].lower()) if match else None


def _is_clip(listing: Listing, has_others: bool) -> bool:
    """One numbered picture beside other clips is a screenshot or the like."""
    frames = list(islice(filter(is_frame_name, listing.files), 2))
    return "img" in listing.folders or len(frames) > has_others


def _clip_top(place: Place) -> Place:
    """A clip's box files can lie above a doubled folder."""
    return place.parent if place.parent.name == place.name else place


def _unpack_first(path: Path) -> DataError:
    return DataError(f"{path}: one part of a Google Drive download; unpack all the parts into one folder")
