"""`hotc-modal train`. Each model keeps its own subcommand in its package."""

import typer

from tracker.expander import commands as expander
from tracker.hymamba.command import command as hymamba

command = typer.Typer(help="Train a model from a dataset.", rich_markup_mode=None)
command.command("expander")(expander.train)
command.command("builtin-expander")(expander.train_builtin)
command.command("hymamba")(hymamba)
