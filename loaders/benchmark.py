"""`hotc-modal bench data`: reading beside Pillow with the organisers' way of decoding, and trees of the real size."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO

import numpy as np
import psutil
from PIL import Image

from hotc_modal.errors import DataError
from hotc_modal.sensors import Sensor
from hotc_modal.timing import Row, Setup, race
from loaders.file_imagery import FileImagery
from loaders.frame_files import FrameFiles
from loaders.opening import open_dataset
from loaders.packed.packing import pack
from loaders.simulator.tree import simulate
from loaders.video import Video

_PEER = "Pillow + index gather"
_REGION = 96
_VIDEOS, _FRAMES = 481, 406  # The annotated part of HOTC 2026, which has 195,000 frames.


def benchmark(setup: Setup) -> Iterator[Row]:
    """Time reading on the first video of each sensor, then opening and workers on large trees of tiny frames."""
    frames = 2 if setup.quick else 12
    size = (32, 24) if setup.quick else None
    root = setup.data or simulate(setup.scratch / "simulated", videos=3, frames=frames, size=size)
    firsts = {
        video.sensor: (video.imagery.mosaics, video.simulated)
        for sensor in Sensor
        for video in open_dataset(root).select(sensor)[:1]
        if isinstance(video.imagery, FileImagery) and video.imagery.mosaics
    }
    if not firsts:
        raise DataError(f"{root}: has no mosaic files to compare with; give an official tree that is not packed")
    for sensor, (files, simulated) in firsts.items():
        yield from _reading(setup, Sensor(str(sensor)), files, min(frames, len(files)), "simulated" * simulated)
    videos, frames = (3, 4) if setup.quick else (_VIDEOS, _FRAMES)
    yield from _opening(setup, videos, frames)
    if setup.wants("worker memory") and not setup.quick:  # Starting a worker alone takes seconds.
        for shape in ((videos, frames), (videos, 10 * frames), (10 * videos, frames)):
            yield worker_memory(setup, *shape)


def gather_cube(file: Path | BinaryIO, sensor: Sensor) -> np.ndarray:
    """Decode as the organisers' script does: list the position of every value of every band, and take them."""
    mosaic, cell = np.array(Image.open(file)), sensor.cell
    rows, columns = mosaic.shape
    in_cell = (np.arange(cell)[:, None] * columns + np.arange(cell)).ravel()
    cells = np.arange(0, rows, cell)[:, None] * columns + np.arange(0, columns, cell)
    return np.take(mosaic, in_cell[:, None, None] + cells).transpose(1, 2, 0)[..., : sensor.bands]


def _reading(setup: Setup, sensor: Sensor, files: FrameFiles, frames: int, note: str) -> Iterator[Row]:
    home = setup.scratch / sensor
    folder = home / "loose" / f"HSI-{sensor.label}" / "video"
    archive = home / "zipped" / f"HSI-{sensor.label}" / "video.zip"
    paths = [folder / f"{index + 1:04d}{files.suffix}" for index in range(frames)]
    folder.mkdir(parents=True)
    for index, path in enumerate(paths):
        path.write_bytes(files.read(index))
    _write_zip(archive, {path.name: path.read_bytes() for path in paths})
    cache = pack(folder, home / "packed")
    loose, zipped, packed = (open_dataset(path)[0] for path in (folder, archive, cache))
    share = sum(path.stat().st_size for path in cache.glob("*.h5")) / sum(path.stat().st_size for path in paths)
    note = ", ".join(filter(None, [note, f"{packed.width}x{packed.height}", f"cache is {share:.2f}x the PNGs"]))

    def compare(case: str, readers: dict[str, Callable[[int], object]]) -> list[Row]:
        calls = {name: partial(_each, read, frames) for name, read in readers.items()}
        return race(setup, f"{case}, {sensor}", calls, frames, "frame", note)

    def peer(index: int) -> np.ndarray:
        return gather_cube(paths[index], sensor)

    yield from compare("whole cube", {_PEER: peer, "from PNG": loose.cube, "from the cache": packed.cube})
    with zipfile.ZipFile(archive) as opened:
        readers = {_PEER: lambda index: gather_cube(io.BytesIO(opened.read(paths[index].name)), sensor)}
        yield from compare("cube in a zip", {**readers, "from the zip": zipped.cube})
    side = min(_REGION, packed.width, packed.height)
    corners = np.random.default_rng(0).integers(0, np.array([packed.width, packed.height]) - side + 1, (frames, 2))
    yield from compare(
        f"{side}x{side} region",
        {
            _PEER: lambda index: peer(index)[corners[index, 1] :, corners[index, 0] :][:side, :side],
            "from the cache": lambda index: packed.cube(index, (*corners[index], side, side)),
        },
    )
    if setup.wants(f"float tensor, {sensor}"):
        yield from compare("float tensor", _tensor_readers(peer, loose, packed))
    runs = count()
    packing = {"pack": lambda: pack(folder, home / f"packed{next(runs)}")}
    yield from race(setup, f"packing, {sensor}", packing, frames, "frame", note)


def _each(read: Callable[[int], object], frames: int) -> None:
    for index in range(frames):
        read(index)


def _tensor_readers(peer: Callable[[int], np.ndarray], loose: Video, packed: Video) -> dict[str, Callable[[int], Any]]:
    import torch

    from loaders.pytorch.datasets import FrameDataset

    return {
        _PEER: lambda index: torch.from_numpy(peer(index).transpose(2, 0, 1).astype(np.float32)),
        "FrameDataset on PNG": FrameDataset(loose, "cube").__getitem__,
        "FrameDataset on the cache": FrameDataset(packed, "cube").__getitem__,
    }


def _opening(setup: Setup, videos: int, frames: int) -> Iterator[Row]:
    for kind in ("folders", "zips"):
        if setup.wants(case := f"opening {videos} videos in {kind}"):
            root = large_tree(setup.scratch / kind, videos, frames, zipped=kind == "zips")
            note = f"{videos * frames:,} tiny frames, warm disk cache"
            yield from race(setup, case, {"open_dataset": partial(open_dataset, root)}, note=note)
            yield from race(setup, case, {"with every length and box": partial(_survey, root)}, note=note)


def _survey(root: Path) -> list[tuple]:
    return [(len(video), video.amodal_boxes) for video in open_dataset(root)]


def worker_memory(setup: Setup, videos: int, frames: int, samples: int = 300) -> Row:
    """Give the memory that a spawned worker does not share, after it has read at random from a tree of zips."""
    import torch

    from loaders.pytorch.datasets import FrameDataset

    root = large_tree(setup.scratch / f"{videos}x{frames}", videos, frames, zipped=True)
    dataset = FrameDataset(open_dataset(root), ("cube", "false_color", "amodal_box"), _own_memory)
    order = np.random.default_rng(0).integers(len(dataset), size=samples).tolist()
    sizes = iter(
        torch.utils.data.DataLoader(dataset, None, sampler=order, num_workers=1, multiprocessing_context="spawn")
    )
    first, started = next(sizes), perf_counter()
    peak = max(first, *sizes)
    seconds = (perf_counter() - started) / (samples - 1)
    return Row(
        "worker memory", f"{videos} videos of {frames} frames", seconds, "frame", peak_bytes=peak, note="tiny frames"
    )


def _own_memory(sample: object) -> int:
    return psutil.Process().memory_full_info().uss


def large_tree(root: Path, videos: int, frames: int, zipped: bool) -> Path:
    """Lay out tiny frames as the training split. They are hard links, so that the tree takes little time and disk."""
    boxes = {"groundtruth_rect.txt": b"100\t120\t30\t40\t\n" * frames}
    for half, suffix, image, beside in (
        ("HSI-VIS", "png", Image.new("I;16", (32, 32)), {}),
        ("HSI-VIS-FalseColor", "jpg", Image.new("RGB", (8, 8)), boxes),
    ):
        image.save(stream := io.BytesIO(), {"png": "PNG", "jpg": "JPEG"}[suffix])
        files = {f"{index + 1:04d}.{suffix}": stream.getvalue() for index in range(frames)} | beside
        first, *others = (root / "training" / half / f"video{number}" for number in range(videos))
        if zipped:
            _write_zip(first.with_suffix(".zip"), files)
            for other in others:
                os.link(f"{first}.zip", f"{other}.zip")
            continue
        first.mkdir(parents=True)
        for name, content in files.items():
            (first / name).write_bytes(content)
        for other in others:
            other.mkdir()
            for name in files:
                os.link(f"{first}/{name}", f"{other}/{name}")
    return root


def _write_zip(path: Path, files: dict[str, bytes]) -> None:
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
