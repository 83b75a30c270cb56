"""`hotc-modal train`. Each model keeps its own subcommand in its package."""

import typer

command = typer.Typer(help="Train a model from a dataset.", rich_markup_mode=None)
