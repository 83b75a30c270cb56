"""HyperDAM's loop over one video. Whole-video and frame-at-a-time use both drive it."""

from functools import partial
from typing import Any

import numpy as np

from hotc_modal import boxes, masks
from tracker.hyperdam.expansion import Expander
from tracker.hyperdam.guide import SpectralGuide
from tracker.hyperdam.materials import Materials
from tracker.hyperdam.recovery import StaticRecovery
from tracker.hyperdam.settings import Settings
from tracker.hyperdam.spectral_gate import SpectralGate
from tracker.hyperdam.steps import Step
from tracker.sam.branch import Branch
from tracker.sam.frames import Frame
from tracker.sam.model import Family
from tracker.sam.requests import Program, together
from tracker.sam.results import Prediction

NO_CUBES = "the spectral gate was off, like everything else that reads spectra, because there are no cubes"


class Pipeline:
    """The gated branch gives the mask and the base box. The native one, plain DAM4SAM, gives offsets and gaps.

    Under the spectral choice there is no native branch, because it may be following another object.
    """

    def __init__(self, settings: Settings, family: Family, expander: Expander | None = None) -> None:
        self.settings, self._family = settings, family
        self.events: list[dict[str, Any]] = []
        self._record = partial(_record, self.events)  # A bound method would tie the guide and the pipeline in a cycle.
        self.notes: list[str] = []
        self._gated = Branch(settings.distractor_memory)
        self._expansion = expander.follow() if expander and settings.expansion else None
        # Until the first veto or recovery the engine serves both branches with one computation.
        can_differ = (settings.spectral_gate or settings.static_recovery) and not settings.spectral_choice
        needs_native = can_differ and (self._expansion or settings.gap_filling)
        self._native = Branch(settings.distractor_memory) if needs_native else None
        self._gate: SpectralGate | None = None
        self.guide: SpectralGuide | None = None
        self._recovery: StaticRecovery | None = None

    def start(self, frame: Frame, box: np.ndarray) -> Program[Step]:
        """Begin on the first frame, whose output is `box`."""
        first = yield from self._gated.segment_box(frame.features, box, self._family)
        for branch in filter(None, (self._gated, self._native)):
            yield from branch.commit(frame.features, first)
        if self._expansion:
            yield from self._expansion.offsets(first)
        if not first.area:
            self.notes.append("SAM found nothing in the initial box, so had nothing to follow; check the box")
        if frame.read_cube is not None:
            self._learn_spectra(frame, first.mask)
        elif self.settings.spectral_gate or self.settings.spectral_choice:
            self.notes.append(NO_CUBES)
        if self.settings.static_recovery:
            self._recovery = StaticRecovery(frame.picture, box)
        self._last_box = box
        return Step(box, first.box, masks.encode(first.mask), 1.0, is_hidden=False)

    def step(self, frame: Frame) -> Program[Step]:
        """Decide the next frame."""
        programs: list[Program[Any]] = [self._step_gated(frame)]
        if self._native:
            programs.append(self._native.step(frame.features))
        (gated, restart_box), *others = yield from together(*programs)
        native = others[0] if others else gated
        offsets = (yield from self._expansion.offsets(native)) if self._expansion else np.zeros(4)
        if restart_box is not None:
            self._last_box = restart_box
        elif gated.area:
            box = boxes.clip(
                boxes.expand(gated.box, offsets + (self.settings.calibration or 0)), *frame.picture.shape[1::-1]
            )
            self._last_box = box if boxes.present(box) else gated.box  # A calibration can move sides inward.
        score = gated.score if gated.area else 0.0
        return Step(self._last_box, gated.box, masks.encode(gated.mask), score, is_hidden=not native.area)

    def _learn_spectra(self, frame: Frame, mask: np.ndarray) -> None:
        if self.settings.spectral_gate:
            self._gate = SpectralGate(frame.cube, mask)
            if self._gate.abstention:
                self._record(frame, "gate_abstains", reason=self._gate.abstention)
        if self.settings.spectral_choice:
            if (materials := Materials(frame.cube, mask)).separates:
                self.guide = SpectralGuide(materials, frame, mask, self._record)
            else:
                self._record(frame, "choice_abstains", reason="the spectrum does not separate the target")

    def _step_gated(self, frame: Frame) -> Program[tuple[Prediction, np.ndarray | None]]:
        prediction = yield from self._gated.predict(frame.features)
        if self.guide:
            prediction = yield from self.guide.review(frame, prediction)
        if (restart_box := self._restart_box(frame, prediction)) is None:
            is_anchor = self._gated.requests_anchor(prediction) and self._admits(frame, prediction)
            yield from self._gated.commit(frame.features, prediction, is_anchor)
            return prediction, None
        self._record(frame, "recovery", box=restart_box.tolist())
        self._gated = Branch(self.settings.distractor_memory)
        prediction = yield from self._gated.segment_box(frame.features, restart_box, self._family)
        yield from self._gated.commit(frame.features, prediction)
        return prediction, restart_box

    def _restart_box(self, frame: Frame, prediction: Prediction) -> np.ndarray | None:
        return self._recovery.restart_box(frame.picture, prediction.box) if self._recovery else None

    def _admits(self, frame: Frame, prediction: Prediction) -> bool:
        """W = U and A in Eq. 3: the gate can refuse a write, and never ask for one."""
        if self._gate is None or self._gate.abstention:
            judgement = {"verdict": "abstain" if self._gate else "accept"}
        else:
            judgement = self._gate.judge(frame.cube, prediction.mask)
        self._record(frame, "drm_request", **judgement)
        return judgement["verdict"] != "veto"


def _record(events: list[dict[str, Any]], frame: Frame, kind: str, **details: Any) -> None:
    events.append({"frame": frame.index, "kind": kind, **details})
