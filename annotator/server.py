"""The review app: a Gradio page, mounted on the routes that feed it."""

from collections.abc import Mapping
from pathlib import Path

import gradio as gr
import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from annotator.desk import Desk
from annotator.routes import build_api

STATIC = Path(__file__).with_name("static")


def build_app(desk: Desk, reviewer: str, logins: Mapping[str, str] | None = None) -> FastAPI:
    """Give the whole application. The guard of `build_api` covers what is mounted here too."""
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
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
    )


def web_server(app: FastAPI) -> uvicorn.Server:
    """Give a quiet server for `app`. Run it on the socket from `listen`."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))
