"""Writing simulated videos in the official layout."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hotc_modal import terminal
from hotc_modal.box_files import write_boxes
from hotc_modal.box_tables import read_table, write_table
from hotc_modal.errors import DataError
from hotc_modal.files import StrPath, exclusive, write_text
from hotc_modal.mosaic import cube_to_mosaic
from hotc_modal.names import split_name, video_name
from hotc_modal.sensors import Sensor
from loaders.simulator import writing
from loaders.simulator.actors import Size
from loaders.simulator.kinds import expand_kinds, split_names
from loaders.simulator.scene import MAX_VIDEOS, Scene, check_count

SAMPLE_FILE = "sample_submisson.csv"  # The organisers' spelling.


def simulate(
    out: StrPath,
    videos: int = 6,
    frames: int = 60,
    seed: int = 0,
    *,
    scenes: str | Iterable[str] = "default",
    sensors: str | Iterable[str] = tuple(Sensor),
    split: str = "training",
    size: Size | None = None,
    progress: bool = False,
) -> Path:
    """Write simulated videos under `out`, and return that folder. Videos already there are kept.

    Videos take the kinds of `scenes` and the `sensors` in turn. `size` is the cube's `(width, height)`, by default the
    sensor's own. A video does not depend on how many are asked for, so a set can be extended.
    """
    out, kinds, names = Path(out).expanduser(), expand_kinds(scenes), split_names(sensors)
    check_count("videos", videos, 1, MAX_VIDEOS)
    scene_at = partial(Scene, frames=frames, seed=seed, scenes=kinds, sensors=names, split=split, size=size)
    first = scene_at(0)  # Checks the settings before anything is written.
    settings = {
        "seed": first.seed,
        "frames": first.frames,
        "scenes": ",".join(kinds),
        "sensors": ",".join(names),
        "size": f"{first.width}x{first.height}" if size else "native",
    }
    with exclusive(out):
        _check_sample_is_ours(out / SAMPLE_FILE)
        finished = _finished_videos(out / split, settings)
        missing = [index for index in range(videos) if index not in finished]
        with terminal.progress("Simulating", len(missing) * frames, progress) as advance:
            for index in missing:
                scene = scene_at(index) if index else first
                _write_video(scene, out, settings, advance)
                finished[index] = scene.name
        rows = ((name, n, np.zeros(4)) for name in sorted(finished.values()) for n in range(1, frames + 1))
        write_table(out / SAMPLE_FILE, rows)
    return out


def _halves(split: Path, sensor: Sensor) -> tuple[Path, Path]:
    return split / f"HSI-{sensor.label}", split / f"HSI-{sensor.label}-FalseColor"


def _check_sample_is_ours(path: Path) -> None:
    """Ours has only simulated videos and empty boxes, so nothing is lost by writing it again."""
    if not path.exists():
        return
    with suppress(DataError):
        table = read_table(path)
        if not table.boxes.any() and all(split_name(name)[1].startswith("sim_") for name in table.rows):
            return
    raise DataError(f"{path}: was not written by the simulator; move it, or simulate into another folder")


def _finished_videos(split: Path, settings: dict[str, Any]) -> dict[int, str]:
    """Give the names of a split's whole videos by index. Real videos, or other settings, must not be mixed in."""
    records = {
        entry: writing.check_record(entry, settings)
        for entry in sorted(split.glob("HSI-*/[!.]*"))
        if entry.is_dir() or entry.suffix.lower() == ".zip"
    }
    return {
        record.get("index", -1): video_name(sensor, entry.name)
        for sensor in Sensor
        for mosaics, pictures in [_halves(split, sensor)]
        for entry, record in records.items()
        if entry.parent == pictures and mosaics / entry.name in records
    }


def _write_video(scene: Scene, out: Path, settings: dict[str, Any], advance: Callable[[int], None]) -> None:
    with writing.staging(out) as staged:
        mosaics, pictures = staged / "mosaics", staged / "pictures"

        def write_frame(index: int) -> None:
            frame = scene.render(index)
            writing.write_image(mosaics, index, cube_to_mosaic(frame.cube, scene.sensor))
            writing.write_image(pictures, index, frame.false_color)
            writing.write_image(pictures / "masks", index, scene.mask(index))

        writing.for_each_frame(write_frame, len(scene), advance)
        write_boxes(pictures / "groundtruth_rect.txt", scene.amodal_boxes)
        write_boxes(pictures / "init_rect.txt", scene.amodal_boxes[0])
        write_text(pictures / "description.txt", "".join(f"{name}\n" for name in scene.attributes))
        homes = _halves(out / scene.split, scene.sensor)
        for half, home in zip((mosaics, pictures), homes, strict=True):
            writing.write_record(half, settings, index=scene.index, kind=scene.kind, moving_camera=scene.moving_camera)
            home.mkdir(parents=True, exist_ok=True)
        for half, home in zip((mosaics, pictures), homes, strict=True):
            if not (home / scene.title).exists():  # A run killed between the two moves leaves one half in place.
                half.rename(home / scene.title)
