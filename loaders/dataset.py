"""A list of videos that can be indexed by name."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import overload

from hotc_modal.errors import DataError, NotFoundError
from hotc_modal.sensors import Sensor
from loaders.video import Video


class Dataset(Sequence[Video]):
    """Videos in a fixed order. `root` is where they were found."""

    def __init__(self, videos: Iterable[Video], root: Path | None = None) -> None:
        self.root = root
        self._videos = tuple(videos)
        self._by_name: dict[str, list[Video]] = {}
        for video in self._videos:
            self._by_name.setdefault(video.name, []).append(video)

    def __len__(self) -> int:
        return len(self._videos)

    def __iter__(self) -> Iterator[Video]:
        return iter(self._videos)

    def __contains__(self, item: object) -> bool:
        return item in (self._by_name if isinstance(item, str) else self._videos)

    @overload
    def __getitem__(self, key: int | str) -> Video: ...
    @overload
    def __getitem__(self, key: slice) -> "Dataset": ...
    def __getitem__(self, key: int | str | slice) -> "Video | Dataset":
        if isinstance(key, slice):
            return Dataset(self._videos[key], self.root)
        if not isinstance(key, str):
            return self._videos[key]
        if key not in self._by_name:
            close = difflib.get_close_matches(key, self._by_name, cutoff=0.5)
            remedy = f"did you mean {' or '.join(close)}?" if close else "`hotc-modal info` lists the names"
            raise NotFoundError(f"{self._place}no video is called {key!r}; {remedy}")
        video, *others = self._by_name[key]
        if others:
            splits = " and ".join(str(twin.split) for twin in (video, *others))
            raise DataError(f"{self._place}{key} occurs in {splits}; choose a split")
        return video

    def __repr__(self) -> str:
        return f"Dataset({len(self)} videos, splits={self.splits})"

    @property
    def names(self) -> list[str]:
        """Each video's name."""
        return [video.name for video in self]

    @property
    def splits(self) -> list[str]:
        """The splits that occur, sorted."""
        return sorted({video.split for video in self if video.split})

    def select(
        self, sensor: str | None = None, split: str | None = None, names: Iterable[str] | str | None = None
    ) -> "Dataset":
        """Give the videos of one sensor, of one split, or with these names. An unknown split or name is an error."""
        if split is not None and split not in self.splits:
            raise NotFoundError(f"{self._place}has no split {split!r}; it has {', '.join(self.splits) or 'none'}")
        wanted = None if sensor is None else Sensor(sensor)
        chosen = Dataset(
            (video for video in self if wanted in (None, video.sensor) and split in (None, video.split)), self.root
        )
        if names is None:
            return chosen
        return Dataset(
            (chosen[name] for name in dict.fromkeys([names] if isinstance(names, str) else names)), self.root
        )

    @property
    def _place(self) -> str:
        return f"{self.root}: " if self.root else ""
