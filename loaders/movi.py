"""MOVi-MC-AC, as archives or folders. Each object under each camera of a scene is one video."""

import hashlib
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from hotc_modal import boxes, terminal
from hotc_modal.errors import DataError
from hotc_modal.files import atomic_path, user_cache
from loaders.images import decode_mask, decode_picture, image_size
from loaders.places import MAX_FILE_BYTES, Place
from loaders.video import Imagery, Labels, Video

_SPLITS = {"train": "training", "test": "test"}
_ARCHIVE = ".tar.gz"
_CAMERAS = [f"camera_{number:04d}" for number in range(6)]
_WANTED = re.compile(r"(?:^|/)(camera_\d{4}/(?:rgba|(?:obj_\d{4}/)?segmentation)_\d{5}\.png)$")
_DAMAGE = (tarfile.TarError, EOFError, zlib.error)
_COPY_VERSION = 1  # Part of a copy's name, so that no release opens another's.


def movi_videos(root: Path) -> list[Video]:
    """Give the videos of the dataset's folder, a split's, a scene's or one archive; none for any other path."""
    folders = [root, *(root / split for split in _SPLITS)]
    paths = [root, *(path for folder in folders if folder.is_dir() for path in sorted(folder.glob("[!.]*")))]
    unpacked = {(path.parent, path.name): place for path in paths if (place := _unpacked(path))}
    if (root.parent, root.name) in unpacked:  # Or a doubled folder would count twice.
        unpacked = {(root.parent, root.name): unpacked[root.parent, root.name]}
    archives = [path for path in paths if path.name.endswith(_ARCHIVE) and path.is_file()]
    if not unpacked and not any(map(_starts_like_a_scene, archives)):
        return []
    packed = {(path.parent, path.name.removesuffix(_ARCHIVE)): path for path in archives}
    scenes = dict(unpacked)
    with terminal.progress("Reading archives", len(packed.keys() - unpacked.keys())) as advance:
        for key in sorted(packed.keys() - unpacked.keys()):
            scenes[key] = Place(_small_copy(packed[key]), "")
            advance(1)
    return [video for (folder, name), scene in scenes.items() for video in _videos(scene, name, folder.name)]


def _unpacked(path: Path) -> Place | None:
    homes = (path, path / path.name) if os.access(path, os.X_OK) else ()  # Such as lost+found beside the videos.
    return next((Place(home) for home in homes if any((home / name).is_dir() for name in _CAMERAS)), None)


def _starts_like_a_scene(archive: Path) -> bool:
    try:
        with tarfile.open(archive, "r|gz") as members:
            return any(re.search(r"camera_\d{4}", member.name) for member in islice(members, 50))
    except _DAMAGE:
        return archive.parent.name in _SPLITS


def _small_copy(archive: Path) -> Path:
    """Gzip cannot seek, so an archive is read once and its pictures and masks are kept as a zip in the user's cache."""
    status = archive.stat()
    identity = repr((_COPY_VERSION, archive.name, status.st_size, status.st_mtime_ns))
    copy = user_cache("movi") / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.zip"
    if copy.exists():
        return copy
    try:
        with (
            atomic_path(copy) as scratch,
            zipfile.ZipFile(scratch, "w") as kept,
            tarfile.open(archive, "r|gz") as whole,
        ):
            for member in whole:
                wanted = _WANTED.search(member.name)
                if wanted and member.isfile() and member.size <= MAX_FILE_BYTES and (file := whole.extractfile(member)):
                    kept.writestr(wanted[1], file.read())
    except _DAMAGE as error:
        raise DataError(f"{archive}: damaged or cut short ({error}); download it again, or remove it") from None
    return copy


def _videos(scene: Place, name: str, split: str) -> Iterator[Video]:
    for camera in sorted(set(scene.list().folders) & set(_CAMERAS)):
        place = scene.folder(camera)
        listing = place.list()
        numbers = sorted(found[1] for file in listing.files if (found := re.fullmatch(r"rgba_(\d{5})\.png", file)))
        pictures = _Pictures(place, tuple(numbers))
        for folder in sorted(listing.folders):
            if numbers and (found := re.fullmatch(r"obj_(\d{4})", folder)):
                # Only digits follow the scene, so that its videos are one title family and share a fold.
                title = f"movi_{name}_{camera[-1]}{found[1]}"
                yield Video(title, None, _SPLITS.get(split), pictures, _Object(pictures, int(found[1])))


@dataclass(frozen=True, eq=False)
class _Pictures(Imagery):
    camera: Place
    numbers: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def size(self) -> tuple[int, int]:
        return image_size(self.stored_picture(0), f"{self.camera}/rgba_{self.numbers[0]}.png")

    def stored_picture(self, index: int) -> bytes:
        return self.camera.read(f"rgba_{self.numbers[index]}.png")

    def false_color(self, index: int) -> np.ndarray:
        source = f"{self.camera}/rgba_{self.numbers[index]}.png"
        return self.fitting(decode_picture(self.stored_picture(index), source), source)

    def fingerprint(self) -> str:
        stamps = self.camera.stamps(f"rgba_{number}.png" for number in self.numbers)
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def fitting(self, image: np.ndarray, source: str) -> np.ndarray:
        """Give `image` back if it has the first frame's size."""
        if image.shape[1::-1] != self.size:
            raise DataError(f"{source}: its size is {image.shape[1::-1]}, not {self.size}; download the scene again")
        return image


@dataclass(frozen=True, eq=False)
class _Object(Labels):
    pictures: _Pictures
    number: int

    @property
    def init_box(self) -> np.ndarray | None:
        """The visible part's box, since a whole one may frame mostly the occluder. None if nothing is visible."""
        return box if boxes.present(box := boxes.from_mask(self.mask(0))) else None

    @cached_property
    def written_boxes(self) -> np.ndarray:
        own = self.pictures.camera.folder(f"obj_{self.number:04d}")
        return np.array([boxes.from_mask(~self._where(own, index, 0)) for index in range(len(self.pictures))])

    @cached_property
    def modal_boxes(self) -> np.ndarray:
        return np.array([boxes.from_mask(self.mask(index)) for index in range(len(self.pictures))])

    @property
    def labelled(self) -> np.ndarray:
        return np.ones(len(self.pictures), bool)

    @property
    def simulated(self) -> bool:
        return True

    def mask(self, index: int) -> np.ndarray:
        return self._where(self.pictures.camera, index, self.number)

    def _where(self, folder: Place, index: int, value: int) -> np.ndarray:
        name = f"segmentation_{self.pictures.numbers[index]}.png"
        return self.pictures.fitting(decode_mask(folder.read(name), f"{folder}/{name}", value), f"{folder}/{name}")
