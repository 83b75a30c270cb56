"""Kaggle's CSV files: `ID,x,y,width,height`, where an ID is `<video name>_<n>`."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hotc_modal import boxes
from hotc_modal.box_files import Row, find_box_columns, format_box, parse_numbers, read_box_text
from hotc_modal.errors import DataError
from hotc_modal.files import write_text
from hotc_modal.names import split_name, video_name

HEADER = ("ID", "x", "y", "width", "height")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LINES_ABOVE_HEADER = 20
_ID_CELL = re.compile(r'[" ]*(id|\S+_\d+)[" ]*', re.IGNORECASE)


def parse_id(identifier: str) -> tuple[str, int]:
    """Split an ID into the video's name and `n`.

    >>> parse_id("vis-S_jump2_17")
    ('vis-S_jump2', 17)
    """
    name, _, number = identifier.strip().rpartition("_")
    if not (name and number.isascii() and number.isdigit() and len(number) < 10):
        raise DataError(f"{identifier[:60]!r} is not an ID; write <sensor>-<title>_<n>")
    return _plain_name(name), int(number)


@lru_cache(maxsize=4096)  # A table spells each name once for every frame.
def _plain_name(cell: str) -> str:
    is_guarded = cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA_STARTS)
    return video_name(*split_name(cell[1:] if is_guarded else cell))


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running a CSV cell as a formula."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_STARTS) else text


@dataclass(frozen=True)
class BoxTable:
    """The rows of one CSV, with boxes as written."""

    path: Path
    numbers: np.ndarray  # (R,) each row's n
    boxes: np.ndarray  # (R, 4)
    rows: Mapping[str, np.ndarray]  # each video's row positions, in file order

    def ids(self) -> list[tuple[str, int]]:
        """Give every row's name and `n`, in file order."""
        names = {int(row): name for name, rows in self.rows.items() for row in rows}
        return [(names[row], number) for row, number in enumerate(self.numbers.tolist())]

    def blocks(self, name: str) -> list[np.ndarray]:
        """Give a video's boxes, as one `(N, 4)` array for each stretch of consecutive `n`."""
        rows = self.rows[name]
        if len(np.unique(self.numbers[rows])) == len(rows):  # A spreadsheet may have sorted the IDs as text.
            rows = rows[np.argsort(self.numbers[rows])]
        return np.split(self.boxes[rows], np.flatnonzero(np.diff(self.numbers[rows]) != 1) + 1)

    def submitted(self, name: str) -> np.ndarray:
        """Give a video's `(N, 4)` boxes from a submission, where `n` counts its frames from 1."""
        numbers = np.sort(self.numbers[self.rows[name]])
        wrong = np.flatnonzero(numbers != np.arange(1, len(numbers) + 1))
        if len(wrong):
            raise DataError(
                f"{self.path}: {name}_{numbers[wrong[0]]} stands where {name}_{wrong[0] + 1} should; "
                "number each video's rows from 1, without gaps or repeats"
            )
        return self.blocks(name)[0]

    def matching_block(self, name: str, frames: int | None, first_box: np.ndarray | None) -> np.ndarray:
        """Give a video's truth from the training table, where `n` is a running number and blocks can repeat.

        A block fits if it has `frames` rows and starts within a pixel of `first_box`, as far as those are known.
        """
        blocks = self.blocks(name)
        fitting = [
            block
            for block in (without_repeats(block, frames) for block in blocks)
            if frames in (None, len(block)) and (first_box is None or (np.abs(block[0] - first_box) <= 1).all())
        ]
        if not fitting:
            raise DataError(
                f"{self.path}: no block of rows for {name} (lengths {', '.join(str(len(block)) for block in blocks)}) "
                f"matches its {frames} frames and initial box; download the table and the video again"
            )
        if not all(np.array_equal(block, fitting[0], equal_nan=True) for block in fitting):
            raise DataError(f"{self.path}: {len(fitting)} different blocks of rows fit {name}; remove the wrong ones")
        return fitting[0]


def without_repeats(block: np.ndarray, frames: int | None) -> np.ndarray:
    """Copies of a block that follow each other read as one long block."""
    if frames and np.array_equal(block, np.tile(block[:frames], (len(block) // frames, 1)), equal_nan=True):
        return block[:frames]
    return block


def is_table(path: Path) -> bool:
    """Tell a CSV with IDs, even one that lacks its header, from a file of bare boxes."""
    lines = read_box_text(path).splitlines()
    rows = (re.split(r"[,;\t]", line[:1000]) for line in lines[:_LINES_ABOVE_HEADER])
    return any(sum(map(bool, row)) >= 4 and any(map(_ID_CELL.fullmatch, row)) for row in rows)


def read_table(path: Path) -> BoxTable:
    """Read a CSV split by commas, semicolons or tabs. Titles above the header and blank rows are skipped."""
    lines = read_box_text(path).splitlines()
    cells: list[Row] = []
    numbers: list[int] = []
    rows: dict[str, list[int]] = {}
    line = 0
    try:
        start, delimiter, columns, box_format = _find_header(lines, path)
        width = lines[start - 1].count(delimiter) + 1
        for line, row in enumerate(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), start + 1):
            if not "".join(row).strip():
                continue
            if len(row) <= max(columns):
                raise DataError(f"{path}, line {line}: only {len(row)} cells; write {','.join(HEADER)}")
            try:
                name, number = parse_id(row[columns[0]])
            except DataError as error:
                raise DataError(f"{path}, line {line}: {error}") from None
            if "".join(row[width:]).strip():
                raise DataError(f"{path}, line {line}: more cells than the header names; write decimals with a point")
            rows.setdefault(name, []).append(len(numbers))
            numbers.append(number)
            cells.append((line, [row[column].strip() for column in columns[1:]]))
    except csv.Error as error:
        raise DataError(f"{path}, line {line + 1}: not valid CSV ({error}); save it again as CSV") from None
    if not cells:
        raise DataError(f"{path}: holds no rows under its header; check the file")
    values = boxes.convert(parse_numbers(cells, path), box_format, "xywh")
    return BoxTable(path, np.array(numbers), values, {name: np.array(found) for name, found in rows.items()})


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[int], str]:
    """Give the header's line number, the delimiter, the columns of the ID and the box, and the box format."""
    for number, line in enumerate(lines[:_LINES_ABOVE_HEADER], 1):
        for delimiter in ",;\t":
            names = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if "id" in names and (found := find_box_columns(names)):
                return number, delimiter, [names.index("id"), *found[0]], found[1]
    raise DataError(f"{path}: has no header {','.join(HEADER)}; add it as the first line")


def write_table(path: Path, rows: Iterable[tuple[str, int, np.ndarray]]) -> None:
    """Write rows of video name, `n` and box. An absent box becomes `-1,-1,-1,-1`."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(HEADER)
    for name, number, box in rows:
        writer.writerow([as_text_cell(f"{name}_{number}"), *format_box(box)])
    write_text(path, text.getvalue())
