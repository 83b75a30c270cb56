"""Outlines of things. A point is a complex number `x + yj` with y down, and a thing spans about -1 to 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

_TURN = np.exp(2j * np.pi * np.arange(32) / 32)


@dataclass(frozen=True)
class Part:
    """A polygon of one of a thing's three materials. A limb swings about its pivot."""

    points: np.ndarray
    material: int = 0
    pivot: complex = 0
    swing: float = 0  # Radians; limbs of opposite signs move against each other.
    marking: bool = False  # Painted on the other parts, so no part of the outline.


class Shape:
    """Parts in drawing order. `bend` is how far the whole flexes, and `roll` how far it turns, in radians."""

    def __init__(self, parts: Sequence[Part], bend: float = 0, roll: float = 0) -> None:
        self.parts, self.bend, self.roll = parts, bend, roll
        sizes = [len(part.points) for part in parts]
        ends = np.cumsum(sizes).tolist()
        self.spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self._points = np.concatenate([part.points for part in parts])
        self._pivots = np.repeat([part.pivot for part in parts], sizes)
        self._swings = np.repeat([part.swing for part in parts], sizes)
        self.reach = 1.15 * float(np.abs(self._points).max()) + 2 * bend

    def pose(self, gait: float) -> np.ndarray:
        """Give every part's points at a phase of the thing's own movement."""
        points = self._pivots + (self._points - self._pivots) * np.exp(1j * np.sin(gait) * self._swings)
        return points + self.bend * (1j * np.sin(2.2 * points.real + gait) + np.sin(1.8 * points.imag + 0.7 * gait))


def oval(centre: complex, width: float, height: float, squareness: float = 0) -> np.ndarray:
    """Give an ellipse with these half-axes, which becomes a rectangle as `squareness` nears 1."""
    x, y = (np.sign(axis) * np.abs(axis) ** (1 - squareness) for axis in (_TURN.real, _TURN.imag))
    return centre + width * x + 1j * height * y


def lump(rng: Generator, roughness: float) -> np.ndarray:
    """Give an irregular outline of about unit radius."""
    orders = np.arange(2, 7)[:, None]
    waves = rng.normal(0, roughness, orders.shape) / orders * np.exp(2j * np.pi * rng.random(orders.shape))
    return _TURN * np.exp((waves * _TURN**orders).real.sum(0))


def _limb(start: complex, end: complex, thickness: float, material: int, swing: float) -> Part:
    along = end - start
    points = oval(0, abs(along) / 2 + thickness / 2, thickness, 0.45) * along / abs(along) + (start + end) / 2
    return Part(points, material, start, swing)


def _markings(rng: Generator, width: float, height: float) -> list[Part]:
    """Stripes or spots, on a body of these half-axes."""
    if rng.random() < 0.5:
        slant = np.exp(1j * rng.normal(0, 0.3))
        places = np.linspace(-0.6, 0.6, rng.integers(2, 5)) * width
        return [Part(oval(x, 0.08 * width, 1.1 * height, 0.6) * slant, 1, marking=True) for x in places]
    centres = rng.uniform(-0.7, 0.7, (rng.integers(3, 7), 2)) @ [width, 1j * height]
    size = 0.22 * np.sqrt(width * height)
    return [Part(centre + size * lump(rng, 0.3), int(rng.integers(1, 3)), marking=True) for centre in centres]


def _walker(rng: Generator) -> Shape:
    girth, stride = rng.uniform(0.23, 0.31), rng.uniform(0.25, 0.45)
    legs = [_limb(side * 0.08 + 0.1j, side * 0.08 + 1.05j, 0.14, 1, side * stride) for side in (-1, 1)]
    arms = [_limb(side * 0.17 - 0.55j, side * 0.3 + 0.1j, 0.09, 0, -side * stride) for side in (-1, 1)]
    torso, head = Part(oval(-0.22j, girth, 0.48, 0.45)), Part(oval(0.02 - 0.86j, 0.17, 0.21), 2)
    return Shape([*legs, *arms, torso, head, Part(oval(-0.03 - 1j, 0.17, 0.1), 1)], 0.02, 0.06)


def _animal(rng: Generator) -> Shape:
    depth = rng.uniform(0.28, 0.38)
    hips = ((-0.52, 0.4), (-0.38, -0.4), (0.3, -0.4), (0.44, 0.4))
    legs = [_limb(x + 0.05j, x + rng.uniform(0.62, 0.7) * 1j, 0.09, 0, swing) for x, swing in hips]
    front = [_limb(0.4 - 0.05j, 0.7 - 0.42j, 0.17, 0, 0.05), Part(oval(0.8 - 0.45j, 0.26, 0.17))]
    ear, tail = _limb(0.68 - 0.5j, 0.6 - 0.72j, 0.06, 2, 0.1), _limb(-0.65 - 0.1j, -0.95 - 0.35j, 0.06, 1, 0.35)
    return Shape(
        [*legs, tail, *front, ear, Part(oval(-0.05, 0.68, depth, 0.25)), *_markings(rng, 0.6, depth)], 0.03, 0.1
    )


def _car(rng: Generator) -> Shape:
    cabin, roof = rng.uniform(0.5, 0.75), rng.uniform(0.3, 0.4)
    body = [Part(oval(-0.12 - 0.15j, cabin, roof, 0.5)), Part(oval(0.12j, 1, 0.25, 0.65))]
    panes = [Part(oval(-0.12 + side * cabin * 0.42 - 0.26j, cabin * 0.33, 0.11, 0.6), 1) for side in (-1, 1)]
    wheels = [Part(oval(x + 0.36j, size, size), slot) for x in (-0.58, 0.58) for size, slot in ((0.2, 1), (0.09, 2))]
    return Shape([*body, *panes, *wheels, Part(oval(0.88 + 0.05j, 0.08, 0.06), 2)], 0, 0.1)


def _ball(rng: Generator) -> Shape:
    return Shape([Part(oval(0, 0.72, 0.72)), *_markings(rng, 0.72, 0.72)], 0.01, 2.5)


def _fish(rng: Generator) -> Shape:
    depth = rng.uniform(0.35, 0.52)
    tail = Part(np.array([-0.4, -1.05 - 0.4j, -0.9, -1.05 + 0.4j]), 1, -0.5, 0.25)
    fin, eye = Part(np.array([0.35, 0, -0.35]) - [0.25j, (depth + 0.2) * 1j, 0.2j], 1), oval(0.65 - 0.08j, 0.07, 0.07)
    return Shape([tail, fin, Part(oval(0.15, 0.8, depth)), *_markings(rng, 0.6, depth), Part(eye, 2)], 0.07, 0.35)


def _toy(rng: Generator) -> Shape:
    return Shape([Part(0.75 * lump(rng, 0.35)), *_markings(rng, 0.7, 0.7)], 0.09, 0.6)


def _card(rng: Generator) -> Shape:
    height = rng.uniform(0.5, 0.7)
    return Shape([Part(oval(0, 0.85, height, 0.85)), *_markings(rng, 0.75, 0.75 * height)], 0.03, 0.6)


def _bottle(rng: Generator) -> Shape:
    girth = rng.uniform(0.3, 0.42)
    body = [Part(oval(-0.55j, 0.15, 0.4, 0.6)), Part(oval(0.3j, girth, 0.72, 0.6))]
    label = [Part(oval(0.3j, 0.5, 0.25, 0.9), 1, marking=True), Part(oval(0.3j, 0.15, 0.15), 2)]
    return Shape([*body, *label, Part(oval(-0.93j, 0.18, 0.1, 0.7), 2)], 0, 0.45)


THINGS: dict[str, Callable[[Generator], Shape]] = {
    "walker": _walker,
    "animal": _animal,
    "car": _car,
    "ball": _ball,
    "fish": _fish,
    "toy": _toy,
    "card": _card,
    "bottle": _bottle,
}


def board(rng: Generator) -> Shape:
    """A sign or a crate."""
    width, height = rng.uniform(0.9, 1.15, 2)
    return Shape([Part(oval(0, width, height, rng.uniform(0.6, 0.95))), *_markings(rng, width, height)])


def bush(rng: Generator) -> Shape:
    """A ragged clump of leaves."""
    centres = rng.uniform(0.3, 0.95, 14) * np.exp(2j * np.pi * rng.random(14))
    leaves = [Part(centre + 0.3 * lump(rng, 0.5), int(rng.integers(3))) for centre in centres]
    return Shape([Part(0.95 * lump(rng, 0.2)), *leaves], 0.02)


def pole(rng: Generator) -> Shape:
    """An upright post or trunk of half-width 1."""
    length = rng.uniform(6, 12)
    return Shape([Part(oval(0, 1, length, 0.9)), Part(oval(rng.uniform(-0.6, 0.6), 0.2, length, 0.5), 1, marking=True)])


def fence(rng: Generator) -> Shape:
    """A few slats and a rail, which cut what is behind them into pieces."""
    slat, height = rng.uniform(0.1, 0.2), rng.uniform(1, 1.6)
    slats = [Part(oval(x, slat, height, 0.9)) for x in np.linspace(-0.9, 0.9, rng.integers(3, 5))]
    return Shape([Part(oval(rng.uniform(-0.7, 0.7) * 1j, 1.1, 0.1, 0.9), 1), *slats])
