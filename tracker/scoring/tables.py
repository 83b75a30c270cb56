"""Several trackers' scores side by side, as the tables, JSON and CSV that the command and the report share."""

import csv
import io
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from hotc_modal.box_tables import as_text_cell
from hotc_modal.metrics import Scores
from hotc_modal.terminal import Table
from tracker.scoring.bootstrap import Difference, paired_bootstrap

Trackers = Mapping[str, Scores]

_GROUPINGS: dict[str, Callable[[Scores], Mapping[str, Scores]]] = {
    "sensor": lambda scores: scores.per_sensor,
    "attribute": lambda scores: scores.per_attribute,
    "video": lambda scores: {name: Scores({name: video}, scores.protocol) for name, video in scores.per_video.items()},
}


def gains(trackers: Trackers) -> dict[str, Difference]:
    """Give each later tracker's AUC minus the first one's, where both were scored on the same several videos."""
    (_, baseline), *others = trackers.items()
    return {
        name: paired_bootstrap(scores, baseline)
        for name, scores in others
        if len(scores.per_video) > 1 and scores.per_video.keys() == baseline.per_video.keys()
    }


def caption(trackers: Trackers) -> str:
    """Say what was scored, and whether it was simulated."""
    scores = next(iter(trackers.values()))
    counts = scores.summary()
    text = f"Videos: {counts['videos']}. Frames scored: {counts['frames']}. "
    text += f"Frames without a target: {counts['absent_frames']}. Protocol: {scores.protocol}."
    return text + (" The truth is simulated." if any(it.simulated for it in trackers.values()) else "")


def tables(trackers: Trackers) -> list[Table]:
    """Give the overall table, then those by sensor, attribute and video that have rows."""
    differences = gains(trackers)
    overall = Table("Overall", ["Tracker", "AUC", "DP@20", "AUC pooled", "DP@20 pooled"], [])
    if differences:
        overall.header.append(f"AUC minus {next(iter(trackers))} [95% interval]")
    for name, scores in trackers.items():
        figures = [f"{it:.4f}" for it in (scores.auc, scores.dp20, scores.auc_pooled, scores.dp20_pooled)]
        overall.rows.append([name, *figures, *([str(differences.get(name, ""))] if differences else [])])
    return [overall, *(table for kind in _GROUPINGS if (table := _breakdown(trackers, kind)).rows)]


def as_json(trackers: Trackers) -> dict[str, Any]:
    """Give `{tracker: {"auc", "dp20", "auc_pooled", "dp20_pooled", ...}}`."""
    document = {
        name: {
            **scores.summary(),
            "protocol": str(scores.protocol),
            "simulated": scores.simulated,
            **{
                f"per_{kind}": {key: part.summary() for key, part in grouping(scores).items()}
                for kind, grouping in _GROUPINGS.items()
            },
        }
        for name, scores in trackers.items()
    }
    for name, difference in gains(trackers).items():
        document[name]["auc_difference"] = {"baseline": next(iter(trackers)), **asdict(difference)}
    return document


def as_csv(trackers: Trackers) -> str:
    """Give one row for each tracker and each set of videos."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["tracker", "group", "name", *next(iter(trackers.values())).summary(), "protocol", "simulated"])
    for name, scores in trackers.items():
        parts = [(kind, *item) for kind, grouping in _GROUPINGS.items() for item in grouping(scores).items()]
        for kind, key, part in [("all", "all", scores), *parts]:
            figures = [round(value, 6) for value in part.summary().values()]
            writer.writerow([as_text_cell(name), kind, as_text_cell(key), *figures, part.protocol, part.simulated])
    return text.getvalue()


def _breakdown(trackers: Trackers, kind: str) -> Table:
    columns = [_GROUPINGS[kind](scores) for scores in trackers.values()]
    unit = "frames" if kind == "video" else "videos"
    sizes = {key: part.summary()[unit] for column in columns for key, part in column.items()}
    rows = [
        [key, str(size), *(f"{it[key].auc:.3f} / {it[key].dp20:.3f}" if key in it else "" for it in columns)]
        for key, size in sizes.items()
    ]
    return Table(f"AUC / DP@20 by {kind}", [kind.title(), unit.title(), *trackers], rows)
