"""Labels kept beside a video's frames: box files, `description.txt` and a `masks` folder."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from hotc_modal import boxes
from hotc_modal.box_files import parse_boxes
from hotc_modal.box_tables import BoxTable, read_table
from hotc_modal.errors import DataError
from loaders.file_imagery import FileImagery
from loaders.frame_files import TRUTH_FILES, FrameFiles, beside_frames, numbered_files, read_beside
from loaders.images import decode_mask
from loaders.places import Place
from loaders.video import Imagery, Labels

ATTRIBUTES = ("BC", "DEF", "FM", "IPR", "IV", "LR", "MB", "OCC", "OPR", "OV", "SV")
ANNOTATION_ONLY_FILE = "annotation_only.txt"
_INIT_FILE = "init_rect.txt"


class FileLabels(Labels):
    """`above` are further folders to look in. `table` is the training CSV, for a video with no box file of its own."""

    def __init__(
        self, name: str, split: str | None, imagery: Imagery, above: Sequence[Place] = (), table: Path | None = None
    ) -> None:
        self._name, self._split, self._imagery, self._above, self._table = name, split, imagery, above, table

    def __getstate__(self) -> dict:
        """Leave out what takes memory for each frame, which every spawned worker would hold a copy of."""
        return {name: value for name, value in vars(self).items() if name not in ("written_boxes", "modal_boxes")}

    @cached_property
    def init_box(self) -> np.ndarray | None:
        if self._own_first_box is not None:
            return self._own_first_box
        if self.written_boxes is not None:
            return self.written_boxes[0].copy()
        mask = self.mask(0)
        return boxes.from_mask(mask) if mask is not None and mask.any() else None

    @cached_property
    def written_boxes(self) -> np.ndarray | None:
        frames, own = len(self._imagery), self._boxes(*TRUTH_FILES)
        if own and len(own[0]) == frames:
            return own[0]
        if own and len(own[0]) > 1:
            raise DataError(
                f"{own[1]}: {len(own[0])} boxes for {frames} frames; restore what is missing, "
                "and unpack a download's parts into one folder"
            )
        if self._table and self._name in (table := _cached_table(self._table, self._table.stat().st_mtime_ns)).rows:
            return table.matching_block(self._name, frames, self._own_first_box)
        return None

    @cached_property
    def modal_boxes(self) -> np.ndarray | None:
        if self.mask_files is None:
            return None
        masks = map(self.mask, range(len(self._imagery)))
        return np.array([np.full(4, np.nan) if mask is None else boxes.from_mask(mask) for mask in masks])

    @property
    def labelled(self) -> np.ndarray | None:
        return None if self.mask_files is None else np.isin(np.arange(len(self._imagery)), self.mask_files[1])

    def mask(self, index: int) -> np.ndarray | None:
        if self.mask_files is None:
            return None
        files, frames = self.mask_files
        if (position := bisect_left(frames, index)) == len(frames) or frames[position] != index:
            return None
        mask = decode_mask(files.read(position), files.source(position))
        if mask.shape[::-1] != (size := self._imagery.size):
            raise DataError(
                f"{files.source(position)}: a {mask.shape[1]}x{mask.shape[0]} mask for a {size[0]}x{size[1]} frame; "
                "save masks at the frame's size"
            )
        return mask

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        text = read_beside(self._files, "description.txt")
        words = re.findall(r"\w+", text[0].upper()) if text else []
        return tuple(attribute for attribute in ATTRIBUTES if attribute in words)

    @property
    def simulated(self) -> bool:
        return "simulated.json" in self._files

    @property
    def annotation_only(self) -> bool:
        return ANNOTATION_ONLY_FILE in self._files or (self._split == "validation" and not self.simulated)

    @cached_property
    def _files(self) -> dict[str, tuple[Place, str]]:
        """Where two halves hold the same file, the false colour's wins: its boxes are in pixels of the cube."""
        files: dict[str, tuple[Place, str]] = {}
        folders = self._imagery.folders if isinstance(self._imagery, FileImagery) else []
        layers = [folder.beside for folder in folders]
        layers[1:1] = [beside_frames(place, place.list()) for place in self._above]
        if len(folders) > 1 and any(name in layer for layer in layers[:-1] for name in TRUTH_FILES):
            layers[-1] = {name: file for name, file in layers[-1].items() if name not in (_INIT_FILE, *TRUTH_FILES)}
        for layer in reversed(layers):
            files |= layer
        return files

    @cached_property
    def _own_first_box(self) -> np.ndarray | None:
        own = self._boxes(_INIT_FILE, *TRUTH_FILES)
        return own[0][0].copy() if own else None

    @cached_property
    def mask_files(self) -> tuple[FrameFiles, Sequence[int]] | None:
        """The mask files, and the frame that each belongs to."""
        if "masks" not in self._files or not isinstance(self._imagery, FileImagery):
            return None
        parent, name = self._files["masks"]
        if (files := numbered_files(parent.folder(name), parent.folder(name).list().files)) is None:
            return None
        numbers = self._imagery.folders[0].frames.numbers
        if files.numbers == numbers or (
            files.numbers[0] <= 1 and files.numbers == range(files.numbers[0], files.numbers[0] + len(numbers))
        ):
            return files, range(len(numbers))
        positions = {number: position for position, number in enumerate(numbers)}
        if stray := [position for position, number in enumerate(files.numbers) if number not in positions]:
            raise DataError(f"{files.source(stray[0])}: no frame has this number; name each mask after its frame")
        return files, [positions[number] for number in files.numbers]

    def _boxes(self, *names: str) -> tuple[np.ndarray, str] | None:
        text = read_beside(self._files, *names)
        return (parse_boxes(*text), text[1]) if text else None


@lru_cache(2)
def _cached_table(path: Path, modified: int) -> BoxTable:
    return read_table(path)
