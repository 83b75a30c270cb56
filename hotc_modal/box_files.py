"""Text files with one box a line, as trackers, people and spreadsheets write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal import boxes
from hotc_modal.errors import DataError
from hotc_modal.files import decode_text, write_text

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?nan|", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"-?[1-9],\d{3}")
_LARGEST_COORDINATE = 1e9
_HEADERS = {
    ("x", "y", "width", "height"): "xywh",
    ("x", "y", "w", "h"): "xywh",
    ("left", "top", "width", "height"): "xywh",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    ("cx", "cy", "w", "h"): "cxcywh",
    ("cx", "cy", "width", "height"): "cxcywh",
}

Row = tuple[int, Sequence[str]]  # A 1-based line number and its cells.


def read_boxes(path: Path) -> np.ndarray:
    """Read a box file; see `parse_boxes`."""
    return parse_boxes(decode_text(path.read_bytes(), path), path)


def write_boxes(path: Path, rows: ArrayLike) -> None:
    """Write `(N, 4)` boxes, comma-separated, with `-1,-1,-1,-1` for an absent one."""
    filled = np.nan_to_num(boxes.as_boxes(rows).reshape(-1, 4), nan=-1)
    write_text(path, "".join(",".join(format_box(row)) + "\n" for row in filled))


def format_box(box: np.ndarray) -> list[str]:
    """Spell a box's values to a thousandth of a pixel, whole numbers without a point."""
    return [f"{round(value, 3) + 0.0:.10g}" for value in box.tolist()]


def parse_boxes(text: str, source: object) -> np.ndarray:
    """Parse `(N, 4)` boxes as written: `-1,-1,-1,-1` stays so until `boxes.mark_absent`.

    Blank lines, and titles above the first box, are skipped. A header may name the columns. Eight values are a polygon,
    and give its enclosing box. `source` names the file in errors.

    >>> parse_boxes("x;y;w;h\\r\\n1,5;2;3;4\\r\\n", "example").tolist()
    [[1.5, 2.0, 3.0, 4.0]]
    """
    rows: list[Row] = []
    header: Row | None = None
    for number, line in enumerate(text.splitlines(), 1):
        cells = _split(line)
        if not cells or line.lstrip().startswith("#"):
            continue
        if rows or 2 * sum(bool(cell and _NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
            rows.append((number, cells))
        elif len(cells) >= 4:
            header = (number, cells)
    if not rows:
        raise DataError(f"{source}: holds no box; write one x,y,width,height a line")
    columns = find_box_columns(header[1]) if header else None
    if header and columns:
        for number, cells in rows:
            if len(cells) != len(header[1]):
                raise DataError(f"{source}, line {number}: {len(cells)} values under {len(header[1])} column names")
        picked = [(number, [cells[column] for column in columns[0]]) for number, cells in rows]
        return boxes.convert(parse_numbers(picked, source), columns[1], "xywh")
    for number, cells in rows:
        if len(cells) not in (4, 8) or not all(cells):
            raise DataError(
                f"{source}, line {number}: {sum(map(bool, cells))} values, where a box has 4 and a polygon 8; "
                "write x,y,width,height"
            )
    return np.array([row if len(row) == 4 else _enclose(row) for row in parse_numbers(rows, source)])


def find_box_columns(header: Sequence[str]) -> tuple[list[int], str] | None:
    """Give the positions of a header's four box columns, and the box format that their names mean."""
    names = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in header]
    for wanted, box_format in _HEADERS.items():
        if all(names.count(name) == 1 for name in wanted) and "x3" not in names:  # x3 belongs to a polygon.
            return [names.index(name) for name in wanted], box_format
    return None


def parse_numbers(rows: Sequence[Row], source: object) -> list[list[float]]:
    """Turn one file's cells into numbers. A comma is a decimal comma, unless the file leaves that in doubt."""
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
    if _NUMBER.fullmatch(cell) and not abs(value := float(cell.replace(",", ".") or "nan")) > _LARGEST_COORDINATE:
        return value
    raise DataError(f"{source}, line {line}: {cell[:40]!r} is not a number of pixels; correct or remove that line")


def _split(line: str) -> list[str]:
    line = line.replace("\N{MINUS SIGN}", "-").strip().strip("[]()")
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
