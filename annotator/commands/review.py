"""`hotc-modal review`."""

import getpass
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hotc_modal.errors import HotcError
from loaders.options import MosaicOffsetOption, SensorOption, SplitOption, VideosOption
from tracker.options import DeviceOption, DtypeOption, FastOption, ModelOption, ResolutionOption

if TYPE_CHECKING:
    from tracker.sam.engine import Engine


def command(
    root: Annotated[Path, typer.Argument(help="The videos: a tree, a packed cache, a folder of frames or a file.")],
    project: Annotated[Path, typer.Option(metavar="FILE", help="Where masks are kept. It is made if it is missing.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 7860,
    host: Annotated[str, typer.Option(help="Any address but loopback needs --logins.")] = "127.0.0.1",
    logins: Annotated[Path | None, typer.Option(metavar="FILE", help="Lines of name:password.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="The name on your edits; your user name by default.")] = None,
    model: ModelOption = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Only view, accept and paint.")] = False,
    resolution: ResolutionOption = None,
    device: DeviceOption = "auto",
    dtype: DtypeOption = "auto",
    fast: FastOption = False,
    split: SplitOption = None,
    videos: VideosOption = None,
    sensor: SensorOption = None,
    mosaic_offset: MosaicOffsetOption = None,
) -> None:
    """Check and correct masks in the browser."""
    from annotator.assistant import Assistant
    from annotator.desk import Desk
    from annotator.guard import is_loopback, read_logins
    from annotator.imagery import open_chosen
    from annotator.listening import listen
    from annotator.project import Project

    def load() -> "Engine":
        from tracker.sam.loading import load_engine

        return load_engine(model, resolution=resolution, device=device, dtype=dtype, fast=fast)

    if not (logins or is_loopback(host)):
        raise HotcError(f"--host {host} lets other machines in; add --logins FILE, or leave it out and use ssh -L")
    if logins and reviewer:
        raise HotcError("with --logins, edits carry the name that was logged in with; leave out --reviewer")
    passwords = read_logins(logins) if logins else None
    name = "" if logins else (reviewer or "").strip() or _user_name()
    data = open_chosen(root, project, split, videos, sensor, mosaic_offset)
    with listen(host, port) as listener:
        store = Project(project, create=True)
        from annotator.server import build_app, web_server

        with closing(Desk(data, store, Assistant(None if no_model else load))) as desk:
            app = build_app(desk, name, passwords)
            address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            print(f"Review at {address} (Ctrl-C stops it; every edit is saved as it is made)", flush=True)
            with suppress(KeyboardInterrupt):
                web_server(app).run([listener])


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container can run under a number that no account has.
        raise HotcError("this account has no user name to put on edits; add --reviewer NAME") from None
