"""One line of tracking: a memory, and the steps that read and extend it."""

import numpy as np

from hotc_modal import boxes
from tracker.sam.distractors import DistractorWatch
from tracker.sam.memory import DamMemory, Memory, SamMemory
from tracker.sam.model import BOX_END, BOX_START, SAM3, Family
from tracker.sam.operations import Adopt, Predict, Prompt, Remember
from tracker.sam.requests import Program
from tracker.sam.results import Features, Prediction, Recollection, Trace


class Branch:
    """Branches with the same history make the same requests, which the engine serves once.

    So a second branch costs nothing until it first decides differently.
    """

    def __init__(self, distractor_aware: bool = True) -> None:
        self.distractor_aware = distractor_aware
        self.memory: Memory[Trace] = DamMemory() if distractor_aware else SamMemory()
        self.time = 0
        self.watch = DistractorWatch()

    def segment_box(self, features: Features, box: np.ndarray, family: Family) -> Program[Prediction]:
        """Give the first frame's answer, as the tracker that this branch follows would. It is not yet committed."""
        if not self.distractor_aware:
            return (yield from Prompt(features, box_points(box), insist=False))
        if family is SAM3:
            return (yield from Prompt(features, box_points(box), several=True))
        prompted = yield from Prompt(features, box_points(box))
        return (yield from Adopt(features, prompted))

    def predict(self, features: Features) -> Program[Prediction]:
        """Find the target in the next frame."""
        selection, entries = self.memory.select(self.time), self.memory.entries
        recollection = Recollection(
            tuple((entries[time], row) for time, row in selection.frames),
            tuple((entries[time], position) for time, position in selection.pointers),
        )
        return (yield from Predict(features, recollection))

    def requests_anchor(self, prediction: Prediction) -> bool:
        """Tell whether DAM4SAM would anchor this frame. Call it once for each frame after the first."""
        return self.distractor_aware and self.watch.requests_anchor(
            self.time, prediction.mask, prediction.score, prediction.alternatives
        )

    def commit(self, features: Features, prediction: Prediction, is_anchor: bool = False) -> Program[None]:
        """Remember a frame's answer and move on. The first frame is always an anchor."""
        is_anchor = is_anchor or not self.memory.anchors
        if is_anchor or prediction.visible or self.memory.keeps_hidden:
            self.memory.add(self.time, (yield from Remember(features, prediction, is_anchor)), is_anchor)
        self.time += 1

    def step(self, features: Features) -> Program[Prediction]:
        """Predict and commit, with nothing to overrule the policy."""
        prediction = yield from self.predict(features)
        yield from self.commit(features, prediction, self.requests_anchor(prediction))
        return prediction


def box_points(box: np.ndarray) -> tuple[tuple[float, float, int], ...]:
    """Spell a box as prompt points."""
    left, top, right, bottom = boxes.corners(box).tolist()
    return (left, top, BOX_START), (right, bottom, BOX_END)
