"""Smooth paths for the camera, the target and its look-alikes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from loaders.simulator.actors import Actor, Size
from loaders.simulator.shapes import Shape

EPISODE_FRAMES = 50  # A long video repeats its kind's events about this often.


def sway(rng: Generator, frames: int, shortest: float, longest: float) -> np.ndarray:
    """Give a smooth wave within -1 and 1, whose main period in frames lies between the two given."""
    angle = 2 * np.pi * np.arange(frames) / rng.uniform(shortest, longest)
    first, second = rng.uniform(0, 2 * np.pi, 2)
    return 0.8 * np.sin(angle + first) + 0.2 * np.sin(rng.uniform(1.6, 2.4) * angle + second)


@dataclass(frozen=True)
class Camera:
    """How the scenery moves in each frame: a shift in pixels, and a turn and zoom about the middle, both complex."""

    shift: np.ndarray
    turn: np.ndarray
    shake: np.ndarray  # The quick part of the shift, which moves the target too.

    @classmethod
    def still(cls, frames: int) -> "Camera":
        return cls(np.zeros(frames, complex), np.ones(frames, complex), np.zeros(frames, complex))

    @classmethod
    def moving(cls, rng: Generator, frames: int, size: Size) -> "Camera":
        """A hand-held camera that pans."""
        pan = 0.14 * size[0] * sway(rng, frames, 130, 260) + 0.06j * size[1] * sway(rng, frames, 90, 200)
        shake = rng.uniform(0.002, 0.006) * min(size) * (sway(rng, frames, 8, 16) + 1j * sway(rng, frames, 8, 16))
        return cls(pan + shake, np.exp(0.04 * sway(rng, frames, 120, 240) + 0.02j * sway(rng, frames, 70, 160)), shake)


def animate(rng: Generator, shape: Shape, centre: np.ndarray, radius: np.ndarray, facing: float) -> Actor:
    """Make a shape walk, flex, roll and turn a little out of the picture's plane as it follows a path."""
    frames = len(centre)
    heading = radius * np.exp(1j * shape.roll * sway(rng, frames, 70, 160))
    narrowing = 1 + 0.12 * sway(rng, frames, 50, 130)
    gait = rng.uniform(0, 2 * np.pi) + np.arange(frames) * rng.uniform(0.2, 0.4)
    return Actor(shape, centre, heading * narrowing * facing, heading * 1j, gait, complex(*rng.random(2)))


def move_target(rng: Generator, shape: Shape, radius: float, size: Size, camera: Camera) -> Actor:
    """Send the target to and fro inside the frame, coming nearer and going farther."""
    frames = len(camera.shift)
    radii = radius * np.exp(rng.uniform(0.05, 0.28) * sway(rng, frames, 110, 240))
    room = np.maximum(np.array(size) / 2 - 1.25 * radii.max() - 2, 1)
    speed = max(radius * rng.uniform(0.07, 0.15), rng.uniform(0.8, 1.2))  # Pixels a frame.
    span, facing = room[0] * rng.uniform(0.55, 0.9), rng.choice([-1, 1])
    x = facing * span * np.sin(np.arange(frames) * min(speed / span, 0.08) - rng.uniform(0.2, 1.0))
    rise = rng.uniform(0.2, 0.6)
    y = room[1] * (rise * sway(rng, frames, 70, 160) + (1 - rise) * rng.uniform(-0.4, 0.8))
    return animate(rng, shape, complex(*size) / 2 + x + 1j * y + camera.shake, radii, facing)


def move_lookalike(rng: Generator, target: Actor, extent: complex, meeting: str) -> Actor:
    """Give a double of the target, whose box is about `extent`, a path that crosses the target's or just touches it."""
    frames = len(target.centre)
    when = max(min(frames, 1.2 * EPISODE_FRAMES) * rng.uniform(0.25, 0.65), 1)
    angle = (np.arange(frames) - when) * np.pi / 2 / (when * rng.uniform(0.9, 1.4))
    heading = rng.choice([-1, 1]) * np.exp(1j * rng.normal(0, 0.4))
    distance = rng.uniform(1.6, 2.6) * max(extent.real, extent.imag)
    aside = rng.choice([-1, 1]) * 1j * heading

    def stretched(offset: complex) -> complex:
        return complex(offset.real * extent.real, offset.imag * extent.imag)

    if meeting == "cross":
        offset = distance * heading * np.sin(angle) + stretched(aside * rng.uniform(0.05, 0.5))
    else:
        offset = stretched(heading * rng.uniform(0.45, 0.8)) + 0.7 * distance * heading * np.sin(angle) ** 2
    # It keeps the target's company only while they meet.
    offset = offset + 0.3 * distance * aside * np.sin(angle) * sway(rng, frames, 60, 140)
    radii = np.abs(target.down) * rng.uniform(0.9, 1.1)
    facing = np.sign((target.across[0] * np.conj(target.down[0]) * 1j).real) * rng.choice([1, 1, -1])
    double = animate(rng, target.shape, target.centre + offset, radii, facing)
    return replace(double, gait=target.gait * rng.uniform(0.85, 1.15) + rng.uniform(0, 2 * np.pi))
