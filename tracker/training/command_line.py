"""What the `train` commands share: the options of the loop, and the line that ends a run."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tracker.launch import is_leader

ValidationShareOption = Annotated[float, Option(help="The share held out to choose the best model; 0 keeps the last.")]
SamplesOption = Annotated[int | None, Option(help="Samples in a step, over all processes.")]


def report(out: Path, summary: str) -> None:
    """Print a run's summary, from the first process only."""
    if is_leader():
        print(f"{out}: {summary}")
