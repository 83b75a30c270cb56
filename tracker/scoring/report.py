"""A folder with the plots, a CSV of every figure, and one HTML page that needs no other file."""

from base64 import b64encode
from html import escape
from pathlib import Path

from hotc_modal.errors import HotcError
from hotc_modal.files import StrPath, atomic_path, write_text
from hotc_modal.metrics import Scores
from hotc_modal.terminal import Table
from tracker.scoring.plots import precision_plot, success_plot
from tracker.scoring.tables import Trackers, as_csv, caption, tables

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tracking scores</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .7rem; text-align: right }
th:first-child { text-align: left }
thead { border-bottom: 1px solid #888 }
tbody th { font-weight: normal }
tbody tr:nth-child(even) { background: #f3f4f6 }
img { width: 35rem; max-width: 100%; margin-top: 2rem }
</style>
<h1>Tracking scores</h1>
"""


def write_report(trackers: Trackers | Scores, folder: StrPath) -> Path:
    """Write `success.png`, `precision.png`, `scores.csv` and `report.html`, and return the page's path.

    `trackers` maps each tracker's name to its `Scores`. The first is the baseline of the others.
    """
    trackers = {"tracker": trackers} if isinstance(trackers, Scores) else trackers
    if not trackers:
        raise HotcError("there are no scores to report; give at least one tracker's")
    folder = Path(folder).expanduser()
    overall, *breakdowns = map(_table_html, tables(trackers))
    images = []
    for name, image in {"success": success_plot(trackers), "precision": precision_plot(trackers)}.items():
        with atomic_path(folder / f"{name}.png") as scratch:
            scratch.write_bytes(image)
        images.append(f'<img alt="{name} plot" src="data:image/png;base64,{b64encode(image).decode()}">')
    write_text(folder / "scores.csv", as_csv(trackers))
    parts = [_HEAD, f"<p>{escape(caption(trackers))}</p>", overall, *images, *breakdowns, "</html>\n"]
    write_text(folder / "report.html", "\n".join(parts))
    return folder / "report.html"


def _table_html(table: Table) -> str:
    header = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in table.header)
    rows = "\n".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in table.rows
    )
    body = f"<table><thead><tr>{header}</tr></thead><tbody>\n{rows}\n</tbody></table>"
    return f"<h2>{escape(table.title)}</h2>\n<section>{body}</section>"
