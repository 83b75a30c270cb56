"""The head's geometric input: each side of the current mask, set against the masks before it.

An occlusion outlasts the six frames of SAM's features, so this looks further back. Every column is measured in the
same way for each side, which lets the sides share their weights.
"""

from collections import deque

import numpy as np

from tracker.expander.outline import FIT_FEATURES, SHAPE_FEATURES, Outline

MEMORY = 48  # Frames with a mask.
_LAGS = (1, 2, 4, 7, 12, 20, 32)
_RECENT = 10
_RATES = np.array([0.3, 0.1, 0.03], np.float32)[:, None]
_TRAITS = 4  # Log extent, log area, and how blunt and straight the side is.
_TRENDS = 8
FEATURES = SHAPE_FEATURES + 4 * FIT_FEATURES + (len(_LAGS) + 5) * _TRAITS + 3 + len(_RATES) * _TRENDS + 4


class Geometry:
    """One video's masks so far. It keeps the last `MEMORY`, so a long video looks like a short one to the head."""

    def __init__(self) -> None:
        self._outlines: deque[Outline] = deque(maxlen=MEMORY)
        self._traits = np.empty((0, 4, _TRAITS), np.float32)
        self._trends = np.zeros((4, len(_RATES), _TRENDS), np.float32)
        self._since_empty = MEMORY

    def add(self, outline: Outline | None) -> np.ndarray:
        """Take the next frame's mask, and give its `(4, FEATURES)` description: zeros for an empty one."""
        if outline is None:
            self._since_empty = 0
            return np.zeros((4, FEATURES), np.float32)
        self._since_empty += 1
        shape = outline.shape
        now = np.stack([np.log(outline.extent), np.full(4, np.log(outline.area) / 2), shape[:, 0], shape[:, 12]], 1)
        self._outlines.append(outline)
        traits = self._traits = np.concatenate([self._traits[1 - MEMORY :], now[None]], dtype=np.float32)
        count = len(traits)
        lagged = [max(0, count - 1 - lag) for lag in _LAGS]

        areas = traits[:, 0, 1]
        fullest = [start + int(areas[start:].argmax()) for start in (max(0, count - _RECENT), 0)]
        earlier = [self._outlines[index] for index in (lagged[0], *fullest, lagged[2])]
        fits = {other: outline.fit(other) for other in set(earlier)}

        # What the target has done lately tells a rigid one, whose losses mean occlusion, from a restless one.
        step = fits[earlier[0]]
        change = np.abs(step[:, 2:3])
        latest = np.concatenate([step[:, [0, 1, 3, 4, 7, 8]], 3 * change, fits[earlier[2]][:, 3:4]], 1)
        self._trends += np.maximum(_RATES, 1 / count) * (latest[:, None] - self._trends)

        usual = [traits[0], traits.mean(0), traits.max(0), traits.min(0)]
        past = np.concatenate([traits[lagged], usual, [now + traits.std(0)]]) - now
        moves = np.stack([outline.reach - self._outlines[index].reach for index in lagged[1:4]], 1)
        context = np.empty((4, 4), np.float32)
        context[:, :2] = (0, 0), (1, 0), (0, 0), (1, 1)  # People and animals stand upright, on the ground.
        context[:, 2:] = np.log(count) / 4, 1 / self._since_empty**0.5
        columns = [
            shape,
            *(fits[other] for other in earlier),
            np.arcsinh(3 * past).transpose(1, 0, 2).reshape(4, -1),
            np.arcsinh(3 * moves / outline.extent[:, None]) / 2,
            3 * self._trends.reshape(4, -1),
            context,
        ]
        return np.concatenate(columns, 1, dtype=np.float32)
