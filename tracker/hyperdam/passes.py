"""Driving pipelines over a whole video."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from loaders.video import Region
from tracker.base import Advance, Job
from tracker.hyperdam.expansion import Expander
from tracker.hyperdam.pipeline import Pipeline
from tracker.hyperdam.settings import Settings
from tracker.hyperdam.steps import Step, assemble
from tracker.hyperdam.zoom import is_small, merge_passes, zoom_window
from tracker.sam.engine import Engine
from tracker.sam.requests import Program, together
from tracker.track import Track


def track_video(
    engine: Engine, job: Job, variants: Sequence[Settings], expander: Expander | None, advance: Advance
) -> Program[list[Track]]:
    """Track one video under each of `variants`. They share the encoder, and all else for as long as they agree."""
    video = job.video
    pipelines = [Pipeline(settings, engine.model.family, expander) for settings in variants]
    # Where a second pass may follow, each counts for half of the video's progress.
    may_zoom = any(settings.zoom for settings in variants) and is_small(job.box)
    counts = iter(([0, 1] if may_zoom else [1]) * job.frames)

    def tick() -> None:
        advance(next(counts, 0))

    passes = yield from _one_pass(engine, job, pipelines, (0, 0, video.width, video.height), tick)
    windows = [zoom_window(steps) if settings.zoom else None for settings, steps in zip(variants, passes, strict=True)]
    for window in filter(None, dict.fromkeys(windows)):
        chosen = [index for index, own in enumerate(windows) if own == window]
        again = [Pipeline(variants[index], engine.model.family, expander) for index in chosen]
        shifted = replace(job, box=job.box - [*window[:2], 0, 0])
        zoomed = yield from _one_pass(engine, shifted, again, window, tick)
        for index, steps in zip(chosen, zoomed, strict=True):
            passes[index] = merge_passes(passes[index], steps, window)
            pipelines[index].events.append({"frame": 0, "kind": "zoom", "window": list(window)})
    if rest := sum(counts):
        advance(rest)
    return [
        assemble(video.name, steps, pipeline.events, pipeline.notes, pipeline.settings)
        for pipeline, steps in zip(pipelines, passes, strict=True)
    ]


def _one_pass(
    engine: Engine, job: Job, pipelines: Sequence[Pipeline], window: Region, tick: Callable[[], None]
) -> Program[list[list[Step]]]:
    video, (x, y, width, height) = job.video, window

    def read_picture(index: int) -> np.ndarray:
        return np.ascontiguousarray(video.false_color(index)[y : y + height, x : x + width])

    read_cube: Callable[[int], np.ndarray] | None = (
        (lambda index: video.cube(index, window)) if video.has_cubes else None
    )
    rows: list[list[Step]] = []
    with engine.stream(read_picture, range(job.frames), read_cube) as stream:
        for index in range(job.frames):
            frame = yield from stream.next()
            programs = (pipeline.step(frame) if index else pipeline.start(frame, job.box) for pipeline in pipelines)
            rows.append((yield from together(*programs)))
            stream.cubes_ahead = any(pipeline.guide for pipeline in pipelines)
            tick()
    return [list(steps) for steps in zip(*rows, strict=True)]
