"""Opening imagery in the way that a project's masks were drawn on it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from annotator.project import Project, video_key
from annotator.reading import Reading
from hotc_modal.errors import DataError, HotcError, NotFoundError
from hotc_modal.sensors import Sensor
from hotc_modal.terminal import console
from loaders.dataset import Dataset
from loaders.opening import open_dataset
from loaders.options import parse_names, parse_offset
from loaders.video import Video


def open_imagery(
    root: Path, project: Path | None, sensor: str | None, mosaic_offset: str | None, split: str | None = None
) -> Dataset:
    """Take the options that are left out from the project, if it exists, and refuse any that contradict it."""
    asked = Reading(None if sensor is None else Sensor(sensor), parse_offset(mosaic_offset))
    data = open_dataset(root, split, sensor=asked.sensor, mosaic_offset=asked.offset)
    if project is None or not project.expanduser().exists():
        return data
    memory = _Memory(Project(project), data, asked, split)
    return Dataset(sorted(map(memory.recall, data), key=lambda video: (video.split or "", video.name)), data.root)


def open_chosen(
    root: Path,
    project: Path,
    split: str | None,
    videos: list[str] | None,
    sensor: str | None,
    mosaic_offset: str | None,
) -> Dataset:
    """Open the videos that `propose` or `review` is to work on."""
    if not (data := open_imagery(root, project, sensor, mosaic_offset, split).select(names=parse_names(videos))):
        raise NotFoundError(f"{root}: none of its videos was chosen; check --sensor, --split and --videos")
    return data


def last_places(
    project: Path, sensor: str | None, mosaic_offset: str | None, keys: Iterable[str] | None = None
) -> tuple[list[Dataset], set[str]]:
    """Open each place where one of these videos was last opened. Give also the keys of those whose place has gone.

    A video that lies in several, as in a tree and its cache, is given once.
    """
    homes = {key: row["root"] for key, row in Project(project).videos().items()}
    keys = list(homes if keys is None else keys)
    places, gone = [], {None, ""}
    for root in sorted({homes[key] for key in keys} - gone):
        if not Path(root).exists():
            console(stderr=True).print(
                f"{root} has gone, so its boxes and checksums are not added; give it with --data"
            )
            gone.add(root)
            continue
        data = open_imagery(Path(root), project, sensor, mosaic_offset)
        places.append(Dataset((video for video in data if homes.setdefault(video_key(video), root) == root), data.root))
    return places, {key for key in keys if homes[key] in gone}


def merged(places: Sequence[Dataset]) -> Dataset:
    """Give the videos of several places as one dataset. Its errors name the first place."""
    return Dataset((video for data in places for video in data), places[0].root if places else None)


class _Memory:
    """How a project read the videos that it has masks for, and what follows from that for the videos at one root."""

    def __init__(self, project: Project, data: Dataset, asked: Reading, split: str | None) -> None:
        self._project, self._root, self._asked, self._split = project, str(data.root), asked, split
        self._opened = {asked: {video_key(video): video for video in data}}
        self._rows = {key: row for key, row in project.videos().items() if row["revision"]}
        self._habits: dict[Sensor | None, set[Reading]] = defaultdict(set)  # The readings used at this root, by sensor.
        for row in self._rows.values():
            if row["root"] == self._root and row.get("reading"):
                reading = Reading.from_json(row["reading"])
                self._habits[reading.sensor].add(reading)

    def recall(self, video: Video) -> Video:
        """Give the video as its masks were drawn on it, or one without masks as its neighbours all were."""
        if (reading := Reading.of(video)) is None:
            return video
        # A tree's folders name the sensor. A plain folder may be in the project under any sensor's name.
        is_plain = self._find(video, Reading()) is not None
        sensors = list(dict.fromkeys([video.sensor, None, *Sensor])) if is_plain else [video.sensor]
        if used := next(filter(None, (self._used(video, sensor) for sensor in sensors)), None):
            if not self._allows(used):
                raise HotcError(
                    f"{self._project.path}: the masks of {video.title} were made with {used}; "
                    "leave both options out, or start a new project"
                )
        else:
            habits = [habit for sensor in sensors for habit in self._habits[sensor] if self._allows(habit)]
            used = habits[0] if len(habits) == 1 else None
        return video if used is None or used == reading else self._find(video, used) or video

    def _used(self, video: Video, sensor: Sensor | None) -> Reading | None:
        """Give the reading of the video's masks under this sensor, if there are any."""
        if not (row := self._rows.get(video_key(replace(video, sensor=sensor)))):
            return None
        assumed = Reading(sensor, self._asked.offset if sensor else None)
        used = Reading.from_json(row["reading"]) if row.get("reading") else assumed
        return used if sensor == video.sensor or row["root"] == self._root or self._fits(video, used, row) else None

    def _fits(self, video: Video, reading: Reading, row: dict[str, Any]) -> bool:
        """Tell a folder that has moved from another video of the same title."""
        try:
            found = self._find(video, reading)
            return bool(
                found and (len(found), found.width, found.height) == (row["frames"], row["width"], row["height"])
            )
        except DataError:
            return False

    def _allows(self, reading: Reading) -> bool:
        sensor, offset = self._asked
        return sensor in (None, reading.sensor) and offset in (None, reading.offset or (0, 0))

    def _find(self, video: Video, reading: Reading) -> Video | None:
        if reading not in self._opened:
            data = open_dataset(self._root, self._split, sensor=reading.sensor, mosaic_offset=reading.offset)
            self._opened[reading] = {video_key(found): found for found in data}
        return self._opened[reading].get(video_key(replace(video, sensor=reading.sensor)))
