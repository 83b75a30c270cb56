"""Frames that are decoded ahead on threads and encoded ahead in batches."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

import numpy as np

from tracker.sam.operations import Encode
from tracker.sam.requests import Program
from tracker.sam.results import Features

_READER_THREADS = 2
_READ_AHEAD = 4
_CUBES_AHEAD = 3  # Fewer than pictures, being ten times their size.


@dataclass(eq=False)
class Frame:
    """A picture and its features. Its cube is decoded only if something looks at it."""

    index: int
    picture: np.ndarray
    features: Features
    read_cube: Callable[[int], np.ndarray] | None = None

    @cached_property
    def cube(self) -> np.ndarray:
        """`(H, W, B)`."""
        assert self.read_cube is not None
        return self.read_cube(self.index)


@dataclass
class Upcoming:
    """A frame that is being read, and may have been encoded."""

    index: int
    reading: Future[np.ndarray]
    features: Features | None = None
    cube: Future[np.ndarray] | None = None


class FrameStream:
    """Gives the frames at `indices` in order, encoding `ahead()` of them at a time. Use it in a `with` block."""

    def __init__(
        self,
        read_picture: Callable[[int], np.ndarray],
        indices: Iterable[int],
        read_cube: Callable[[int], np.ndarray] | None = None,
        ahead: Callable[[], int] = lambda: 1,
    ) -> None:
        self.cubes_ahead = False  # Set it once every cube is known to be wanted.
        self._read_picture, self._read_cube, self._indices, self._ahead = read_picture, read_cube, iter(indices), ahead
        self._readers = ThreadPoolExecutor(_READER_THREADS)
        self._upcoming: deque[Upcoming] = deque()

    def __enter__(self) -> "FrameStream":
        return self

    def __exit__(self, *error: object) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)
        self._upcoming.clear()

    def due(self) -> list[Upcoming]:
        """Give the frames to encode next, if the next one is not encoded. They stop short of an unreadable one."""
        if self._upcoming and self._upcoming[0].features:
            return []
        return list(takewhile(lambda frame: not frame.reading.exception(), islice(self._upcoming, self._ahead())))

    def next(self) -> Program[Frame]:
        """Give the next frame. There must be one."""
        for index in islice(self._indices, max(0, 2 * self._ahead() + _READ_AHEAD - len(self._upcoming))):
            self._upcoming.append(Upcoming(index, self._readers.submit(self._read_picture, index)))
        if self.cubes_ahead and self._read_cube:
            for frame in islice(self._upcoming, _CUBES_AHEAD):
                frame.cube = frame.cube or self._readers.submit(self._read_cube, frame.index)
        if batch := self.due():
            encoded = yield [Encode(frame.reading.result()) for frame in batch]
            for frame, features in zip(batch, encoded, strict=True):
                frame.features = features
        frame = self._upcoming.popleft()
        picture = frame.reading.result()
        assert frame.features is not None
        cube = frame.cube
        return Frame(frame.index, picture, frame.features, (lambda index: cube.result()) if cube else self._read_cube)
