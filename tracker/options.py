"""Options that the commands which run a model share. Those that choose videos are in `loaders.options`."""

from typing import TYPE_CHECKING, Annotated

import typer

from hotc_modal.errors import DataError, HotcError

if TYPE_CHECKING:
    import numpy as np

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
BoxOption = Annotated[
    str | None, typer.Option("--box", metavar="X,Y,W,H", help="One video's initial box, in 0-based pixels of the cube.")
]


def parse_box(text: str | None) -> "np.ndarray | None":
    """Read `--box`. Of several lines the first counts, so a video's whole box file can be pasted."""
    if text is None:
        return None
    from hotc_modal.box_files import parse_boxes

    if text.count(",") == 7 and "." not in text:
        raise HotcError(
            f"--box is {text[:60]!r}, which could be a polygon or have decimal commas; "
            "give x,y,width,height with decimal points, such as 120.5,40,32,64"
        )
    try:
        return parse_boxes(text, "--box")[0]
    except DataError:
        raise HotcError(f"--box is {text[:60]!r}; give x,y,width,height in pixels, such as 120,40,32,64") from None
