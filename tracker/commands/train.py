"""`hotc-modal train`. Each model keeps its own subcommand in its package."""

import typer

from tracker.hymamba.command import command as hymamba

command = typer.Typer(help="Train a model from a dataset.", rich_markup_mode=None)
command.command("hymamba")(hymamba)
