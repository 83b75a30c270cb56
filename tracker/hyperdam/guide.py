"""Where `hyperdam-plus` lets spectra overrule SAM on which mask is the target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hotc_modal import masks
from tracker.hyperdam.materials import Materials, core
from tracker.hyperdam.spectral_choice import Habit, choose, purity
from tracker.sam.frames import Frame
from tracker.sam.operations import Adopt, Given
from tracker.sam.requests import Program
from tracker.sam.results import Prediction


@dataclass(frozen=True)
class GuideSettings:
    """Limits on how far spectra are believed."""

    patience: int = 30  # Frames for which SAM's mask is refused. Kept out of memory, it cannot lead SAM astray.
    same_mask: float = 0.6  # Mask IoU from one frame to the next at which it is surely the same object.
    wariness: int = 10  # Frames after overruling SAM in which that is not taken for granted.
    light_rate: float = 0.5  # Raising it follows the colour of the light faster, and a look-alike too.


class SpectralGuide:
    """Reviews each prediction before it reaches memory. `record(frame, kind, **details)` is told what it changes."""

    def __init__(
        self,
        materials: Materials,
        first: Frame,
        mask: np.ndarray,
        record: Callable[..., None],
        settings: GuideSettings = GuideSettings(),
    ) -> None:
        self._materials, self._record, self._settings = materials, record, settings
        self._habit = Habit(mask, purity(mask, materials.own(first.cube, mask)))
        self._refusals, self._overruled = 0, -math.inf
        self._accept(first, mask)

    def review(self, frame: Frame, prediction: Prediction) -> Program[Prediction]:
        """Give the prediction to keep, which is an empty one if SAM has only something else to offer."""
        self._materials.follow_scene(frame.cube)
        if not prediction.area:
            return prediction
        chosen = (yield from self._choose(frame, prediction)) if self._habit.is_reliable else prediction
        if chosen is None and self._refusals < self._settings.patience:
            self._refusals += 1
            self._record(frame, "spectral_choice", how="refused")
            return replace(prediction, masks=prediction.masks & False, visibles=prediction.visibles & False)
        kept = chosen or prediction
        self._accept(frame, kept.mask)
        return kept

    def _choose(self, frame: Frame, prediction: Prediction) -> Program[Prediction | None]:
        own = self._materials.own(frame.cube, np.logical_or.reduce(prediction.masks))
        if self._is_same_object(frame, prediction.mask):
            if self._last_purity > 0.5 > 2 * purity(prediction.mask, own):
                self._materials.follow_target(frame.cube, core(prediction.mask), rate=1)
                self._record(frame, "spectral_choice", how="new light")
            return prediction
        choice = choose(prediction.masks, prediction.choice, own, self._habit)
        if isinstance(choice, int) and choice == prediction.choice:
            return prediction
        self._overruled = frame.index
        if isinstance(choice, np.ndarray):
            self._record(frame, "spectral_choice", how="cut")
            return (yield from self._adopt(frame, choice, prediction))
        if choice is not None:
            self._record(frame, "spectral_choice", how="other candidate")
        return None if choice is None else prediction.choose(choice)

    def _is_same_object(self, frame: Frame, mask: np.ndarray) -> bool:
        """Nothing takes a whole target's place unseen: if only its spectrum changes, it has turned or the light has."""
        settings, (time, previous) = self._settings, self._last
        is_calm = time == frame.index - 1 and frame.index - self._overruled > settings.wariness
        is_whole = self._habit.is_whole(previous) and not self._habit.is_outgrown(mask)
        return is_calm and is_whole and masks.iou(mask, previous) >= settings.same_mask

    def _adopt(self, frame: Frame, mask: np.ndarray, source: Prediction) -> Program[Prediction]:
        """The mask stays exact, although memory sees it at the decoder's resolution."""
        adopted = yield from Adopt(frame.features, Given(mask))
        return replace(adopted, masks=mask[None], ious=np.array([source.score]), activation=source.activation)

    def _accept(self, frame: Frame, mask: np.ndarray) -> None:
        own = self._materials.own(frame.cube, mask)
        is_match = self._habit.matches(share := purity(mask, own)) and share > 0
        if is_match:
            self._refusals = 0
            # A sliver says little about the light.
            weight = min(1.0, share * np.count_nonzero(mask) / self._habit.area)
            self._materials.follow_target(frame.cube, core(mask) & own, self._settings.light_rate * weight**2)
        self._last, self._last_purity = (frame.index, mask), share
        self._habit.see(mask, share)
