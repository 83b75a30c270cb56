"""Frames that are decoded ahead on threads and encoded ahead in batches."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from tracker.sam.operations import Encode
from tracker.sam.requests import Program
from tracker.sam.results import Features

_READER_THREADS = 2
_READ_AHEAD = 4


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


class FrameStream:
    """Gives the frames at `indices` in order, encoding `ahead()` of them at a time. Use it in a `with` block."""

    def __init__(
        self,
        read_picture: Callable[[int], np.ndarray],
        indices: Iterable[int],
        read_cube: Callable[[int], np.ndarray] | None = None,
        ahead: Callable[[], int] = lambda: 1,
    ) -> None:
        self._read_picture, self._read_cube, self._indices, self._ahead = read_picture, read_cube, iter(indices), ahead
        self._readers = ThreadPoolExecutor(_READER_THREADS)
        self._reading: deque[tuple[int, Future[np.ndarray]]] = deque()
        self._encoded: deque[Frame] = deque()

    def __enter__(self) -> "FrameStream":
        return self

    def __exit__(self, *error: object) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)

    def next(self) -> Program[Frame]:
        """Give the next frame. There must be one."""
        if not self._encoded:
            count = self._ahead()
            for index in islice(self._indices, max(0, 2 * count + _READ_AHEAD - len(self._reading))):
                self._reading.append((index, self._readers.submit(self._read_picture, index)))
            batch = [self._reading.popleft() for _ in range(min(count, len(self._reading)))]
            encoded = yield [Encode(reading.result()) for _, reading in batch]
            for (index, reading), features in zip(batch, encoded, strict=True):
                self._encoded.append(Frame(index, reading.result(), features, self._read_cube))
        return self._encoded.popleft()
