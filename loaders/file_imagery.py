"""Imagery kept as one image file a frame: false-colour pictures, raw mosaics, or both."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hotc_modal.box_files import parse_boxes
from hotc_modal.errors import DataError
from hotc_modal.mosaic import cube_shape, mosaic_to_cube
from hotc_modal.sensors import Sensor
from loaders.false_color import Stretch
from loaders.frame_files import TRUTH_FILES, FrameFiles, FrameFolder, find_frames, read_beside
from loaders.images import decode_mosaic, decode_picture, image_size
from loaders.places import Place
from loaders.video import Imagery, Region


class FileImagery(Imagery):
    """Each half is given as the places where it was found, of which there can be none, one or several.

    `from_first` says that the frames are numbered from 0 or 1 in steps of 1, as the organisers' are.
    """

    def __init__(
        self,
        pictures: Sequence[Place],
        mosaics: Sequence[Place],
        sensor: Sensor | None,
        offset: tuple[int, int] | None = None,
        from_first: bool = False,
    ) -> None:
        self._picture_places, self._mosaic_places = pictures, mosaics
        self._sensor, self.offset, self._from_first = sensor, offset, from_first

    @cached_property
    def folders(self) -> list[FrameFolder]:
        """The halves that exist, the pictures first."""
        folders = [_fullest(places) for places in (self._picture_places, self._mosaic_places) if places]
        for folder in folders:
            folder.frames.check_complete(strided=not self._from_first)
        first, last = folders[0].frames, folders[-1].frames
        if len(first) != len(last):
            raise DataError(
                f"{last.place}: {len(last)} mosaics, but {len(first)} false-colour frames in {first.place}; "
                "download the shorter half again, and unpack a download's parts into one folder"
            )
        # A late start is a cut that the organisers made only if both halves and the truth agree with it.
        is_late = max(first.numbers[0], last.numbers[0]) > 1
        if self._from_first and is_late and not (first.numbers == last.numbers and _has_a_box_a_frame(folders[0])):
            first.check_start()
            last.check_start()
        return folders

    @property
    def pictures(self) -> FrameFiles | None:
        """The false-colour files."""
        return self.folders[0].frames if self._picture_places else None

    @property
    def mosaics(self) -> FrameFiles | None:
        """The raw files."""
        return self.folders[-1].frames if self._mosaic_places else None

    def __len__(self) -> int:
        return len(self.folders[0].frames)

    @cached_property
    def size(self) -> tuple[int, int]:
        files = self.folders[0].frames
        width, height = image_size(files.read(0), files.source(0))
        return (width, height) if self.pictures else self._cube_size((height, width), files.source(0))

    @property
    def has_cubes(self) -> bool:
        return bool(self._mosaic_places)

    @property
    def derived_false_color(self) -> bool:
        return not self._picture_places

    def false_color(self, index: int) -> np.ndarray:
        if (files := self.pictures) is None:
            return self._stretch(self.cube(index, (0, 0, *self.size)))
        picture = decode_picture(files.read(index), files.source(index))
        if picture.shape[1::-1] != self.size:
            raise DataError(
                f"{files.source(index)}: {picture.shape[1]}x{picture.shape[0]} pixels, where the first frame has "
                f"{self.size[0]}x{self.size[1]}; replace it with this video's frame"
            )
        return picture

    def stored_picture(self, index: int) -> bytes | None:
        return self.pictures.read(index) if self.pictures else None

    def cube(self, index: int, region: Region) -> np.ndarray:
        files = self.folders[-1].frames
        mosaic = decode_mosaic(files.read(index), files.source(index))
        if (size := self._cube_size(mosaic.shape, files.source(index))) != self.size:
            raise DataError(
                f"{files.source(index)}: this mosaic holds a {size[0]}x{size[1]} cube, but the video is "
                f"{self.size[0]}x{self.size[1]}; replace it with this video's raw frame"
            )
        x, y, width, height = region
        cube = mosaic_to_cube(mosaic, str(self._sensor), self.offset)
        return np.ascontiguousarray(cube[y : y + height, x : x + width])

    def fingerprint(self) -> str:
        stamps = [folder.frames.stamps() for folder in self.folders]
        return hashlib.sha256(repr((stamps, self._sensor, self.offset)).encode()).hexdigest()

    @cached_property
    def _stretch(self) -> Stretch:
        return Stretch.fit(lambda index: self.cube(index, (0, 0, *self.size)), len(self))

    def _cube_size(self, mosaic_shape: tuple[int, ...], source: str) -> tuple[int, int]:
        try:
            return cube_shape(mosaic_shape, str(self._sensor), self.offset)[::-1]
        except DataError as error:
            raise DataError(f"{source}: {error}") from None


def _has_a_box_a_frame(folder: FrameFolder) -> bool:
    truth = read_beside(folder.beside, *TRUTH_FILES)
    return truth is not None and len(parse_boxes(*truth)) == len(folder.frames)


def _fullest(places: Sequence[Place]) -> FrameFolder:
    """Choose between a zip and its unpacked folder, either of which may have been cut short."""
    if len({place.parent for place in places}) > 1:
        raise DataError(
            f"{places[0]}: this video is also at {places[-1]}; unpack a download's parts into one folder, "
            "or open a folder that holds only one of them"
        )
    found, errors = [], []
    for place in places:
        try:
            found.append(find_frames(place))
        except DataError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return max(found, key=lambda folder: (len(folder.frames), folder.frames.place.inner is None))
