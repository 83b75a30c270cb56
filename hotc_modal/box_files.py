"""Text files with one box a line, as trackers, people and spreadsheets write them."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal import boxes
from hotc_modal.errors import DataError
from hotc_modal.files import decode_text, write_text

MAX_FILE_BYTES = 128 << 20
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?nan|", re.IGNORECASE | re.ASCII)
_MISTYPED = re.compile(r"[-+]?\d[\d.]*[a-z]{1,2}\d*", re.IGNORECASE)
_PLAIN_NUMBERS = re.compile(r"[0-9.eE+-]*")
_PLAIN_ROW = re.compile(r"([0-9.eE+-]+)([,\t ])([0-9.eE+-]+)\2([0-9.eE+-]+)\2([0-9.eE+-]+)\s*")
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # But #DIV/0! is a spreadsheet's broken cell.
_GROUPED = re.compile(r"-?[1-9],\d{3}")
_LARGEST_COORDINATE = 1e9
_HEADERS = {
    ("x", "y", "w", "h"): "xywh",
    ("left", "top", "w", "h"): "xywh",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("x0", "y0", "x1", "y1"): "xyxy",
    ("x1", "y1", "w", "h"): "xywh",
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    ("cx", "cy", "w", "h"): "cxcywh",
    ("xc", "yc", "w", "h"): "cxcywh",
    ("xcenter", "ycenter", "w", "h"): "cxcywh",
    ("centerx", "centery", "w", "h"): "cxcywh",
}

Line = tuple[int, str]  # A 1-based line number and its text.
Row = tuple[int, Sequence[str]]  # A 1-based line number and its cells.


def read_boxes(path: Path) -> np.ndarray:
    """Read a box file; see `parse_boxes`."""
    return parse_boxes(read_box_text(path), path)


def read_box_text(path: Path) -> str:
    """Read a box file or CSV."""
    check_file_size(path.stat().st_size, path)
    return box_text(path.read_bytes(), path)


def check_file_size(size: int, source: object) -> None:
    """Refuse, before it is read, an archive or video given by mistake."""
    if size > MAX_FILE_BYTES:
        raise DataError(f"{source}: over {MAX_FILE_BYTES >> 20} MiB, too large for a file of boxes; check the path")


def box_text(content: bytes, source: object) -> str:
    """Give the text of a box file or CSV."""
    if content.startswith(b"PK\x03\x04"):
        raise DataError(f"{source}: a zip or a workbook, not text; unpack it, or save it as CSV")
    return decode_text(content, source)


def write_boxes(path: Path, rows: ArrayLike) -> None:
    """Write `(N, 4)` boxes, comma-separated, with `-1,-1,-1,-1` for an absent one."""
    write_text(path, "".join(",".join(format_box(row)) + "\n" for row in boxes.as_boxes(rows).reshape(-1, 4)))


def format_box(box: np.ndarray) -> list[str]:
    """Spell a box's values to a thousandth of a pixel, whole numbers without a point, and an absent box as -1s."""
    values = box.tolist()
    return [f"{round(value, 3) + 0.0:.10g}" for value in values] if math.isfinite(sum(values)) else ["-1"] * 4


def parse_boxes(text: str, source: object) -> np.ndarray:
    """Parse `(N, 4)` boxes as written: `-1,-1,-1,-1` stays so until `boxes.mark_absent`.

    Blank lines, and titles above the first box, are skipped. A header may name the columns. Eight values are a polygon,
    and give its enclosing box. `source` names the file in errors.

    >>> parse_boxes("x;y;w;h\\r\\n1,5;2;3;4\\r\\n", "example").tolist()
    [[1.5, 2.0, 3.0, 4.0]]
    """
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')]
    start = next((at for at, (_, line) in enumerate(lines) if _is_row(line)), len(lines))
    for at in reversed(range(start)):
        for delimiter in ";\t, ":
            names = _split_at(lines[at][1].lstrip("# "), delimiter)
            if (found := find_box_columns(names)) and (body := _without_comments(lines[at + 1 :])):
                return boxes.convert(_read_columns(body, names, delimiter, found[0], source), found[1], "xywh")
    rows = [(number, cells) for number, line in _without_comments(lines[start:]) if (cells := _split(line))]
    if not rows:
        raise DataError(f"{source}: holds no box; write one x,y,width,height a line")
    for number, cells in rows:
        if len(cells) not in (4, 8) or not all(cells):
            raise DataError(
                f"{source}, line {number}: {sum(map(bool, cells))} values, where a box has 4 and a polygon 8; "
                "write x,y,width,height"
            )
    return np.array([row if len(row) == 4 else _enclose(row) for row in parse_numbers(rows, source)])


def _without_comments(lines: list[Line]) -> list[Line]:
    return [(number, line) for number, line in lines if not _COMMENT.match(line)]


def _is_row(line: str) -> bool:
    """Tell boxes from a title. A mistyped first row counts as boxes, or every frame would move up by one."""
    for cells in (_split(line), re.split(r"[,;\t]", line)):
        filled = [cell.strip() for cell in cells if cell.strip()]
        numeric = sum(bool(_NUMBER.fullmatch(cell) or _MISTYPED.fullmatch(cell)) for cell in filled)
        if 2 * numeric > len(filled):
            return not _COMMENT.match(line)
    return False


def _read_columns(
    body: list[Line], names: list[str], delimiter: str, columns: list[int], source: object
) -> list[list[float]]:
    rows = []
    for number, line in body:
        cells = _split_at(line, delimiter) if delimiter != " " and delimiter in line else _split(line)
        if len(cells) <= max(columns) or any(cells[len(names) :]):
            raise DataError(
                f"{source}, line {number}: {len(cells)} values under {len(names)} column names; give one for each"
            )
        rows.append((number, [cells[column] for column in columns]))
    return parse_numbers(rows, source)


def find_box_columns(header: Sequence[str]) -> tuple[list[int], str] | None:
    """Give the positions of a header's four box columns, and the box format that their names mean."""
    names = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in header]
    names = [{"width": "w", "height": "h"}.get(name, name) for name in names]
    for wanted, box_format in _HEADERS.items():
        if all(names.count(name) == 1 for name in wanted) and "x3" not in names:  # x3 belongs to a polygon.
            return [names.index(name) for name in wanted], box_format
    return None


def parse_numbers(rows: Sequence[Row], source: object) -> list[list[float]]:
    """Turn one file's cells into numbers. A comma is a decimal comma, unless the file leaves that in doubt."""
    with suppress(ValueError):  # Most files hold plain numbers, which NumPy reads at once.
        plain = [cells for _, cells in rows]
        if _PLAIN_NUMBERS.fullmatch("".join(map("".join, plain))):
            values = np.array(plain, dtype=np.float64)
            if (np.abs(values) <= _LARGEST_COORDINATE).all():
                return values.tolist()
    for number, cells in rows:
        if any(cells) and not all(cells):
            raise DataError(f"{source}, line {number}: a value is empty; fill it in, or write -1,-1,-1,-1 for no box")
    with_comma = [(number, cell) for number, cells in rows for cell in cells if "," in cell]
    if with_comma and (
        all(_GROUPED.fullmatch(cell) for _, cell in with_comma) or any("." in "".join(cells) for _, cells in rows)
    ):
        number, cell = with_comma[0]
        raise DataError(
            f"{source}, line {number}: the comma in {cell!r} could mark decimals or thousands; "
            "save the numbers with a decimal point and no grouping"
        )
    return [[_parse_number(cell, number, source) for cell in cells] for number, cells in rows]


def _parse_number(cell: str, line: int, source: object) -> float:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(cell) and not abs(value := float(cell.replace(",", ".") or "nan")) > _LARGEST_COORDINATE:
        return value
    raise DataError(f"{source}, line {line}: {cell[:40]!r} is not a number of pixels; correct or remove that line")


def _split_at(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:  # A cell of over 128 kB, which the caller then reports as no box.
        return [line]


def _split(line: str) -> list[str]:
    if plain := _PLAIN_ROW.fullmatch(line):
        return list(plain.group(1, 3, 4, 5))
    line = line.replace("\N{MINUS SIGN}", "-").strip().rstrip(",").strip("[]()")
    if ";" in line:
        cells = line.split(";")
    elif '"' in line:
        cells = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^",\s]+)', line)]
    elif re.search(r"(?<![,\s])\s+(?![,\s])", line):  # White space that no comma touches separates values.
        cells = [cell.strip(",") for cell in line.split()]
    else:
        cells = line.split(",")
    cells = [cell.strip().strip('"') for cell in cells]
    filled = [position for position, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1] if filled else []


def _enclose(polygon: list[float]) -> np.ndarray:
    points = np.reshape(polygon, (4, 2))
    return np.concatenate([points.min(0), np.ptp(points, axis=0)])
