"""`hotc-modal evaluate`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from loaders.options import parse_names


def command(
    results: Annotated[list[Path], typer.Argument(help="Run folders, folders of box files, or submission CSVs.")],
    truth: Annotated[Path, typer.Option(help="A dataset or clip, a folder of box files, or a CSV.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write plots, a CSV and an HTML page to this folder.")] = None,
    protocol: Annotated[
        str, typer.Option(help="'default' reproduces the published tables; 'toolkit' follows the organisers' script.")
    ] = "default",
    split: Annotated[str | None, typer.Option(help="Score this split only.")] = None,
    videos: Annotated[list[str] | None, typer.Option(help="Score these videos only, separated by commas.")] = None,
    attributes: Annotated[Path | None, typer.Option(help='A JSON file such as {"OCC": ["ball", "bus"]}.')] = None,
    max_frames: Annotated[int | None, typer.Option(min=1, help="Score only each video's first frames.")] = None,
) -> None:
    """Score trackers by video, sensor and attribute. The first is the baseline of the others."""
    from hotc_modal.terminal import console
    from tracker.scoring import tables
    from tracker.scoring.evaluation import score_results
    from tracker.scoring.matching import listed
    from tracker.scoring.truth import open_truth

    opened = open_truth(truth, split, parse_names(videos), attributes)
    trackers = {name: score_results(path, opened, protocol, max_frames) for name, path in _named(results).items()}
    notes = console(stderr=True)
    if report is not None:
        from tracker.scoring.report import write_report

        notes.print(f"Wrote {write_report(trackers, report)}")
    for name, scores in trackers.items():
        if scores.unmatched:
            notes.print(f"{name}: not scored, because the truth has no such video: {listed(scores.unmatched)}")
    if as_json:
        print(json.dumps(tables.as_json(trackers), indent=1))
    else:  # The overall table goes last, where a long listing leaves it on the screen.
        print(*reversed(tables.tables(trackers)), tables.caption(trackers), sep="\n\n")


def _named(paths: list[Path]) -> dict[str, Path]:
    """Name each tracker after its folder or file, with as many parent folders as tell it from the others."""
    typed = {Path(os.path.normpath(path.absolute())): path for path in paths}

    def name(path: Path) -> str:
        for depth in range(1, len(path.parts)):
            if sum(other.parts[-depth:] == path.parts[-depth:] for other in typed) == 1:
                return "/".join(path.parts[-depth:])
        return str(path)

    return {name(full): path for full, path in typed.items()}
