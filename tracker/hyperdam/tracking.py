"""The SAM trackers behind the common interface."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from hotc_modal import masks
from tracker.base import VIDEO_ERRORS, Advance, Job, Tracker
from tracker.hyperdam.expansion import Expander
from tracker.hyperdam.passes import track_video
from tracker.hyperdam.pipeline import Pipeline
from tracker.hyperdam.settings import Settings
from tracker.hyperdam.steps import Step
from tracker.sam.engine import Engine
from tracker.sam.frames import Frame
from tracker.track import Track

EXPANSION_OFF = (
    "amodal expansion is off, because there is no trained head; "
    "use --expander builtin, or train one with `hotc-modal train expander`"
)


class SamTracker(Tracker):
    """`sam`, `dam4sam`, `hyperdam` or `hyperdam-plus`, by its settings."""

    def __init__(self, name: str, engine: Engine, parts: Settings, expander: Expander | None = None) -> None:
        self.name, self.engine, self.parts, self.expander = name, engine, parts, expander

    def settings(self) -> dict[str, Any]:
        # Parts that are off are left out, so that a run folder outlives the addition of new ones.
        parts = {part: value is True or [*value] for part, value in asdict(self.parts).items() if value}
        return {
            "tracker": self.name,
            **self.engine.settings(),
            "expander": self.expander.settings() if self.expander else None,
            "parts": parts,
        }

    @property
    def notes(self) -> list[str]:
        return [EXPANSION_OFF] if self.name == "hyperdam" and self.expander is None else []

    def _run(self, jobs: Iterator[Job], advance: Advance) -> Iterator[tuple[Job, Track | Exception]]:
        programs = ((job, track_video(self.engine, job, [self.parts], self.expander, advance)) for job in jobs)
        for job, result in self.engine.run(programs, tolerate=VIDEO_ERRORS):
            yield job, result if isinstance(result, Exception) else result[0]

    def _start(self, frame: np.ndarray, box: np.ndarray, cube: np.ndarray | None) -> None:
        self._pipeline, self._count = Pipeline(self.parts.causal(), self.engine.model.family, self.expander), 0
        self._show(self.engine.finish(self._pipeline.start(self._frame(frame, cube), box)))

    def _step(self, frame: np.ndarray, cube: np.ndarray | None) -> np.ndarray:
        self._count += 1
        return self._show(self.engine.finish(self._pipeline.step(self._frame(frame, cube))))

    def _frame(self, picture: np.ndarray, cube: np.ndarray | None) -> Frame:
        return Frame(self._count, picture, self.engine.encode(picture), None if cube is None else lambda index: cube)

    def _show(self, step: Step) -> np.ndarray:
        self.mask, self.score = masks.decode(step.mask), step.score
        self._pipeline.events.clear()  # An endless stream must not pile them up.
        return step.box.copy()
