"""Simulated occluders over a real clip. Its own masks become the amodal truth."""

import hashlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hotc_modal import terminal
from hotc_modal.box_files import write_boxes
from hotc_modal.errors import DataError
from hotc_modal.files import StrPath, exclusive, write_text
from loaders.file_labels import ANNOTATION_ONLY_FILE
from loaders.opening import open_dataset
from loaders.simulator import writing
from loaders.simulator.actors import Patch
from loaders.simulator.occlusion import Stage
from loaders.simulator.scene import MAX_FRAMES, MAX_SEED, MAX_VIDEOS, check_count
from loaders.video import Video


def paste_occluders(
    clip: StrPath | Video,
    out: StrPath,
    videos: int = 1,
    frames: int | None = None,
    seed: int = 0,
    *,
    progress: bool = False,
) -> list[Path]:
    """Write `videos` copies of a clip, each under other moving occluders, and return their folders.

    `clip` is a video with a mask on every frame, or a path to one or more. `frames` keeps only so many first frames.
    """
    out = Path(out).expanduser()
    check_count("videos", videos, 1, MAX_VIDEOS)
    check_count("seed", seed, 0, MAX_SEED)
    if frames is not None:
        check_count("frames", frames, 1, MAX_FRAMES)
    if not isinstance(clip, Video) and out.resolve().is_relative_to(Path(clip).expanduser().resolve()):
        raise DataError(f"{out}: lies inside {clip}, where the copies would mix with the real clip; write elsewhere")
    sources = [clip] if isinstance(clip, Video) else list(open_dataset(clip))
    if twins := [name for name, count in Counter(source.name for source in sources).items() if count > 1]:
        raise DataError(f"{clip}: {twins[0]} occurs in several splits; give one split's folder")
    jobs = []
    for source in sources:
        whole = _read_masks(source, min(len(source), frames or MAX_FRAMES))
        checksum = hashlib.sha256(source.false_color(0).tobytes()).hexdigest()[:16]
        settings = {"seed": int(seed), "frames": len(whole), "clip": source.name, "first frame": checksum}
        jobs += [
            (out / f"sim_{source.name}_occluded{copy + 1}", source, whole, copy, settings) for copy in range(videos)
        ]
    with exclusive(out):
        for folder, *_, settings in jobs:
            if folder.exists():
                writing.check_record(folder, settings)
        missing = [job for job in jobs if not job[0].exists()]
        with terminal.progress("Pasting", sum(len(job[2]) for job in missing), progress) as advance:
            for job in missing:
                _write_clip(*job, advance)
    return [job[0] for job in jobs]


def _read_masks(source: Video, frames: int) -> list[Patch]:
    whole = []
    for frame in range(frames):
        if (mask := source.mask(frame)) is None:
            remedy = f"add it, or keep the first {frame} with --frames" if frame else "use a clip with a masks folder"
            raise DataError(f"{source.name}: frame {frame + 1} of {len(source)} has no mask; {remedy}")
        whole.append(Patch.around(mask))
    if not whole[0].area:
        raise DataError(f"{source.name}: the first mask is empty; start the clip where the target is visible")
    return whole


def _write_clip(
    folder: Path, source: Video, whole: list[Patch], copy: int, settings: dict[str, Any], advance: Callable[[int], None]
) -> None:
    rng = np.random.default_rng([settings["seed"], copy, *source.name.encode(errors="replace")])
    size = (source.width, source.height)
    stage = Stage(whole, size, np.zeros(len(whole)))
    stage.add_occluders(rng, partial_count=2, full_count=int(copy % 3 == 2), fixed_share=0)
    if not stage.in_front:
        raise DataError(f"{source.name}: no occluder can pass in {len(whole)} frames; use a longer clip")
    # Colours near the clip's own keep an occluder from standing out as a cartoon would.
    pixels = source.false_color(0).reshape(-1, 3)
    colours = [0.7 * rng.choice(pixels, 3) + 0.3 * rng.uniform(30, 255, (3, 3)) for _ in stage.in_front]
    sun = complex(np.exp(1j * rng.uniform(-2.6, -0.5)))
    may_show = np.column_stack([actor.may_show(size) for actor in stage.in_front])

    with writing.staging(folder.parent) as staged:
        built = staged / "clip"

        def write_frame(frame: int) -> None:
            picture = source.false_color(frame).astype(np.float32)
            for index in np.flatnonzero(may_show[frame]):
                stage.in_front[index].paint(picture, frame, colours[index], sun, shadow=0)
            writing.write_image(built / "img", frame, np.rint(picture).clip(0, 255).astype(np.uint8))
            writing.write_image(built / "masks", frame, stage.visible[frame].in_frame(size))

        writing.for_each_frame(write_frame, len(whole), advance)
        write_boxes(built / "groundtruth_rect.txt", stage.amodal_boxes)
        if source.annotation_only:
            write_text(built / ANNOTATION_ONLY_FILE, f"A copy of {source.name}: fit and choose no model on it.\n")
        writing.write_record(built, settings, index=copy, kind="pasted")
        built.rename(folder)
