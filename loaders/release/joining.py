"""A release's masks, joined to the user's own imagery."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from hotc_modal import boxes, masks
from hotc_modal.errors import DataError
from hotc_modal.names import split_name
from loaders.discovery import split_of_folder
from loaders.release.checksums import misalignments
from loaders.release.layout import Entry, column_to_boxes, is_given
from loaders.release.reader import Release
from loaders.video import Imagery, Labels, Video

_CACHED_VIDEOS = 64


class Named(Protocol):
    """A video, or its annotations."""

    @property
    def name(self) -> str: ...
    @property
    def split(self) -> str | None: ...


Item = TypeVar("Item", bound=Named)


class Counterparts(Generic[Item]):
    """Finds a video's annotations, or annotations' video. One name in two official splits is two videos."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._by_name: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            self._by_name[_composed(item.name)].append(item)

    def find(self, name: str, split: str | None) -> Item | None:
        """Give the item of this name and split. A missing or unofficial split fits any."""
        named, official = self._by_name.get(_composed(name), []), _official(split)
        found = (
            [item for item in named if item.split == split]
            or [item for item in named if official and _official(item.split) == official]
            or [item for item in named if not (official and _official(item.split))]
        )
        if len(found) > 1:
            raise DataError(f"{name} occurs in {' and '.join(str(item.split) for item in found)}; choose a split")
        return found[0] if found else None


def _composed(name: str) -> str:
    """macOS can spell an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def _official(split: str | None) -> str | None:
    name = split_of_folder(split or "")
    return "training" if name == "update" else name


def join(videos: Sequence[Video], release: Release) -> list[Video]:
    """Give the videos with the release's masks. One that the release lacks keeps its own labels."""
    entries = Counterparts(release.entries)
    found = [entries.find(video.name, video.split) for video in videos]
    if not any(found):
        entry, video = release.entries[0], videos[0]
        raise DataError(
            f"{release.folder}: annotates none of these videos, as it has names such as {entry.name} (split "
            f"{entry.split}) and the imagery has {video.name} (split {video.split}); give the imagery it was made for"
        )
    return [
        replace(video, labels=ReleaseLabels(release, entry, video)) if entry else video
        for video, entry in zip(videos, found, strict=True)
    ]


def without_imagery(release: Release) -> list[Video]:
    """Give a release's videos with labels and sizes, but no frames to read."""
    bare = [Video(*split_name(entry.name)[::-1], entry.split, _NoImagery(entry), Labels()) for entry in release.entries]
    return join(bare, release)


class ReleaseLabels(Labels):
    """The release's masks over the labels of `video`, whose official boxes stay. The first use checks that they fit."""

    def __init__(self, release: Release, entry: Entry, video: Video) -> None:
        self.release, self.entry, self._video = release, entry, video

    @property
    def init_box(self) -> np.ndarray | None:
        if (own := self._video.labels.init_box) is not None:
            return own
        firsts = (self._boxes(column)[0] for column in ("amodal_box", "modal_box"))
        return next((box for box in firsts if boxes.present(box)), None)

    @property
    def written_boxes(self) -> np.ndarray | None:
        if (own := self._video.written_boxes) is not None:
            return own
        released = self._boxes("amodal_box")
        return released if boxes.present(released).any() else None

    @property
    def modal_boxes(self) -> np.ndarray:
        return self._boxes("modal_box")

    @property
    def labelled(self) -> np.ndarray:
        return is_given(self._column("mask"))

    def mask(self, index: int) -> np.ndarray | None:
        rle = self._column("mask")[index].as_py()
        try:
            return rle and masks.decode({"size": [self.entry.height, self.entry.width], "counts": rle["counts"]})
        except DataError as error:
            raise DataError(f"{self.release.folder}: {self.entry.name}, frame {index}: {error}") from None

    @property
    def attributes(self) -> tuple[str, ...]:
        return self._video.attributes

    @property
    def simulated(self) -> bool:
        return self.entry.simulated or self._video.simulated

    @property
    def annotation_only(self) -> bool:
        return self.entry.annotation_only or self._video.annotation_only

    def _boxes(self, name: str) -> np.ndarray:
        return column_to_boxes(self._column(name))

    def _column(self, name: str) -> pa.ChunkedArray:
        if self._misalignment:
            raise DataError(f"{self.release.folder}: {self._misalignment}")
        return _labels_table(self.release, self.entry)[name]

    @cached_property
    def _misalignment(self) -> str | None:
        checksums = self.release.table(self.entry, ["checksum"])["checksum"].to_pylist()
        return next(misalignments(self._video, (self.entry.width, self.entry.height), checksums), None)


@lru_cache(_CACHED_VIDEOS)
def _labels_table(release: Release, entry: Entry) -> pa.Table:
    return release.table(entry, ["mask", "modal_box", "amodal_box"])


class _NoImagery(Imagery):
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def __len__(self) -> int:
        return self._entry.frames

    @property
    def size(self) -> tuple[int, int]:
        return self._entry.width, self._entry.height

    def false_color(self, index: int) -> np.ndarray:
        raise DataError(f"{self._entry.name}: a release holds no imagery; open yours and give this as its annotations")

    def fingerprint(self) -> str:
        return ""
