"""Training samples: templates, then search frames in time order, cut straight from the videos."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from hotc_modal import boxes
from loaders.video import Video
from tracker.hymamba.config import FALSE_COLOR, Config
from tracker.hymamba.crops import SEARCH_FACTOR, Crop, Picture, Window, stack
from tracker.hymamba.levels import Levels

TEMPLATE_GAP = 200  # frames between the first template and the first search frame, at most
SEARCH_GAP = 5  # frames between search frames, at most
TEMPLATE_VISIBILITY, SEARCH_VISIBILITY = 0.9, 0.25
GREY_SHARE = 0.05
BRIGHTNESS = (0.8, 1.2)


def true_boxes(video: Video) -> np.ndarray | None:
    """Give the boxes that a tracker is scored against, or None for a video without truth."""
    return video.amodal_boxes if video.amodal_boxes is not None else video.modal_boxes


@dataclass(frozen=True)
class Source:
    """A video, with the frames that can serve as templates and as search frames."""

    video: Video
    truth: np.ndarray
    template_frames: np.ndarray
    search_frames: np.ndarray

    @classmethod
    def of(cls, video: Video, config: Config) -> Self | None:
        """Give None if `video` has too few boxes for a sample."""
        truth = true_boxes(video)
        if truth is None:
            return None
        usable = boxes.present(boxes.clip(truth, video.width, video.height))
        visible = np.ones(len(truth))
        if video.amodal_boxes is not None and video.modal_boxes is not None:
            visible = np.where(video.labelled, boxes.visibility(video.modal_boxes, truth), 1)
        search = np.flatnonzero(usable & (visible >= SEARCH_VISIBILITY))
        if len(search) < config.search_frames:
            return None
        clear = search[visible[search] >= min(TEMPLATE_VISIBILITY, visible[search].max())]
        return cls(video, truth, clear, search)

    def frames(self, rng: np.random.Generator, config: Config) -> tuple[list[int], list[int]]:
        """Draw the template frames and the search frames of one sample."""
        count = len(self.search_frames)
        gap = int(rng.integers(1, min(SEARCH_GAP, (count - 1) // (config.search_frames - 1)) + 1))
        first = rng.integers(count - gap * (config.search_frames - 1))
        search = self.search_frames[first::gap][: config.search_frames]
        distance = np.abs(self.template_frames - search[0])
        near = self.template_frames[distance <= max(TEMPLATE_GAP, distance.min())]
        # As in tracking, the dynamic template is the more recent one.
        templates = sorted(rng.choice(near, config.templates).tolist(), key=lambda frame: -abs(frame - search[0]))
        return templates, search.tolist()


@dataclass(frozen=True)
class Sampler:
    """Draws a batch as `{sensor: {"templates": crops, "search": crops}}`, with each sample's crops adjacent."""

    sources: Sequence[Source]
    config: Config

    def __call__(self, rng: np.random.Generator, size: int) -> dict[str, Any]:
        groups: dict[str, tuple[list[Crop], list[Crop]]] = {}
        for choice in rng.integers(len(self.sources), size=size):
            source = self.sources[choice]
            sensor = str(source.video.sensor) if self.config.reads_cubes else FALSE_COLOR
            for crops, drawn in zip(groups.setdefault(sensor, ([], [])), self._sample(rng, source), strict=True):
                crops.extend(drawn)
        return {
            sensor: {"templates": stack(first), "search": stack(second)} for sensor, (first, second) in groups.items()
        }

    def _sample(self, rng: np.random.Generator, source: Source) -> tuple[list[Crop], list[Crop]]:
        config, truth = self.config, source.truth
        template_frames, search_frames = source.frames(rng, config)
        pictures = {
            frame: Picture.of(source.video, frame, config.reads_cubes) for frame in template_frames + search_frames
        }
        # The first template's frame plays the part of a video's frame 0.
        levels = pictures[template_frames[0]].levels(truth[template_frames[0]], config.whiten)
        grey, mirror_search = rng.random() < GREY_SHARE, rng.random() < 0.5

        def augment(crop: Crop, mirror: bool) -> Crop:
            return _augment(crop, levels, rng.uniform(*BRIGHTNESS), grey, mirror)

        templates = [
            augment(pictures[frame].template(truth[frame], config.template_size), rng.random() < 0.5)
            for frame in template_frames
        ]
        # Search frames are mirrored together, because the spectral scan's state belongs to places in the crop.
        search = [
            augment(
                pictures[frame].crop(self._jittered(rng, truth[frame]), config.search_size, truth[frame]), mirror_search
            )
            for frame in search_frames
        ]
        return templates, search

    def _jittered(self, rng: np.random.Generator, box: np.ndarray) -> Window:
        size = box[2:] * np.exp(self.config.scale_jitter * rng.standard_normal(2))
        shift = self.config.centre_jitter * np.sqrt(size.prod()) * rng.uniform(-0.5, 0.5, 2)
        return Window.around(np.concatenate([box[:2] + (box[2:] - size) / 2 + shift, size]), SEARCH_FACTOR)


def _augment(crop: Crop, levels: Levels, brightness: float, grey: bool, mirror: bool) -> Crop:
    color, cube, box = cv2.convertScaleAbs(crop["false_color"], alpha=brightness), crop["cube"], crop["box"]
    if grey:
        color = cv2.cvtColor(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if mirror:
        color, cube = cv2.flip(color, 1), cv2.flip(cube, 1)
        box[0] = 1 - box[0] - box[2]
    # A cube is read relative to the spectrum, so dimming that brightens the cube without touching its integers.
    dimmed = levels | {"spectrum": levels["spectrum"] / np.float32(brightness)}
    return {"false_color": color, "cube": cube, "box": box, **dimmed}
