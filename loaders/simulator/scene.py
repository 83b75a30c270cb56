"""One simulated video, of which any frame can be rendered in memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral

import numpy as np

from hotc_modal import boxes
from hotc_modal.errors import HotcError
from hotc_modal.names import video_name
from hotc_modal.sensors import Sensor
from loaders.simulator import backdrop, motion
from loaders.simulator.actors import Actor, Patch, Size
from loaders.simulator.kinds import KINDS, expand_kinds, split_names
from loaders.simulator.occlusion import Stage
from loaders.simulator.optics import FULL_SCALE, add_noise, optics_of
from loaders.simulator.shapes import THINGS

CUBE_SIZES = {Sensor.VIS: (512, 256), Sensor.NIR: (409, 216), Sensor.REDNIR: (512, 272)}
SPLITS = ("training", "validation", "ranking")
MAX_FRAMES = 9999
MAX_VIDEOS = 100_000
MAX_SEED = 2**32 - 1
_SIDES = (16, 1024)
_GEOMETRY, _LOOK, _NOISE = range(3)  # Separate random streams, so that masks need no pixels.


def check_count(name: str, value: int, least: int, most: int) -> None:
    """Refuse a setting that is not a whole number in its range."""
    if not isinstance(value, Integral) or not least <= value <= most:
        raise HotcError(f"{name} is {value!r}; give a whole number from {least} to {most}")


@dataclass(frozen=True)
class Frame:
    cube: np.ndarray  # (H, W, B) uint16, at most 1023
    false_color: np.ndarray  # (H, W, 3) uint8


@dataclass(frozen=True)
class _Look:
    """Everything that pixels need and masks do not."""

    scenery: backdrop.Backdrop
    scenery_materials: np.ndarray  # (8, B)
    materials: list[np.ndarray]  # (3, B) for each actor, back to front
    light: np.ndarray  # (N, B) counts from a white surface
    white_level: float
    sun: complex
    hot_pixels: np.ndarray  # Positions in the flattened cube.


class Scene:
    """Video `index` of the series that `simulate` writes for the same settings.

    Making one works out the masks and boxes, and nothing that only pixels need.
    """

    def __init__(
        self,
        index: int = 0,
        frames: int = 60,
        seed: int = 0,
        *,
        scenes: str | Iterable[str] = "default",
        sensors: str | Iterable[str] = tuple(Sensor),
        split: str = "training",
        size: Size | None = None,
    ) -> None:
        check_count("index", index, 0, MAX_SEED)
        check_count("frames", frames, 1, MAX_FRAMES)
        check_count("seed", seed, 0, MAX_SEED)
        if split not in SPLITS:
            raise HotcError(f"unknown split {split!r}; use one of {', '.join(SPLITS)}")
        kinds, cameras = expand_kinds(scenes), [Sensor(name) for name in split_names(sensors) or [""]]
        self.index, self.frames, self.seed, self.split = int(index), int(frames), int(seed), split
        self.kind = kinds[index % len(kinds)]
        # The extra step keeps a kind from always meeting the same sensor.
        self.sensor = cameras[(index + index // math.lcm(len(kinds), len(cameras))) % len(cameras)]
        width, height = size or CUBE_SIZES[self.sensor]
        check_count("the width", width, *_SIDES)
        check_count("the height", height, *_SIDES)
        self.size = self.width, self.height = int(width), int(height)

        rng = self._random(_GEOMETRY)
        self.thing = list(THINGS)[rng.integers(len(THINGS))]
        self.title = f"sim_{'' if split == 'training' else split + '_'}{self.kind}_{self.thing}{index + 1}"
        self.name = video_name(self.sensor, self.title)
        self.moving_camera = bool(rng.random() < 0.5)
        self._camera = (
            motion.Camera.moving(rng, frames, self.size) if self.moving_camera else motion.Camera.still(frames)
        )
        self._target = motion.move_target(rng, THINGS[self.thing](rng), self._radius(rng), self.size, self._camera)
        nothing = Patch(0, 0, np.zeros((1, 1), bool))
        whole = [self._target.mask(frame, self.size) or nothing for frame in range(frames)]
        self._stage = Stage(whole, self.size, self._camera.shift)
        self._lookalikes = self._add_lookalikes(rng)
        kind = KINDS[self.kind]
        self._stage.add_occluders(rng, kind.partial_occluders, kind.full_occluders, fixed_share=0.4)
        behind = [actor for actor in self._lookalikes if actor not in self._stage.in_front]
        self._actors = [*behind, self._target, *self._stage.in_front]

    def __len__(self) -> int:
        return self.frames

    def __repr__(self) -> str:
        return f"Scene({self.name!r}, {self.frames} simulated frames of {self.width}x{self.height})"

    @property
    def amodal_boxes(self) -> np.ndarray:
        """`(N, 4)` boxes of the whole target, hidden parts included."""
        return self._stage.amodal_boxes

    @cached_property
    def modal_boxes(self) -> np.ndarray:
        """`(N, 4)` boxes of what is visible, NaN where nothing is."""
        return np.array([patch.box for patch in self._stage.visible], float)

    @property
    def visibility(self) -> np.ndarray:
        """`(N,)` share of the target's pixels that are visible."""
        return self._stage.visibility

    @property
    def attributes(self) -> list[str]:
        """The HOTC attributes that hold for this video."""
        areas, kind, shape = boxes.area(self.amodal_boxes), KINDS[self.kind], self._target.shape
        holds = {
            "BC": bool(self._lookalikes),
            "DEF": shape.bend >= 0.02,
            "IPR": np.ptp(np.unwrap(np.angle(self._target.down))) > np.radians(30),
            "IV": max(kind.exposure_swing, kind.tint_swing) > 0.3,
            "LR": areas.min() < 400,
            "OCC": self.visibility.min() < 0.9,
            "SV": areas.max() > 2 * areas.min(),
        }
        return [name for name, held in holds.items() if held]

    def mask(self, frame: int) -> np.ndarray:
        """Give the `(H, W)` bool mask of the target's visible pixels."""
        return self._stage.visible[frame].in_frame(self.size)

    def amodal_mask(self, frame: int) -> np.ndarray:
        """Give the mask of the whole target."""
        return self._stage.whole[frame].in_frame(self.size)

    def lookalike_masks(self, frame: int) -> list[np.ndarray]:
        """Give the visible pixels of each look-alike."""
        found = []
        for actor in self._lookalikes:
            patch = actor.mask(frame, self.size)
            in_view = np.flatnonzero(self._may_show[frame])
            for nearer in in_view[in_view > self._actors.index(actor)]:
                patch = patch and patch.without(self._actors[nearer].mask(frame, self.size))
            found.append(patch.in_frame(self.size) if patch else np.zeros((self.height, self.width), bool))
        return found

    def render(self, frame: int) -> Frame:
        """Give one frame's cube and false colour. Frames can be rendered in any order, and on several threads."""
        frame, look = range(self.frames)[frame], self._look
        light = look.light[frame]
        counts = look.scenery.view(self._camera.shift[frame], self._camera.turn[frame], look.scenery_materials * light)
        for index in np.flatnonzero(self._may_show[frame]):
            self._actors[index].paint(counts, frame, look.materials[index] * light, look.sun, shadow=0.3)
        add_noise(counts, self._random(_NOISE, frame))
        false_colour = optics_of(self.sensor).false_colour(counts, look.white_level)
        cube = counts.astype(np.uint16)
        cube.put(look.hot_pixels, FULL_SCALE)
        return Frame(cube, false_colour)

    def _random(self, stream: int, frame: int = 0) -> np.random.Generator:
        # The split counts, so that one seed never puts the same video in training and in validation.
        return np.random.default_rng(
            [self.seed, self.index, SPLITS.index(self.split), stream, frame, *self.kind.encode()]
        )

    def _radius(self, rng: np.random.Generator) -> float:
        """Scale the target with the frame, but keep it something to see in a tiny one."""
        side = min(self.height, self.width)
        if KINDS[self.kind].small:
            return max(side * rng.uniform(0.035, 0.055), min(6, side / 6))
        return max(side * rng.uniform(0.08, 0.15), min(10, side / 5))

    def _add_lookalikes(self, rng: np.random.Generator) -> list[Actor]:
        extent = complex(self._stage.extent.mean())
        drawn = [
            self._stage.admit(partial(motion.move_lookalike, rng, self._target, extent, meeting), rng.random() < 0.6)
            for meeting in KINDS[self.kind].lookalikes
        ]
        return [actor for actor in drawn if actor]

    @cached_property
    def _may_show(self) -> np.ndarray:
        """`(N, actors)` bool. A long video has hundreds of occluders, of which a frame shows a few."""
        return np.column_stack([actor.may_show(self.size) for actor in self._actors])

    @cached_property
    def _look(self) -> _Look:
        rng, optics, kind = self._random(_LOOK), optics_of(self.sensor), KINDS[self.kind]
        scenery = [optics.material(rng, rng.uniform(0.12, 0.42), 0.35) for _ in range(backdrop.MATERIALS)]

        def palette(contrast: float) -> np.ndarray:
            lightness = rng.uniform([0.2, 0.05, 0.25], [0.55, 0.3, 0.7])
            return np.array([optics.material(rng, level, contrast) for level in lightness])

        target = palette(0.9)

        def materials_of(actor: Actor) -> np.ndarray:
            if actor is not self._target and actor not in self._lookalikes:
                return palette(0.55)
            if actor is self._target or kind.same_material:
                return target
            difference = rng.uniform(0.1, 0.3)
            return np.array([optics.metamer(rng, material, difference) for material in target])

        materials = [materials_of(actor) for actor in self._actors]
        white_level = rng.uniform(*kind.white_level)
        exposure, tint = (_change(rng, self.frames)[:, None] for _ in range(2))
        light = white_level * optics.gain * np.exp(0.1 * optics.tint(rng))
        light = light * np.exp(kind.exposure_swing * exposure + kind.tint_swing * tint * optics.tint(rng))
        values = self.width * self.height * self.sensor.bands
        hot_pixels = rng.integers(values, size=values // 50_000 + 1 if self.sensor is Sensor.VIS else 0)
        sun = complex(np.exp(1j * rng.uniform(-2.6, -0.5)))
        return _Look(
            backdrop.Backdrop(rng, self.size), np.array(scenery), materials, light, white_level, sun, hot_pixels
        )


def _change(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Give a wave from 0 that reaches 1 or -1 within even a short video."""
    quarter = min(frames, motion.EPISODE_FRAMES) * rng.uniform(0.3, 0.6)
    return rng.choice([-1, 1]) * np.sin(np.arange(frames) * np.pi / 2 / quarter)
