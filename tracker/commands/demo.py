"""`hotc-modal demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tracker.options import DeviceOption

MODEL = "facebook/sam2.1-hiera-tiny"
RESOLUTION = 512
SCENES = ("occlusion", "crossing", "hiding")
FRAMES = 24


def command(
    out: Annotated[Path, typer.Option(help="The folder to write to. Running again resumes.")] = Path("demo"),
    device: DeviceOption = "auto",
) -> None:
    """Simulate three short videos, track them, score the result, and draw it."""
    from hotc_modal.terminal import console
    from loaders.opening import open_dataset
    from loaders.simulator.tree import simulate
    from tracker.runs.rendering import render
    from tracker.runs.settings import RunOptions
    from tracker.runs.tracking import track_into
    from tracker.scoring import tables
    from tracker.scoring.evaluation import evaluate
    from tracker.scoring.report import write_report

    say = console().print
    root, run = out.expanduser() / "data", out.expanduser() / "hyperdam"
    say(f"1/4 Simulating {len(SCENES)} hyperspectral videos of {FRAMES} frames in {root}")
    data = open_dataset(simulate(root, len(SCENES), FRAMES, scenes=SCENES, split="validation", progress=True))

    say(f"2/4 Tracking with hyperdam on the real weights of {MODEL} at {RESOLUTION} px, downloaded on first use")
    summary = track_into(run, data, RunOptions("hyperdam", MODEL, RESOLUTION, device=device))
    if summary is None:
        return
    say(*summary.lines(run), sep="\n")
    if summary.failed:
        raise typer.Exit(1)

    say("3/4 Scoring")
    scores = {"hyperdam": evaluate(run, data)}
    say(str(tables.tables(scores)[0]), tables.caption(scores), sep="\n")
    say(f"Wrote {write_report(scores, run.parent / 'report')}")

    say("4/4 Drawing")
    for name in ("overlay.mp4", "sheet.jpg"):
        say(f"Wrote {render({'hyperdam': run}, data, run.parent / name, fps=8, progress=True)}")
    say("The videos are simulated and short, so the score shows that the pipeline works, not how it does on HOTC.")
