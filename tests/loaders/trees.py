"""Tiny videos with known content, written without the code under test."""

import io
import zipfile
import zlib
from dataclasses import dataclass

import av
import numpy as np
from PIL import Image

CELLS = {"VIS": (4, 16), "NIR": (5, 25), "RedNIR": (4, 15)}


def encoded(array, kind="PNG", **options):
    stream = io.BytesIO()
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(stream, kind, **options)
    return stream.getvalue()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def under(prefix, files):
    return {prefix + name: content for name, content in files.items()}


def write(folder, files):
    """Write `{relative path: bytes or text}` into a folder, or as a zip if `folder` is named like one."""
    if folder.suffix == ".zip":
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.write_bytes(zipped(files))
        return folder
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def box_text(rows):
    return "".join("\t".join(f"{value:g}" for value in row) + "\n" for row in rows)


@dataclass
class Known:
    title: str = "car1"
    sensor: str = "VIS"
    frames: int = 3
    seed: int = 0
    width: int = 12
    height: int = 8

    def __post_init__(self):
        self.cell, self.bands = CELLS[self.sensor]
        self.name = f"{self.sensor.lower()}-{self.title}"
        rng = np.random.default_rng([self.seed, zlib.crc32(self.name.encode())])
        self.raw = rng.integers(0, 1024, (self.frames, self.height * self.cell, self.width * self.cell), np.uint16)
        self.colours = rng.integers(0, 256, (self.frames, 3), np.uint8)
        self.boxes = np.array([[1 + index % 4, 2, 3 + self.seed, 4] for index in range(self.frames)], float)

    def cube(self, index):
        return np.dstack(
            [self.raw[index, k // self.cell :: self.cell, k % self.cell :: self.cell] for k in range(self.bands)]
        )

    def picture(self, index):
        return np.tile(self.colours[index], (self.height, self.width, 1))

    def mask(self, index):
        x, y, width, height = self.boxes[index].astype(int)
        mask = np.zeros((self.height, self.width), bool)
        mask[y : y + height, x : x + width - 1] = True
        return mask

    def mosaics(self, pattern="{:04d}"):
        return {f"{pattern.format(n + 1)}.png": encoded(self.raw[n]) for n in range(self.frames)}

    def pictures(self, pattern="{:04d}"):
        return {f"{pattern.format(n + 1)}.jpg": encoded(self.picture(n), "JPEG") for n in range(self.frames)}

    def masks(self):
        return {f"masks/{n + 1:04d}.png": encoded(self.mask(n)) for n in range(self.frames)}

    def truth(self):
        return {"groundtruth_rect.txt": box_text(self.boxes)}

    def write(self, split, suffix="", beside=None):
        """Write both halves in the six-folder form, and give their paths."""
        beside = self.truth() if beside is None else beside
        return (
            write(split / f"HSI-{self.sensor}" / f"{self.title}{suffix}", self.mosaics()),
            write(split / f"HSI-{self.sensor}-FalseColor" / f"{self.title}{suffix}", self.pictures() | beside),
        )

    def check(self, video, truth=True):
        assert (video.name, len(video), video.width, video.height) == (self.name, self.frames, self.width, self.height)
        for index in range(self.frames):
            cube = video.cube(index)
            assert cube.dtype == np.uint16 and cube.flags.writeable
            assert np.array_equal(cube, self.cube(index))
            assert np.abs(video.false_color(index).astype(int) - self.picture(index)).max() <= 3
        if truth:
            assert np.array_equal(video.amodal_boxes, self.boxes)
            assert np.array_equal(video.init_box, self.boxes[0])


def write_movie(path, frames, codec="libx264", encoding=None, **options):
    """Frame `n` is a flat grey of `3 * n`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    quality = {"qmax": "4"} if codec == "mpeg4" else {"crf": "4", "qmax": "4"}
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25, quality | {"g": "12"} | (encoding or {}), width=48, height=32)
        for index in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), 3 * index, np.uint8))))
        container.mux(stream.encode())
    return path
