"""A packed cache's videos."""

from functools import cache as memoised
from functools import cached_property
from pathlib import Path

import numpy as np

from hotc_modal import masks
from loaders.false_color import Stretch
from loaders.images import decode_picture
from loaders.packed.container import Container, Header
from loaders.packed.manifest import Entry, find_cache, read_manifest
from loaders.packed.source import FindVideos, Source
from loaders.video import Imagery, Labels, Region, Video


def packed_videos(path: Path, find: FindVideos) -> list[Video]:
    """Give the packed videos at or below `path`, if there are any. `find` opens the trees that they came from."""
    if (cache := find_cache(path)) is None:
        return []
    source = memoised(lambda origin, split: Source(origin, split, find))
    videos = []
    for entry in read_manifest(cache):
        if (file := entry.path(cache)).is_relative_to(path):
            imagery = PackedImagery(file, entry, source(entry.origin, entry.split))
            videos.append(Video(entry.title, entry.sensor, entry.split, imagery, PackedLabels(imagery)))
    return videos


class PackedImagery(Imagery):
    """The file is opened, and compared with its source, on first use."""

    def __init__(self, path: Path, entry: Entry, source: Source) -> None:
        self._path, self._entry, self._source = path, entry, source

    @cached_property
    def container(self) -> Container:
        """The video's file."""
        container = Container(self._path)
        self._source.check_unchanged(self._entry, container.header.digests, self._path)
        return container

    def __len__(self) -> int:
        return self.container.header.frames

    @property
    def size(self) -> tuple[int, int]:
        return self.container.header.width, self.container.header.height

    @property
    def has_cubes(self) -> bool:
        return "cubes" in self.container.header.arrays

    @property
    def derived_false_color(self) -> bool:
        return "pictures" not in self.container.header.arrays

    def false_color(self, index: int) -> np.ndarray:
        if self.derived_false_color:
            return self._stretch(self.container.read("cubes", index))
        return decode_picture(self.container.record("pictures", index), self._path)

    def stored_picture(self, index: int) -> bytes | None:
        return self.container.record("pictures", index) if self.container.header.original_pictures else None

    def cube(self, index: int, region: Region) -> np.ndarray:
        x, y, width, height = region
        return self.container.read("cubes", np.s_[index, y : y + height, x : x + width])

    def fingerprint(self) -> str:
        return self.container.header.fingerprint

    @cached_property
    def _stretch(self) -> Stretch:
        return Stretch.fit(lambda index: self.container.read("cubes", index), len(self))


class PackedLabels(Labels):
    """Nothing is kept between reads, so a worker's memory does not grow."""

    def __init__(self, imagery: PackedImagery) -> None:
        self._imagery = imagery

    @property
    def init_box(self) -> np.ndarray | None:
        return None if self._header.init_box is None else np.array(self._header.init_box)

    @property
    def written_boxes(self) -> np.ndarray | None:
        return self._array("written_boxes")

    @property
    def modal_boxes(self) -> np.ndarray | None:
        return self._array("modal_boxes")

    @property
    def labelled(self) -> np.ndarray | None:
        offsets = self._array("masks_offsets")
        return None if offsets is None else np.diff(offsets) > 0

    def mask(self, index: int) -> np.ndarray | None:
        if "masks" in self._header.arrays and (counts := self._imagery.container.record("masks", index)):
            return masks.decode({"size": [self._header.height, self._header.width], "counts": counts})
        return None

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(self._header.attributes)

    @property
    def simulated(self) -> bool:
        return self._header.simulated

    @property
    def annotation_only(self) -> bool:
        return self._header.annotation_only

    @property
    def _header(self) -> Header:
        return self._imagery.container.header

    def _array(self, name: str) -> np.ndarray | None:
        return self._imagery.container.read(name) if name in self._header.arrays else None
