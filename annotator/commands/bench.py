"""`hotc-modal bench`. It times every package, so it lives in the one that may import them all."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib import import_module
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from hotc_modal.errors import HotcError
from hotc_modal.timing import Row, Setup
from tracker.options import DeviceOption, DtypeOption, ResolutionOption

SUITES = {
    "data": "loaders.benchmark",
    "sam": "tracker.benchmark.suite",
    "hymamba": "tracker.hymamba.benchmark",
    "review": "annotator.benchmark",
}


def command(
    suites: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(SUITES)}.  [default: sam]")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    only: Annotated[list[str] | None, typer.Option(help="Only cases whose name contains this. Repeatable.")] = None,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Timed turns for each contender.")] = 3,
    quick: Annotated[bool, typer.Option("--quick", help="Tiny inputs, to see that everything runs.")] = False,
    cpu_time: Annotated[bool, typer.Option("--cpu-time", help="Count CPU seconds, for a busy machine.")] = False,
    data: Annotated[Path | None, typer.Option(help="Videos to use instead of simulated ones.")] = None,
    model: Annotated[
        str | None,
        typer.Option(help="A SAM model, or random-sam3.  [default: random-sam3 on CUDA, else SAM 2.1-tiny]"),
    ] = None,
    resolution: ResolutionOption = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
) -> None:
    """Time this toolkit beside its peers, taking turns in one run, and print the ratios."""
    if unknown := [name for name in suites or () if name not in SUITES]:
        raise HotcError(f"unknown suite {unknown[0]!r}; use any of {', '.join(SUITES)}")
    setup = Setup(Path(), quick, rounds, cpu_time, data, model, resolution, device, dtype, tuple(only or ()))
    rows: list[dict[str, object]] = []
    for name in dict.fromkeys(suites or ["sam"]):
        with TemporaryDirectory(prefix="hotc-modal-bench-") as scratch:
            results = import_module(SUITES[name]).benchmark(replace(setup, scratch=Path(scratch)))
            for case, group in groupby(results, lambda row: row.case):
                found = list(group)
                rows += [{"suite": name, **asdict(row)} for row in found]
                if not as_json:
                    print(_table(f"{name}: {case}", found), end="\n\n", flush=True)
    if not rows:
        raise HotcError(f"no case has {' or '.join(map(repr, setup.only))} in its name; --quick lists them all")
    machine = _machine(setup)
    if as_json:
        print(json.dumps({"format": "hotc-modal bench", "version": 1, "machine": machine, "rows": rows}, indent=1))
    else:
        print("; ".join(f"{name}: {value}" for name, value in machine.items()))


def _table(title: str, rows: Sequence[Row]) -> str:
    """Leave out empty columns, and give each note once."""
    from hotc_modal.terminal import Table

    notes = list(dict.fromkeys(row.note for row in rows if row.note))
    columns = {
        "": [row.contender for row in rows],
        "time": [f"{1000 * row.seconds:,.{1 if row.seconds > 0.01 else 3}f} ms/{row.unit}" for row in rows],
        "speed-up": [_cell(row.speedup, "{:.2f}x") for row in rows],
        "warm-up": [_cell(row.first_call_seconds, "{:.1f} s") for row in rows],
        "compiling": [_cell(row.compile_seconds, "{:.1f} s") for row in rows],
        "peak memory": [_cell(row.peak_bytes and row.peak_bytes / 2**20, "{:,.0f} MiB") for row in rows],
        "note": [f"[{notes.index(row.note) + 1}]" if row.note else "" for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(title, list(columns), [list(cells) for cells in zip(*columns.values(), strict=True)])
    return "\n".join([str(table), *(f"[{number}] {note}" for number, note in enumerate(notes, 1))])


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def _machine(setup: Setup) -> dict[str, object]:
    import torch

    from tracker.devices import resolve_device

    device = resolve_device(setup.device)
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else f"{device} ({platform.machine()})",
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "clock": "CPU" if setup.cpu_time else "wall",
        "quick": setup.quick,
        **{package: version(package) for package in ("hotc-modal", "torch", "transformers")},
    }
