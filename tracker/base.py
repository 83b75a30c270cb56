"""What every tracker offers: whole videos, many at once, or one frame at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal import boxes
from hotc_modal.errors import DataError, HotcError
from loaders.video import Video
from tracker.track import Track

VIDEO_ERRORS = (DataError, OSError)  # These end one video and leave the others running.
Advance = Callable[[int], None]
Outcome = tuple[Video, Track | Exception]


@dataclass(frozen=True, eq=False)
class Job:
    """A video to track for `frames` frames from a checked `box`."""

    video: Video
    box: np.ndarray
    frames: int

    @classmethod
    def of(cls, video: Video, box: ArrayLike | None = None, max_frames: int | None = None) -> "Job":
        """Check that tracking can start. Without `box` it starts from the video's own."""
        if max_frames is not None and max_frames < 1:
            raise HotcError(f"max_frames is at least 1, not {max_frames}")
        start = video.init_box if box is None else box
        if start is None:
            raise DataError(f"{video.name}: has no initial box; add an init_rect.txt, or give --box x,y,width,height")
        checked = boxes.check_prompt(start, video.width, video.height, video.name)
        return cls(video, checked, min(len(video), max_frames or len(video)))


class Tracker(ABC):
    """Follows one target from a box in the first frame."""

    name: str
    mask: np.ndarray | None = None  # Of the last frame given to `init` or `update`, if the tracker makes masks.
    score: float = 1.0  # Of that frame.
    _shapes: tuple[tuple[int, ...], tuple[int, ...] | None] | None = None

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Give, as JSON values, everything that the results depend on."""

    @property
    def notes(self) -> list[str]:
        """What a run's summary should say about these settings."""
        return []

    def track(self, video: Video, box: ArrayLike | None = None, max_frames: int | None = None) -> Track:
        """Track one video, from its own initial box unless another is given."""
        ((_, result),) = self.track_many([video], box, max_frames)
        if isinstance(result, Exception):
            raise result
        return result

    def track_many(
        self,
        videos: Iterable[Video],
        box: ArrayLike | None = None,
        max_frames: int | None = None,
        advance: Advance = lambda frames: None,
    ) -> Iterator[Outcome]:
        """Yield each video with its track, or with the error that stopped it, in the order they finish.

        Videos share batches, and the next is drawn from `videos` only when there is room for it.
        `advance` is told how many more frames are done.
        """
        refused: list[Outcome] = []

        def jobs() -> Iterator[Job]:
            for video in videos:
                try:
                    yield Job.of(video, box, max_frames)
                except VIDEO_ERRORS as error:
                    refused.append((video, error))

        for job, result in self._run(jobs(), advance):
            yield job.video, result
            while refused:
                yield refused.pop(0)
        yield from refused

    def init(self, frame: ArrayLike, box: ArrayLike, cube: ArrayLike | None = None) -> None:
        """Start on an `(H, W, 3)` uint8 RGB frame, and its `(H, W, B)` cube if there is one."""
        self._shapes = None
        picture, spectra = _checked(frame, cube)
        self._start(picture, boxes.check_prompt(box, picture.shape[1], picture.shape[0], "init"), spectra)
        self._shapes = picture.shape, None if spectra is None else spectra.shape

    def update(self, frame: ArrayLike, cube: ArrayLike | None = None) -> np.ndarray:
        """Give the `(4,)` box in the next frame, using no later one. `mask` and `score` describe it further."""
        if self._shapes is None:
            raise HotcError("call init(frame, box) before update(frame)")
        picture, spectra = _checked(frame, cube)
        if (shapes := (picture.shape, None if spectra is None else spectra.shape)) != self._shapes:
            raise DataError(
                f"update got a frame and cube of shapes {shapes}, but init got {self._shapes}; keep them alike"
            )
        return self._step(picture, spectra)

    @abstractmethod
    def _run(self, jobs: Iterator[Job], advance: Advance) -> Iterator[tuple[Job, Track | Exception]]:
        """Track the jobs, giving one of `VIDEO_ERRORS` in place of a track where it occurs."""

    @abstractmethod
    def _start(self, frame: np.ndarray, box: np.ndarray, cube: np.ndarray | None) -> None: ...

    @abstractmethod
    def _step(self, frame: np.ndarray, cube: np.ndarray | None) -> np.ndarray: ...


def _checked(frame: ArrayLike, cube: ArrayLike | None) -> tuple[np.ndarray, np.ndarray | None]:
    # Copies, because a camera loop fills the same buffers again.
    picture, spectra = np.array(frame, order="C"), None if cube is None else np.array(cube, order="C")
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
        raise DataError(f"a frame is (H, W, 3) uint8, not {picture.shape} {picture.dtype}; convert it to RGB")
    if spectra is not None and (spectra.ndim != 3 or spectra.shape[:2] != picture.shape[:2]):
        raise DataError(f"the cube of a {picture.shape} frame is (H, W, B), not {spectra.shape}; see mosaic_to_cube")
    if spectra is not None and (spectra.shape[2] < 2 or not np.isfinite(spectra).all()):
        raise DataError("a cube has two bands or more and only finite values; fill its gaps, or give no cube")
    return picture, spectra
