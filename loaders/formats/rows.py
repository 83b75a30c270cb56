"""Tables with a row for each frame, in Parquet or JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hotc_modal import boxes
from hotc_modal.box_tables import parse_id
from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import decode_text
from loaders.discovery import split_of_folder
from loaders.formats.drafts import Draft, Drafts, ImportOptions, UnfitError, reading
from loaders.formats.paths import qualified
from loaders.formats.segmentations import to_rle, whole
from loaders.limits import json_bytes
from loaders.release.annotations import STATUSES, UNLABELLED, as_box
from loaders.release.layout import COLUMNS, TEXT_FIELDS

Row = Mapping[str, Any]
FIELDS = [name for name in COLUMNS if name != "modal_box"]  # A modal box is always worked out from its mask.
_USUAL_NAMES = {
    "video": ("video_name", "sequence", "sequence_name"),
    "frame": ("frame_index", "frame_idx"),
    "id": ("official_id",),
    "mask": ("rle", "mask_rle", "segmentation"),
}


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """Read `FIELD=COLUMN` pairs, which may be joined by commas."""
    columns = {}
    for pair in (pair for text in pairs for pair in text.split(",") if pair.strip()):
        field, _, column = map(str.strip, pair.partition("="))
        if field not in FIELDS or not column:
            raise HotcError(f"--column is {pair!r}; write FIELD=COLUMN, where FIELD is one of {', '.join(FIELDS)}")
        columns[field] = column
    return columns


def read_parquet(path: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read a Parquet file."""
    try:
        with pq.ParquetFile(path) as file:
            columns = _columns(file.schema_arrow.names, path, options)
            wanted = [name for name in file.schema_arrow.names if any(_is_in(name, it) for it in columns.values())]
            rows = (row for batch in file.iter_batches(4096, columns=wanted) for row in batch.to_pylist())
            _add_rows(enumerate(rows, 1), columns, path, "row", drafts)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path}: not a readable Parquet file ({error}); download or save it again") from None


def read_json_lines(path: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read a file with one JSON object a line."""
    rows = dict(_json_lines(path))
    columns = _columns(list({name: None for row in rows.values() for name in row}), path, options)
    _add_rows(rows.items(), columns, path, "line", drafts)


def _json_lines(path: Path) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(json_bytes(path).splitlines(), 1):
        if text := decode_text(line, path).strip():
            with reading(f"{path}, line {number}", "JSON Lines"):
                row = {**json.loads(text)}
            yield number, row


def _is_in(name: str, column: str) -> bool:
    return column == name or column.startswith(f"{name}.")


def _columns(names: list[str], path: Path, options: ImportOptions) -> dict[str, str]:
    """Give the column of each field that the table has."""
    plain = {name.strip().lower(): name for name in names}
    columns = {
        field: plain[name]
        for field in FIELDS
        for name in (*_USUAL_NAMES.get(field, ()), field)
        if name in plain and plain[name] not in options.columns.values()
    } | options.columns
    lacking = [column for column in options.columns.values() if not any(_is_in(name, column) for name in names)]
    lacking += [field for field in ("mask", *(() if "id" in columns else ("video", "frame"))) if field not in columns]
    if lacking:
        raise UnfitError(f"{path} (has no {' or '.join(lacking)} among the columns {', '.join(names[:40]) or 'none'})")
    return columns


def _cell(row: Row, column: str) -> Any:
    """A dot in a column's name leads into a nested record."""
    if column in row or "." not in column:
        value = row.get(column)
        return None if value != value else value  # pandas writes NaN for a missing value.
    outer, _, inner = column.partition(".")
    if row.get(outer) and inner.partition(".")[0] not in row[outer]:
        raise DataError(f"{outer} has no field {inner}, only {', '.join(row[outer])}; check --column")
    return _cell(row[outer], inner) if row.get(outer) else None


def _add_rows(
    rows: Iterable[tuple[int, Row]], columns: Mapping[str, str], path: Path, unit: str, drafts: Drafts
) -> None:
    splits: dict[str, str | None] = {}
    for number, row in rows:
        draft = _add_row(row, columns, path, f"{unit} {number}", drafts)
        if bool(first := splits.setdefault(draft.name, draft.split)) != bool(draft.split):
            raise DataError(
                f"{path}, {unit} {number}: some rows of {draft.name} have the split {first or draft.split} and some "
                "have none; fill it in"
            )


def _add_row(row: Row, columns: Mapping[str, str], path: Path, where: str, drafts: Drafts) -> Draft:
    with reading(f"{path}, {where}", "rows of masks"):
        cell = dict.fromkeys(FIELDS) | {field: _cell(row, column) for field, column in columns.items()}
        named, numbered = cell["video"] is not None, cell["frame"] is not None
        if not (named and numbered) and cell["id"] is None:
            raise DataError(f"has no {'frame' if named else 'video'}; fill it in")
        name = qualified(str(cell["video"]).strip() if named else parse_id(str(cell["id"]))[0], cell["sensor"])
        number = whole(cell["frame"]) if numbered else parse_id(str(cell["id"]))[1]
        split = _split(cell["split"]) if "split" in columns else _split_of_file(path)
        draft = drafts.video(name, split, path, "numbers" if numbered else "IDs")
        draft.annotation_only |= str(cell["annotation_only"]).lower() in ("true", "1")
        known: dict[str, Any] = {field: _text(cell[field]) for field in TEXT_FIELDS}
        known["status"] = known["status"] if known["status"] in STATUSES.keys() - {UNLABELLED} else None
        known["official_id"] = cell["id"] if isinstance(cell["id"], str) else None
        if cell["amodal_box"] not in (None, []):
            known["amodal_box"] = as_box(boxes.as_boxes(cell["amodal_box"]))
        height, width = (cell[side] and whole(cell[side]) for side in ("height", "width"))
        draft.size = draft.size or ((width, height) if height and width else None)
        draft.add(number, None if cell["mask"] is None else to_rle(cell["mask"], height, width), **known)
    return draft


def _text(value: object) -> str | None:
    return None if value is None else value.isoformat() if isinstance(value, datetime) else str(value)


def _split(value: object) -> str | None:
    """`Training ` in one row must not start a second video."""
    name = (_text(value) or "").strip()
    return name.lower() if split_of_folder(name) == name.lower() else name or None


def _split_of_file(path: Path) -> str | None:
    """The Hub's habit is `data/train-00000-of-00001.parquet`, or a folder for each split."""
    return split_of_folder(path.stem.partition("-")[0]) or split_of_folder(path.parent.name)
