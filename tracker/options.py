"""Options that the commands which run a model share. Those that choose videos are in `loaders.options`."""

from typing import Annotated

import typer

ModelOption = Annotated[
    str | None, typer.Option("--model", help="A Hub name or a local checkpoint.  [default: facebook/sam3]")
]
ResolutionOption = Annotated[
    int | None, typer.Option("--resolution", min=1, help="Side of the model's input in pixels, if not its own.")
]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda, cuda:N or mps.")]
DtypeOption = Annotated[str, typer.Option("--dtype", help="auto, float32, bfloat16 or float16.")]
FastOption = Annotated[bool, typer.Option("--fast", help="Allow approximations that trade accuracy for speed.")]
BatchSizeOption = Annotated[
    int | None, typer.Option("--batch-size", min=1, help="Videos tracked together. More needs more memory.")
]
MaxFramesOption = Annotated[int | None, typer.Option("--max-frames", min=1, help="Only each video's first frames.")]
ExpanderOption = Annotated[
    str | None,
    typer.Option("--expander", metavar="PATH|builtin|none", help="What widens a visible box to the whole target."),
]
CalibrationOption = Annotated[
    str | None, typer.Option("--calibration", metavar="FILE", help="Box offsets written by `calibrate`.")
]
