"""Simulated mask sequences for the builtin head: no pixels and no SAM, so they cost little.

The simulator's own targets are tame. A head that knew only those would take every turn or crouch for an occlusion,
so most targets here dance, tumble, turn away, shrink or leave the frame.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from loaders.simulator import shapes
from loaders.simulator.actors import Actor, Patch, clouds
from loaders.simulator.motion import sway
from loaders.simulator.occlusion import Stage
from loaders.simulator.shapes import Part, Shape

_SIZE = (320, 240)
_NOTHING = Patch(0, 0, np.zeros((1, 1), bool))
_CUBE = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_HULL_POINTS = 24


class _Posed(Shape):
    """A shape with `(frames, parts, points)` poses worked out beforehand. Its gait is the frame's number."""

    def __init__(self, poses: np.ndarray) -> None:
        super().__init__([Part(points) for points in poses[0]])
        self._poses = poses.reshape(len(poses), -1)

    def pose(self, gait: float) -> np.ndarray:
        return self._poses[int(gait)]


def _figure(rng: Generator, frames: int) -> Shape:
    """A person or a beast with jointed limbs, anywhere from strolling to breakdancing."""
    vigour, period = rng.choice([0.3, 0.5, 0.5, 0.9, 1.4]), rng.uniform(10, 45)
    stride = 2 * np.pi * np.arange(frames) / period + rng.uniform(0, 7)
    is_beast, girth = rng.random() < 0.3, rng.uniform(0.09, 0.15)

    def turned(angle: np.ndarray | float, unrest: float) -> np.ndarray:
        return np.exp(1j * (angle + vigour * unrest * sway(rng, frames, period, 3 * period)))

    spine = turned(0 if is_beast else -np.pi / 2, vigour * 0.5) * (1.0 if is_beast else 0.7)
    hip, neck = -spine / 2, spine / 2
    bones = [(hip, neck, girth * 1.9), (neck, neck + 0.55 * spine * turned(-0.6 * is_beast, 0.5), girth * 1.2)]
    for root, length in ((hip, 0.35 if is_beast else 0.48), (neck, 0.34)):
        for phase in (0, np.pi):
            upper = length * turned(np.pi / 2 + min(vigour, 0.6) * np.sin(stride + phase), vigour * 0.9)
            lower = upper * turned(0.3, 1.0) * (0.85 + 0.15 * sway(rng, frames, period, 2 * period))
            bones += [(root, root + upper, girth), (root + upper, root + upper + lower, 0.7 * girth)]
    for _ in range(rng.integers(4)):  # Loose clothes, a tail, a bag or a bicycle.
        joint = bones[rng.integers(len(bones))][1]
        tip = joint + rng.uniform(0.15, 0.6) * turned(rng.uniform(0, 7), 1.0)
        bones.append((joint, tip, rng.choice([0.03, 0.06, 0.12, 0.25])))
    ring = shapes.oval(0, 1, 1, 0.4)[::2]
    poses = [
        (start + end)[:, None] / 2
        + (end - start)[:, None] * (0.6 * ring.real + 1j * thickness / np.abs(end - start)[:, None] * ring.imag)
        for start, end, thickness in bones
    ]
    return _Posed(np.stack(poses, 1))


def _solid(rng: Generator, frames: int) -> Shape:
    """A vehicle, a box or a card that turns in depth, and so narrows with straight edges as a hidden thing does."""
    halves = np.array([1, rng.uniform(0.25, 0.8), rng.choice([0.04, 0.3, 0.45, 0.8])])
    cabin = _CUBE * halves * [rng.uniform(0.3, 0.8), 0.6, 0.9] + [rng.uniform(-0.2, 0.2), -halves[1], 0]
    corners = np.stack([_CUBE * halves, cabin][: rng.integers(1, 3)])
    yaw = rng.uniform(0, 7) + rng.uniform(0.2, 1.8) * sway(rng, frames, 50, 220)
    pitch = rng.uniform(0, 0.5) + rng.choice([0.1, 0.1, 1.2]) * sway(rng, frames, 50, 200)
    yaw, pitch = yaw[:, None, None], pitch[:, None, None]
    ground = (corners[..., 0] + 1j * corners[..., 2]) * np.exp(1j * yaw)
    flat = ground.real + 1j * (corners[..., 1] * np.cos(pitch) + ground.imag * np.sin(pitch))
    # The corner that lies farthest in each direction traces the convex outline.
    directions = np.exp(2j * np.pi * (np.arange(_HULL_POINTS) + 0.5) / _HULL_POINTS)
    farthest = (flat[..., None, :] * directions[:, None].conj()).real.argmax(-1)
    return _Posed(np.take_along_axis(flat, farthest, -1))


def _target(rng: Generator, frames: int) -> Actor:
    style, time = rng.random(), np.arange(frames)
    if style < 0.6:
        shape, gait, unrest = (_figure if style < 0.45 else _solid)(rng, frames), time.astype(float), 0.1
    else:
        shape = list(shapes.THINGS.values())[rng.integers(len(shapes.THINGS))](rng)
        gait, unrest = rng.uniform(0, 7) + time * rng.uniform(0.15, 0.6), rng.choice([0.08, 0.15, 0.15, 0.5])
    zoom = rng.choice([0.1, 0.25, 0.25, 0.7]) * sway(rng, frames, 70, 260)
    radii = np.exp(rng.uniform(np.log(11), np.log(58)) + zoom + 0.2 * (style < 0.45))
    heading = radii * np.exp(1j * rng.choice([0.08, shape.roll, shape.roll, 0.8]) * sway(rng, frames, 50, 160))
    narrowing, crouch = (np.exp(share * unrest * sway(rng, frames, 30, 130)) for share in (1, 0.4))
    # A wide sweep leaves the frame, whose edge hides nothing that a box may cover.
    sweep = rng.choice([0.05, 0.25, 0.25, 0.3, 0.55])
    path = _SIZE[0] * sway(rng, frames, 90, 300) + 1j * _SIZE[1] * rng.random() * sway(rng, frames, 70, 250)
    shake = radii * rng.choice([0, 0.03, 0.15]) * (sway(rng, frames, 6, 25) + 1j * sway(rng, frames, 6, 25))
    centre = complex(*_SIZE) / 2 + sweep * path + shake
    return Actor(shape, centre, heading * narrowing * rng.choice([-1, 1]), 1j * heading * crouch, gait, 0j)


def stage(rng: Generator, frames: int) -> Stage:
    """Draw a target, and what passes in front of it. Nothing does in about a fifth of the draws."""
    whole, pace = [_NOTHING], 1 + int(rng.random() < 0.3)
    while whole[0].area < 30:
        target = _target(rng, pace * frames)
        whole = [target.mask(pace * frame, _SIZE) or _NOTHING for frame in range(frames)]
    staged = Stage(whole, _SIZE, np.zeros(frames, complex))
    if rng.random() > 0.2:
        staged.add_occluders(rng, int(rng.integers(1, 3)), int(rng.random() < 0.25), fixed_share=0.3)
    return staged


def as_sam_sees(rng: Generator, staged: Stage) -> Iterator[np.ndarray]:
    """Yield the visible masks with SAM's faults: wavering edges, lost pieces, leaks, strays and blank frames."""
    frames, radius = len(staged.whole), float(np.sqrt(staged.whole[0].area))
    blur, roughness = rng.uniform(0.5, 0.9 + 0.035 * radius), rng.choice([0.03, 0.08, 0.16])
    noise = clouds(rng, (_SIZE[0] + 64, _SIZE[1] + 64), 16, 0.6)
    levels = rng.uniform(0.42, 0.58) + roughness * sway(rng, frames, 4, 20)
    drops_pieces = sway(rng, frames, 10, 50) > rng.uniform(-1, 1.2)
    leaks = sway(rng, frames, 15, 60) > rng.uniform(0.5, 3)
    strays = sway(rng, frames, 8, 60) > rng.uniform(0.2, 2.5)
    stray, stray_size = complex(*rng.normal(0, 0.6, 2)), rng.choice([0.03, 0.1, 0.25])
    least = rng.uniform(0.03, 0.25)
    for frame in range(frames):
        seen = staged.whole[frame] if leaks[frame] and staged.visibility[frame] > 0.6 else staged.visible[frame]
        if staged.visibility[frame] < least or not seen.area:
            yield _NOTHING.in_frame(_SIZE)
            continue
        soft = cv2.GaussianBlur(seen.pixels.astype(np.float32), (0, 0), blur, borderType=cv2.BORDER_REPLICATE)
        x, y = rng.integers(64, size=2)
        pixels = soft * (1 + roughness * noise[y : y + soft.shape[0], x : x + soft.shape[1]]) > levels[frame]
        if drops_pieces[frame]:
            count, labels, stats, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
            pixels = labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 2 else pixels
        mask = Patch(seen.left, seen.top, pixels).in_frame(_SIZE)
        if strays[frame]:
            spot = staged.centre[frame] + stray * radius
            cv2.circle(mask.view(np.uint8), (int(spot.real), int(spot.imag)), int(stray_size * radius), 1, cv2.FILLED)
        yield mask
