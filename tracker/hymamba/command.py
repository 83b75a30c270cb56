"""`hotc-modal train hymamba`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hotc_modal.errors import HotcError
from loaders.options import (
    AnnotationsOption,
    MosaicOffsetOption,
    SensorOption,
    SplitOption,
    VideosOption,
    open_from_options,
)
from tracker.options import DeviceOption
from tracker.training.command_line import SamplesOption, ValidationShareOption, report


def command(
    root: Annotated[Path, typer.Argument(help="A packed cache, or a dataset tree, which is slower to read.")],
    out: Annotated[Path, Option(help="The model's folder. The same command resumes the run in it.")],
    preset: Annotated[str, Option(help="paper, t224, or small, which trains its own base on a CPU.")] = "paper",
    base: Annotated[Path | None, Option(help="A SUTrack checkpoint, in place of the Hub's.")] = None,
    train_base: Annotated[bool, Option("--train-base", help="Train the base too.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a setting, such as ssi_layers=2.")
    ] = None,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
    annotations: AnnotationsOption = None,
    validation_share: ValidationShareOption = 0.1,
    steps: Annotated[int | None, Option(help="Stretch the preset's schedule to this many steps.")] = None,
    batch_size: SamplesOption = None,
    learning_rate: float | None = None,
    precision: Annotated[str, Option(help="auto, float32 or bfloat16.")] = "auto",
    seed: int = 0,
    device: DeviceOption = "auto",
    workers: Annotated[int | None, Option(help="Processes that cut crops. Default: up to 8 for a GPU.")] = None,
) -> None:
    """Train HyMamba, by default with the paper's recipe on a frozen SUTrack-B224."""
    changes = {}
    for setting in settings or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise HotcError(f"--set is {setting!r}; write NAME=VALUE, such as ssi_layers=2")
        changes[name.strip().replace("-", "_")] = value
    data = open_from_options(
        root, split=split, videos=videos, annotations=annotations, sensor=sensor, mosaic_offset=mosaic_offset
    )
    from tracker.hymamba.training import train_hymamba

    result = train_hymamba(
        data,
        out,
        preset=preset,
        base=base,
        train_base=train_base,
        settings=changes,
        validation=validation_share,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        precision=precision,
        seed=seed,
        device=device,
        workers=workers,
    )
    report(out, result.summary())
