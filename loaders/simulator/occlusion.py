"""Putting things in front of a target, simulated or real, while keeping the video fair to a tracker."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from hotc_modal import boxes
from loaders.simulator import shapes
from loaders.simulator.actors import Actor, Patch, Size
from loaders.simulator.motion import EPISODE_FRAMES

HIDDEN_BELOW = 0.1  # The visible share of the target under which it counts as hidden.
LONGEST_HIDING = 7  # Frames.
_ATTEMPTS = 25
_MOST_FIXED_OCCLUDERS = 2


class Stage:
    """A target's whole masks, the actors in front of it, and what they leave visible."""

    def __init__(self, whole: Sequence[Patch], size: Size, scenery_shift: np.ndarray) -> None:
        self.whole, self.size = whole, size
        self.visible = list(whole)
        self.visibility = np.ones(len(whole))  # The visible share of the target's pixels in each frame.
        self.in_front: list[Actor] = []
        self.amodal_boxes = np.array([patch.box for patch in whole], float)
        self._scenery_shift = scenery_shift
        self._fixed_occluders = 0
        known = np.flatnonzero(boxes.present(self.amodal_boxes))
        centred = boxes.convert(self.amodal_boxes[known], "xywh", "cxcywh")
        x, y, width, height = (np.interp(np.arange(len(whole)), known, column) for column in centred.T)
        self.centre, self.extent = x + 1j * y, width + 1j * height

    def is_clear_at_first(self, actor: Actor) -> bool:
        """Tell whether an actor stays out of the box that a tracker is given."""
        first = self.whole[0]
        box = Patch(first.left, first.top, np.ones_like(first.pixels))
        return box.without(actor.mask(0, self.size)).area == box.area

    def admit(self, draw: Callable[[], Actor], in_front: bool, least: tuple[float, float] = (0, 1)) -> Actor | None:
        """Draw actors until one is fair, or give up. `least` bounds the share of the target it leaves at its worst."""
        for _ in range(_ATTEMPTS):
            actor = draw()
            if self.is_clear_at_first(actor) and (not in_front or self._put_in_front(actor, least)):
                return actor
        return None

    def add_occluders(self, rng: Generator, partial_count: int, full_count: int, fixed_share: float) -> None:
        """Add so many occluders to each episode. About `fixed_share` of them belong to the scenery."""
        frames = len(self.whole)
        episodes = max(1, round(frames / EPISODE_FRAMES))
        fulls = [full for _ in range(episodes) for full in rng.permutation([0] * partial_count + [1] * full_count)]
        for slot, full in enumerate(fulls):
            when = min(int(frames * (0.12 + 0.8 * (slot + rng.uniform(0.3, 0.7)) / len(fulls))), frames - 1)
            least = (0.0, 0.0) if full else (0.2, 0.75)
            draw = partial(self._draw_occluder, rng, when, full)
            fixed = rng.random() < fixed_share and self._fixed_occluders < _MOST_FIXED_OCCLUDERS
            if fixed and self.admit(partial(draw, fixed=True), in_front=True, least=least):
                self._fixed_occluders += 1
            else:
                self.admit(partial(draw, fixed=False), in_front=True, least=least)

    def _put_in_front(self, actor: Actor, least: tuple[float, float]) -> bool:
        near = np.abs(actor.centre - self.centre) < actor.reach + np.abs(self.extent) / 2 + 2
        left, visibility, worst = {}, self.visibility.copy(), 1.0
        for frame in np.flatnonzero(near).tolist():
            if (before := self.visible[frame].area) == 0:
                continue
            left[frame] = self.visible[frame].without(actor.mask(frame, self.size))
            kept = left[frame].area / before
            visibility[frame] *= kept
            if (worst := min(worst, kept)) < least[0]:
                return False
        if worst > least[1] or _longest_run(visibility < HIDDEN_BELOW) > LONGEST_HIDING:
            return False
        if visibility[-1] < HIDDEN_BELOW:  # The target always comes back.
            return False
        for frame, patch in left.items():
            self.visible[frame] = patch
        self.visibility = visibility
        self.in_front.append(actor)
        return True

    def _draw_occluder(self, rng: Generator, when: int, full: bool, fixed: bool) -> Actor:
        """Draw a thing that stands still or moves straight, and is over the target at frame `when`."""
        frames = len(self.whole)
        before, after = max(when - 5, 0), min(when + 5, frames - 1)
        drift = self._scenery_shift * 1.2 if fixed else np.zeros(frames)  # Nearer than the backdrop, it moves more.
        relative = self.centre - drift
        velocity = (relative[after] - relative[before]) / max(after - before, 1)
        heading = rng.choice([-1, 1]) * np.exp(1j * rng.normal(0, 0.25 if rng.random() < 0.7 else 1.5))
        if fixed and velocity:
            heading = velocity / abs(velocity)
        half = self.extent[when] / 2
        along = abs(heading.real) * half.real + abs(heading.imag) * half.imag
        aside = abs(heading.imag) * half.real + abs(heading.real) * half.imag
        shape, length, breadth, offset = _choose_cover(rng, full, along, aside)
        # It takes this long to pass, which in a short video is as long as still leaves the first frame clear.
        duration = min(rng.uniform(12, 24) if full else rng.uniform(20, 40), max(when, 1) * rng.uniform(1.1, 1.8))
        travel = 0 if fixed else velocity + heading * 2 * (along + length) / duration
        time = np.arange(frames) - when
        centre = relative[when] + 1j * heading * offset + travel * time + drift
        tilt = heading * np.sign(heading.real or 1) * np.exp(1j * rng.normal(0, 0.1))
        across, down = np.broadcast_to(tilt * length, frames), np.broadcast_to(1j * tilt * breadth, frames)
        return Actor(shape, centre, across, down, 0.25 * time, complex(*rng.random(2)))


def _choose_cover(rng: Generator, full: bool, along: float, aside: float) -> tuple[shapes.Shape, float, float, float]:
    """Give a shape, its scale along and across its path, and how far to the side it passes a target of these radii."""
    if full:
        shape = (shapes.board, shapes.bush)[rng.integers(2)](rng)
        return shape, along * rng.uniform(1.15, 1.6) + 1, aside * rng.uniform(1.2, 1.8) + 1, 0
    style = rng.random()
    if style < 0.25:
        width = along * rng.uniform(0.35, 0.8)
        return shapes.pole(rng), width, max(width, aside / 3), 0
    if style < 0.33:
        return shapes.fence(rng), along * rng.uniform(1, 1.6), aside * rng.uniform(1, 1.4), 0
    makers = [shapes.board, shapes.bush] if style < 0.75 else list(shapes.THINGS.values())
    breadth = max(along, aside) * rng.uniform(0.8, 1.4)
    offset = rng.choice([-1, 1]) * (0.8 * breadth + aside * rng.uniform(-0.45, 0.35))
    return makers[rng.integers(len(makers))](rng), breadth * rng.uniform(0.9, 1.5), breadth, offset


def _longest_run(flags: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(~np.pad(flags, 1))).max()) - 1
