"""Training the builtin head from nothing but a seed."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from hotc_modal import terminal
from hotc_modal.files import StrPath
from tracker.expander import rehearsal
from tracker.expander.geometry import Geometry
from tracker.expander.head import FORMAT, Head
from tracker.expander.outline import Outline
from tracker.expander.presets import PRESETS
from tracker.expander.recordings import Recording
from tracker.expander.samples import Sampler, loss
from tracker.expander.validation import validate
from tracker.training.folder import Progress
from tracker.training.loop import Task, check_start, fit, seeded
from tracker.training.processes import Processes

_FRAMES = 64
_LEAST_THRESHOLD = 0.7  # Simulated sequences would choose a lower one, which expands a real dancer.
_VALIDATION_SHARE = 0.06


def rehearse(seed: int, index: int) -> Recording:
    """Simulate one mask sequence, and describe it as the tracking loop would."""
    rng = np.random.default_rng([seed, index])
    staged, geometry = rehearsal.stage(rng, _FRAMES), Geometry()
    outlines = [Outline.of(mask) for mask in rehearsal.as_sam_sees(rng, staged)]
    return Recording(
        size=staged.size,
        init_box=staged.amodal_boxes[0],
        found=np.array([outline.box if outline else (np.nan,) * 4 for outline in outlines], float),
        geometry=np.array([geometry.add(outline) for outline in outlines], np.float16),
        modal=np.array([patch.box for patch in staged.visible], float),
        amodal=staged.amodal_boxes,
    )


def train_builtin(out: StrPath, videos: int, steps: int | None = None, progress: bool = True) -> Progress:
    """Train a geometry-only head into `out` on so many simulated sequences."""
    config, recipe = PRESETS["geometry"]
    recipe = recipe.changed(steps)
    recipe = replace(recipe, validate_every=recipe.steps)  # Data is plentiful, so the last step is the best.
    check_start(recipe, out, Processes("cpu"), workers=0)
    recordings = []
    with terminal.progress("Simulating", videos, progress) as advance:
        for index in range(videos):
            recordings.append(rehearse(recipe.seed, index))
            advance(1)
    held = max(1, round(_VALIDATION_SHARE * videos))
    with seeded(recipe.seed):
        head = Head(config)
    draw, check = (
        Sampler(recordings[held:], with_features=False),
        partial(validate, recordings[:held], least=_LEAST_THRESHOLD),
    )
    task = Task(head, FORMAT, {"head": asdict(config), "sam": None}, draw, loss, check, {"simulated_videos": videos})
    return fit(task, recipe, out, device="cpu", progress=progress)
