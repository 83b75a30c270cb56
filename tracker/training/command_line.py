"""What the `train` commands share: the options of the loop, and the line that ends a run."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

ValidationShareOption = Annotated[float, Option(help="The share held out to choose the best model; 0 keeps the last.")]
SamplesOption = Annotated[int | None, Option(help="Samples in a step, over all processes.")]
TrainingDeviceOption = Annotated[str, Option(help="auto, cpu, cuda or mps.")]


def report(out: Path, summary: str) -> None:
    """Print a run's summary, from the first process only."""
    if os.environ.get("RANK", "0") == "0":
        print(f"{out}: {summary}")
