"""The review app: a Gradio page, mounted on the routes that feed it."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from annotator.desk import Desk
from annotator.routes import build_api

STATIC = Path(__file__).with_name("static")


def build_app(desk: Desk, reviewer: str, logins: Mapping[str, str] | None = None) -> FastAPI:
    """Give the whole application. The guard of `build_api` covers what is mounted here too."""
    # Gradio reads this as it is imported. Its default is one folder for all the machine's users: another user's can
    # stop it from starting, and a link can make it build the page from a file there.
    os.environ["GRADIO_TEMP_DIR"] = _private_folder().name
    import gradio as gr

    app = build_api(desk, reviewer, logins)
    app.mount("/review", StaticFiles(directory=STATIC))
    with gr.Blocks(title="hotc-modal review", analytics_enabled=False, fill_width=True) as page:
        # The template holds nothing of the user's and never changes, so it is never rendered over the canvases.
        gr.HTML(
            html_template=(STATIC / "page.html").read_text(encoding="utf-8"),
            js_on_load="import('/review/main.js')",
            apply_default_css=False,
        )
    return gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=gr.themes.Base(font=["system-ui"], font_mono=["monospace"]),
        css_paths=STATIC / "page.css",
        favicon_path=str(STATIC / "icon.svg"),
        footer_links=[],
        root_path="",  # The page asks for its routes from the top, whatever GRADIO_ROOT_PATH says.
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
    )


@cache
def _private_folder() -> TemporaryDirectory[str]:
    """Give a folder that lasts until the process ends."""
    return TemporaryDirectory(prefix="hotc-modal-review-")


def web_server(app: FastAPI) -> uvicorn.Server:
    """Give a quiet server for `app`. Run it on the socket from `listen`."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))
