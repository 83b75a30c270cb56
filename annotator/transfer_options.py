"""Options that `import` and `export` share."""

from pathlib import Path
from typing import Annotated

import typer

DataOption = Annotated[
    Path | None,
    typer.Option("--data", metavar="IMAGERY", help="Check the masks against it, and add its boxes and checksums."),
]
AnnotationOnlyOption = Annotated[
    list[str] | None, typer.Option("--annotation-only", metavar="SPLIT", help="Bar this split from fitting.")
]
LicenseOption = Annotated[str | None, typer.Option("--license", help="The labels' licence, such as cc-by-4.0.")]
CreditOption = Annotated[str | None, typer.Option("--credit", help="Who made the labels.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the release or file that is at OUT.")]
