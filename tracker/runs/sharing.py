"""Sharing videos among processes through file locks.

The system frees a lock when its holder dies, so there is no process group to join and no stale claim to clear.
"""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from hotc_modal import terminal
from hotc_modal.errors import describe
from hotc_modal.files import write_text
from loaders.video import Video
from tracker.launch import launch_place

Work = Callable[[Iterator[Video], Callable[[int], None]], Iterable[tuple[Video, Exception | None]]]


def deal(videos: Iterable[Video], processes: int, length: Callable[[Video], int] = len) -> list[list[Video]]:
    """Give each video, longest first, to the process that has the fewest frames so far."""
    hands: list[list[Video]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for video in sorted(videos, key=lambda video: (-length(video), video.name)):
        lightest = loads.index(min(loads))
        hands[lightest].append(video)
        loads[lightest] += length(video)
    return hands


def share_videos(
    videos: Sequence[Video],
    folder: Path,
    work: Work,
    is_done: Callable[[Video], bool],
    description: str,
    length: Callable[[Video], int] = len,
) -> Iterator[tuple[Video, str]]:
    """Get each video done by exactly one of the processes that call this on `folder`, and show the progress.

    `work(videos, advance)` draws videos as it has room, stores each result, and only then yields the video with None,
    or with the error that stopped it. It can be called several times. A process takes its own hand first, and then
    whatever nobody holds. The leader stays until every video has ended, and yields each failed one with its message.
    The others yield nothing, because torchrun stops every process as soon as one exits with an error.
    """
    rank, processes = launch_place()
    claims = _Claims(folder, videos)
    hands = deal(videos, processes, length)
    # Others are busy at the long end of their hands, so help starts from the short end.
    waiting = [*hands[rank], *sorted((v for hand in hands if hand is not hands[rank] for v in hand), key=length)]
    turn = hands[rank]

    def claimed(advance: Callable[[int], None]) -> Iterator[Video]:
        for video in turn:
            if claims.take(video):
                if claims.failure(video) is None and not is_done(video):
                    yield video
                    continue
                claims.release(video)
                waiting.remove(video)
            advance(length(video))

    reported: set[str] = set()

    def failures(candidates: Iterable[Video]) -> Iterator[tuple[Video, str]]:
        for video in candidates if rank == 0 else ():
            if video.name not in reported and (message := claims.failure(video)) is not None:
                reported.add(video.name)
                yield video, message

    try:
        while waiting:
            is_last = len(turn) == len(waiting)
            with terminal.progress(description, sum(map(length, turn)), enabled=rank == 0) as advance:
                for video, error in work(claimed(advance), advance):
                    claims.release(video, error)
                    waiting.remove(video)
                    yield from failures([video])
            if waiting and is_last:
                if rank:
                    return
                terminal.console(stderr=True).print(f"Waiting for another process to finish {waiting[0].name}")
                claims.wait(waiting[0])  # Holding no claim, so two leaders cannot wait for each other.
            turn = list(waiting)
        yield from failures(videos)
    finally:
        claims.release_all()


def any_claimed(folder: Path) -> bool:
    """Tell whether some process is at work on a video."""
    try:
        for path in folder.glob("*.lock"):
            with FileLock(path, blocking=False):
                pass
    except Timeout:
        return True
    return False


def clear_claims(folder: Path, done: Iterable[Video]) -> None:
    """Remove the claims on videos that are done, and the folder if that empties it. Other processes may be at work.

    A claim is removed only while it is held. A process that had just opened its file finds that the video is done.
    """
    for video in done:
        if _path(folder, video, ".lock").exists() and (lock := _lock(folder, video, blocking=False)):
            for suffix in (".failed", ".lock"):
                with suppress(FileNotFoundError, PermissionError):  # Windows removes a lock's file as it releases it.
                    _path(folder, video, suffix).unlink()
            lock.release()
    with suppress(OSError):
        folder.rmdir()


def _path(folder: Path, video: Video, suffix: str) -> Path:
    return folder / f"{hashlib.sha256(ascii((video.split, video.name)).encode()).hexdigest()[:32]}{suffix}"


def _lock(folder: Path, video: Video, blocking: bool, retries: int = 5) -> BaseFileLock | None:
    """Give a video's lock, held, or None if another process holds it."""
    lock = FileLock(_path(folder, video, ".lock"), thread_local=False)
    try:
        lock.acquire(blocking=blocking)
    except Timeout:
        return None
    except (FileNotFoundError, FileExistsError):  # Another process cleared the folder away as this one made it.
        if not retries:
            raise
        return _lock(folder, video, blocking, retries - 1)
    return lock


class _Claims:
    """A lock for each video, and beside it the reason why it last failed, so that no other process tries it again."""

    def __init__(self, folder: Path, videos: Iterable[Video]) -> None:
        self._folder = folder
        self._held: dict[str, BaseFileLock] = {}
        self._earlier = {self._note(video) for video in videos}  # An earlier run's failures are tried again.

    def take(self, video: Video) -> bool:
        if lock := _lock(self._folder, video, blocking=False):
            self._held[video.name] = lock
        return lock is not None

    def wait(self, video: Video) -> None:
        if lock := _lock(self._folder, video, blocking=True):
            lock.release()

    def release(self, video: Video, error: Exception | None = None) -> None:
        if error is not None:
            write_text(_path(self._folder, video, ".failed"), json.dumps([describe(error), uuid.uuid4().hex]))
        self._held.pop(video.name).release()

    def release_all(self) -> None:
        while self._held:
            self._held.popitem()[1].release()

    def failure(self, video: Video) -> str | None:
        note = self._note(video)
        return None if note is None or note in self._earlier else json.loads(note)[0]

    def _note(self, video: Video) -> str | None:
        try:
            return _path(self._folder, video, ".failed").read_text()
        except FileNotFoundError:
            return None
