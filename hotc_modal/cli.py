"""The `hotc-modal` command.

A subcommand is a module in a package's `commands` folder that defines `command`, a function or a `typer.Typer`.
Such a module imports NumPy, torch and the like inside its function, because `--help` loads every one of them.
"""

import io
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from hotc_modal.errors import HotcError, describe
from hotc_modal.lazy import INSTALL_ROOT, LAYERS, ShadowedError, import_own


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("hotc-modal"))
        raise typer.Exit


def _root(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hyperspectral object tracking: load HOTC videos, review masks, track and score."""


def _build_app(wanted: str) -> typer.Typer:
    modules = {
        module.name.rstrip("_"): f"{package}.commands.{module.name}"
        for package in LAYERS[1:]
        for module in pkgutil.iter_modules([str(INSTALL_ROOT / package / "commands")])
    }
    app = typer.Typer(callback=_root, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    for name in [wanted] if wanted in modules else sorted(modules):
        command = import_own(modules[name]).command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # A title must not end a command whose output is not UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", "Image size .* decompression bomb")  # Our own, lower limit is reported.
    try:
        return _build_app(arguments[0])(arguments, prog_name="hotc-modal", standalone_mode=False) or 0
    except typer.TyperException as error:
        print(f"error: {error.format_message()} See --help.", file=sys.stderr)
        return 2
    except (HotcError, OSError, ShadowedError) as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:  # Typer covers only the command itself, not the imports before it.
        return 130
