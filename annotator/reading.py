"""How a video's files are read: `--sensor` and `--mosaic-offset`, in the form that a project keeps."""

import json
from typing import NamedTuple

from hotc_modal.sensors import Sensor
from loaders.file_imagery import FileImagery
from loaders.video import Video


class Reading(NamedTuple):
    """The default reads a tree by its folders' names, and plain folders as pictures."""

    sensor: Sensor | None = None
    offset: tuple[int, int] | None = None

    @classmethod
    def of(cls, video: Video) -> "Reading | None":
        """Give None where the options change nothing: for a packed cache, a video file or false colour alone."""
        if isinstance(video.imagery, FileImagery) and (video.has_cubes or not video.sensor):
            return cls(video.sensor, video.imagery.offset)
        return None

    @classmethod
    def from_json(cls, text: str) -> "Reading":
        """Read what `json.dumps` makes of one."""
        sensor, offset = json.loads(text)
        return cls(sensor and Sensor(sensor), offset and tuple(offset))

    def __str__(self) -> str:
        offset = "--mosaic-offset {},{}".format(*self.offset) if self.offset else "no --mosaic-offset"
        return f"--sensor {self.sensor} and {offset}" if self.sensor else "no --sensor"
