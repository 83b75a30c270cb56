"""Trackers that can be timed a few frames at a time, once their memory is full."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hotc_modal import boxes
from loaders.video import Video
from tracker.hyperdam.expansion import Expander
from tracker.hyperdam.pipeline import Pipeline
from tracker.hyperdam.settings import Settings
from tracker.sam.distractors import DistractorWatch
from tracker.sam.engine import Engine
from tracker.sam.frames import Frame, FrameStream
from tracker.sam.model import MEMORY_FRAMES, Family
from tracker.sam.operations import Predict
from tracker.sam.requests import Program, Request
from tracker.sam.results import Prediction
from tracker.sam.transfers import resize

_ANCHOR_INTERVAL = 6  # DAM4SAM anchors no more often.


class Peer:
    """A stock predictor, which takes videos one after another."""

    frames_to_fill = MEMORY_FRAMES

    def __init__(self, videos: Sequence[Video], logits: Sequence[Iterator[Tensor]]) -> None:
        self._runs = list(zip(videos, logits, strict=True))

    def advance(self, frames: int) -> None:
        """Find each video's next boxes."""
        for video, logits in self._runs:
            for low in islice(logits, frames):
                boxes.from_mask((resize(low.float(), (video.height, video.width)) > 0)[0, 0].cpu().numpy())


class CountingEngine(Engine):
    """Keeps the number of frames that each prediction attended to."""

    attended: list[int]

    def serve(self, batch: Sequence[Request[Any]]) -> list[Any]:
        answers = super().serve(batch)
        self.attended += [len(request.memory.frames) for request in batch if isinstance(request, Predict)]
        return answers


class Ours:
    """One of our trackers on all the videos at once, with its decisions forced. `closing` ends its readers."""

    frames_to_fill = 12

    def __init__(
        self,
        engine: Engine,
        videos: Sequence[Video],
        settings: Settings,
        expander: Expander | None,
        forked: bool,
        closing: ExitStack,
    ) -> None:
        self.engine = CountingEngine(engine.model, engine.batch_size)
        self._videos = videos
        self._pipelines = [_ForcedPipeline(settings, engine.model.family, expander, forked) for _ in videos]
        self._streams = [
            closing.enter_context(self.engine.stream(v.false_color, range(len(v)), v.cube if v.has_cubes else None))
            for v in videos
        ]

    def advance(self, frames: int) -> None:
        """Find each video's next boxes."""
        self.engine.attended = []
        runs = zip(self._videos, self._pipelines, self._streams, strict=True)
        list(self.engine.run((None, _steps(*run, frames)) for run in runs))
        if self.engine.model.device.type == "cuda":
            torch.cuda.synchronize(self.engine.model.device)


def _steps(video: Video, pipeline: Pipeline, stream: FrameStream, frames: int) -> Program[None]:
    assert video.init_box is not None
    for _ in range(frames):
        frame = yield from stream.next()
        yield from pipeline.step(frame) if frame.index else pipeline.start(frame, video.init_box)


class _ScheduledWatch(DistractorWatch):
    """Does the work of the test, but anchors three frames at once, and then as often as DAM4SAM can."""

    def __init__(self, phase: int) -> None:
        super().__init__()
        self._phase = phase

    def requests_anchor(self, time: int, mask: np.ndarray, score: float, alternatives: Sequence[np.ndarray]) -> bool:
        super().requests_anchor(time, mask, score, alternatives)
        return time <= 3 or time % _ANCHOR_INTERVAL == self._phase


class _ForcedPipeline(Pipeline):
    """The gate and recovery do their work, and are overruled. Branches fork by anchoring different frames."""

    def __init__(self, settings: Settings, family: Family, expander: Expander | None, forked: bool) -> None:
        super().__init__(settings, family, expander)
        self._gated.watch = _ScheduledWatch(3 if forked else 2)
        if self._native:
            self._native.watch = _ScheduledWatch(2)

    def _restart_box(self, frame: Frame, prediction: Prediction) -> None:
        super()._restart_box(frame, prediction)

    def _admits(self, frame: Frame, prediction: Prediction) -> bool:
        super()._admits(frame, prediction)
        return True
