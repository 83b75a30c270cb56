"""The tracking rules: where to search, when to cut the dynamic template, and which state to carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from hotc_modal.errors import ModelError
from tracker.hymamba.crops import SEARCH_FACTOR, Crop, Picture, Window
from tracker.hymamba.levels import Levels
from tracker.hymamba.model import Crops, HyMamba
from tracker.hymamba.runner import FrameStep, Step, graphed
from tracker.hymamba.ssi import State


@dataclass
class Target:
    """All that is kept of one video between frames. Its size does not grow."""

    sensor: str  # a key of `HyMamba.inputs`
    levels: Levels
    templates: Tensor  # (1, templates, l, D)
    state: State
    box: np.ndarray
    confidence: float = 1.0
    frame: int = 0
    refreshed: bool = False  # whether the dynamic template was cut from this frame


class Sighting(NamedTuple):
    """A target's next frame, with its search crop."""

    target: Target
    picture: Picture
    window: Window
    crop: dict[str, Tensor]  # on the device


class Follower:
    """Moves any number of targets on by one frame, in one pass of the network."""

    def __init__(
        self, model: HyMamba, dtype: torch.dtype = torch.float32, graphs: bool = False, compiled: bool = False
    ) -> None:
        self.model, self.config, self.dtype = model, model.config, dtype
        self.device = model.encoder.text_token.device
        self.step: Step = graphed(FrameStep(model), self.device, compiled) if graphs else FrameStep(model)

    @torch.no_grad()
    def start(self, sensor: str, picture: Picture, box: np.ndarray) -> Target:
        """Begin a video at `box` in its first frame."""
        levels = picture.levels(box, self.config.whiten)
        templates = self._template(sensor, picture, box, levels)[:, None].repeat(1, self.config.templates, 1, 1)
        return Target(sensor, levels, templates, self.model.first_state(1), box)

    def look(self, target: Target, picture: Picture) -> Sighting:
        """Cut and upload the search crop. This needs no network, so threads can do it for several targets at once."""
        window = Window.around(target.box, SEARCH_FACTOR)
        crop = picture.crop(window, self.config.search_size, target.box)
        return Sighting(target, picture, window, self._upload(crop | target.levels))

    @torch.no_grad()
    def advance(self, sightings: Sequence[Sighting]) -> None:
        """Update each target's box, confidence and state."""
        groups: dict[str, list[Sighting]] = {}
        for sighting in sightings:
            groups.setdefault(sighting.target.sensor, []).append(sighting)
        ordered = [sighting for group in groups.values() for sighting in group]
        with self._precision():
            embedded = [
                self.model.embed_search(sensor, _batch([sighting.crop for sighting in group]))
                for sensor, group in groups.items()
            ]
            kept = [(sighting.target.templates, *sighting.target.state) for sighting in ordered]
            inputs = [torch.cat(parts) for rows in (embedded, kept) for parts in zip(*rows, strict=True)]
            found, *state = self.step(*inputs)
        results = found.cpu().double().numpy()
        if not np.isfinite(results).all():
            raise ModelError("HyMamba gave a box that is not finite; track with dtype float32")
        for row, (target, picture, window, _) in enumerate(ordered):
            results[row, 2:4] += self.config.size_inertia * (target.box[2:] / window.side - results[row, 2:4])
            target.box = window.box_in_frame(results[row, :4], *picture.size, self.config.smallest_side)
            target.confidence, target.refreshed = float(results[row, 4]), False
            target.state = tuple(part[row : row + 1] for part in state)
            target.frame += 1

    @torch.no_grad()
    def refresh(self, target: Target, picture: Picture) -> None:
        """Cut the dynamic template again if it is due and this frame's result is trusted."""
        config = self.config
        due = config.templates > 1 and target.frame % config.template_interval == 0
        if due and target.confidence > config.template_threshold:
            target.templates[:, 1] = self._template(target.sensor, picture, target.box, target.levels)
            target.refreshed = True

    def _template(self, sensor: str, picture: Picture, box: np.ndarray, levels: Levels) -> Tensor:
        crop = picture.template(box, self.config.template_size) | levels
        with self._precision():
            return self.model.embed_templates(sensor, _batch([self._upload(crop)]))

    def _upload(self, crop: Crop) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array).to(self.device).float() for name, array in crop.items()}

    def _precision(self) -> torch.autocast:
        # A CUDA graph cannot hold autocast's cached copies of weights.
        narrow = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if narrow else None, narrow, cache_enabled=False)


def _batch(crops: Sequence[dict[str, Tensor]]) -> Crops:
    return cast(Crops, {name: torch.stack([crop[name] for crop in crops]) for name in crops[0]})
