"""Imagery kept in a video file such as an MP4."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import av
import numpy as np

from hotc_modal.errors import DataError
from loaders.limits import check_length, check_size
from loaders.video import Imagery

_RECENT_FRAMES = 32
_SLACK_SECONDS = 0.25


class MovieImagery(Imagery):
    """Reading in order is fast; a jump decodes from the key frame before it.

    `namesakes` are other files that would give the video the same name.
    """

    def __init__(self, path: Path, *namesakes: Path) -> None:
        self.path, self._namesakes = path, namesakes

    def __len__(self) -> int:
        return len(self._times)

    @cached_property
    def size(self) -> tuple[int, int]:
        height, width = self.false_color(0).shape[:2]  # Only a decoded frame tells its rotation.
        return width, height

    def false_color(self, index: int) -> np.ndarray:
        with self._reported():
            return _decoder(self.path, self.fingerprint(), os.getpid()).read(self._times, index).copy()

    def fingerprint(self) -> str:
        status = self.path.stat()
        return hashlib.sha256(repr((status.st_size, status.st_mtime_ns)).encode()).hexdigest()

    @cached_property
    def _times(self) -> np.ndarray:
        """Each frame's time stamp. Headers miscount frames, so the packets are counted."""
        if self._namesakes:
            raise DataError(f"{self.path}: this video is also at {self._namesakes[0]}; rename one, or open one file")
        with self._reported(), av.open(str(self.path)) as container:
            stream = container.streams.video[0]
            check_size(stream.codec_context.width, stream.codec_context.height, self.path)
            if "mp4" in container.format.name:
                check_length(stream.frames, self.path)
            times, packets, seconds = [], 0, 0.0
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    seconds = max(seconds, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.size and packet.stream_index == stream.index:
                    packets += 1
                    check_length(packets, self.path)
                    times += [] if packet.is_discard else [packet.pts]
            if _is_cut_off(container, packets, seconds):
                raise DataError(f"{self.path}: ends early, after {packets} frames; copy it again")
        if not times or None in times:
            raise DataError(f"{self.path}: has no frames with time stamps; convert it to MP4")
        return np.sort(np.array(times))

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, PermissionError):  # PyAV's are FFmpeg errors too, but they mean no damage.
            raise
        except (av.FFmpegError, LookupError):
            raise DataError(f"{self.path}: a truncated or damaged video; copy or convert it again") from None


def _is_cut_off(container: av.container.InputContainer, packets: int, seconds: float) -> bool:
    """Compare what was found with what the header promises. Only MP4 counts its frames exactly."""
    stream = container.streams.video[0]
    if "mp4" in container.format.name:
        return stream.frames > packets
    if container.format.name == "avi":
        return stream.frames * (stream.time_base or 0) > seconds + _SLACK_SECONDS
    return (container.duration or 0) / av.time_base > seconds + _SLACK_SECONDS


class _Decoder:
    def __init__(self, path: Path) -> None:
        self._container = av.open(str(path))
        self._stream = self._container.streams.video[0]
        self._stream.codec_context.thread_count = 1  # A forked worker would wait for threads that it lacks.
        self._size = self._stream.codec_context.width, self._stream.codec_context.height
        self._frames: Iterator[av.VideoFrame] = self._container.decode(self._stream)
        self._next = 0
        self._recent: OrderedDict[int, np.ndarray] = OrderedDict()  # Threads ask slightly out of order.
        self._lock = threading.Lock()

    def read(self, times: np.ndarray, index: int) -> np.ndarray:
        with self._lock:
            if index not in self._recent:
                try:
                    self._decode_up_to(times, index)
                except BaseException:
                    self._next = len(times)  # An error ends the stream of frames, so the next read must seek.
                    raise
            return self._recent[index]

    def _decode_up_to(self, times: np.ndarray, index: int) -> None:
        if not self._next <= index < self._next + _RECENT_FRAMES:
            self._seek(times, index)
        while index not in self._recent:
            if (frame := next(self._frames, None)) is None or self._next > index:
                raise LookupError(index)
            position = int(np.searchsorted(times, frame.pts or 0)) if self._seekable else self._next
            self._next = position + 1
            if index - _RECENT_FRAMES < position <= index:
                self._recent[position] = self._picture(frame)
                if len(self._recent) > _RECENT_FRAMES:
                    self._recent.popitem(last=False)

    @property
    def _seekable(self) -> bool:
        """AVI stamps frames in decoding order, so there they are counted from the start."""
        return self._container.format.name != "avi"

    def _picture(self, frame: av.VideoFrame) -> np.ndarray:
        """A recording can change its resolution midway, and players then keep the first."""
        picture = frame.reformat(*self._size, format="rgb24").to_ndarray()
        return np.rot90(picture, round(frame.rotation / 90))

    def _seek(self, times: np.ndarray, index: int) -> None:
        if not self._seekable:
            if index < self._next:
                self._start_at(0)
            return
        # A frame can depend on ones before the key frame that a seek finds, as in HEVC, and is then left out.
        for step in range(index.bit_length() + 1):
            self._start_at(int(times[max(index + 1 - 2**step, 0)]))
            if (first := next(self._frames, None)) is not None and (first.pts or 0) <= times[index]:
                self._frames = chain([first], self._frames)
                return
        raise LookupError(index)

    def _start_at(self, time: int) -> None:
        self._container.seek(time, stream=self._stream)
        self._frames, self._next = self._container.decode(self._stream), 0


@lru_cache(8)
def _decoder(path: Path, fingerprint: str, process: int) -> _Decoder:
    return _Decoder(path)
