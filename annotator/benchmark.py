"""`hotc-modal bench review`: how fast the page answers in Chromium, and how well doubt finds wrong masks."""

import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from annotator.assistant import Assistant
from annotator.desk import Desk
from annotator.doubt_quality import doubt_row
from annotator.exchange import add_to_project
from annotator.listening import listen
from annotator.project import Project
from annotator.views import picture
from hotc_modal.errors import HotcError
from hotc_modal.timing import Row, Setup, race
from loaders.dataset import Dataset
from loaders.formats.imagery import annotations_of
from loaders.opening import open_dataset
from loaders.simulator.tree import simulate
from loaders.video import Video

FRAMES = 150
CLICKS = 20
STEP_PAUSE_MS = 70  # About ten steps a second, as with a finger tapping fast.
VIEW_KEYS = {"false colour": "1", "one band": "2", "three bands": "3", "similarity": "4"}


def benchmark(setup: Setup) -> Iterator[Row]:
    """Run every case. `--quick` leaves out the browser, and the doubt case needs `--data` with true masks."""
    if any(map(setup.wants, ("picture", "step", "playback", "click"))):
        frames, size = (3, (96, 64)) if setup.quick else (FRAMES, None)
        data = open_dataset(simulate(setup.scratch / "videos", videos=1, frames=frames, size=size))
        yield from _pictures(setup, data[0])
        if not setup.quick and any(map(setup.wants, ("step", "playback", "click"))):
            yield from _in_browser(setup, data)
    if setup.data and setup.wants("doubt"):
        yield doubt_row(setup, open_dataset(setup.data))


def page_timings(page: Any, frames: int, views: Iterable[str] = VIEW_KEYS) -> Iterator[Row]:
    """Time stepping and playback in a Playwright page that shows a video of `frames` frames."""
    for view in views:
        for case, unit, call in [
            ("step", "step", f"steps({frames - 1}, {STEP_PAUSE_MS})"),
            ("playback", "frame", f"play({frames - 1})"),
        ]:
            page.goto(page.url.partition("#")[0])  # So that no picture is left from the case before.
            _add_stopwatch(page)
            page.evaluate(f"stopwatch.rewind('{VIEW_KEYS[view]}')")
            times = page.evaluate(f"stopwatch.{call}")
            note = f"{1 / times:.1f} fps, asked for 30" if case == "playback" else _tail(times)
            yield Row(case, view, float(np.median(times)), unit, note=f"{note}; simulated")


def click_times(page: Any, desk: Desk, count: int) -> list[float]:
    """Click on the target in each of the first `count` frames, once it is encoded. Give the seconds until saved."""
    video, times = desk.data[0], []
    _add_stopwatch(page)
    page.evaluate("stopwatch.rewind('1')")
    page.wait_for_selector("#model:not([data-state=loading])", timeout=0)
    page.keyboard.press("z")  # This keeps the target in the middle of the canvas.
    for frame in range(count):
        desk.assistant.prepare(video, frame).result()
        page.wait_for_timeout(400)
        page.evaluate("stopwatch.expectClick()")
        page.click("#canvas")
        times.append(page.evaluate("stopwatch.click"))
        page.keyboard.press("ArrowRight")
    return times


@contextmanager
def serving(desk: Desk) -> Iterator[str]:
    """Serve the review page on a free loopback port, and yield its address."""
    from annotator.server import build_app, web_server

    server = web_server(build_app(desk, "benchmark"))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            desk.close()
            server.should_exit = True
            thread.join()


def _pictures(setup: Setup, video: Video) -> list[Row]:
    frames, spectrum = range(min(len(video), 20)), video.cube(0)[0, 0].tolist()
    options: list[dict[str, Any]] = [{}, {"bands": [3]}, {"bands": [9, 5, 1]}, {"like": spectrum}]
    calls = {
        view: partial(lambda chosen: [picture(video, frame, **chosen) for frame in frames], chosen)
        for view, chosen in zip(VIEW_KEYS, options, strict=True)
    }
    return race(setup, "picture", calls, len(frames), "frame", "files to JPEG on the server; simulated")


def _in_browser(setup: Setup, data: Dataset) -> Iterator[Row]:
    if not find_spec("playwright"):
        raise HotcError("timing the page needs Playwright and Chromium; run `pip install playwright`, or add --quick")
    from playwright.sync_api import sync_playwright

    from tracker.sam.loading import OPEN_MODEL, load_engine

    project, engine = setup.scratch / "project.hotc", None
    add_to_project(project, map(annotations_of, data), data)
    if setup.wants("click"):
        options: dict[str, Any] = {"resolution": setup.resolution, "device": setup.device, "dtype": setup.dtype}
        engine = load_engine(setup.model or OPEN_MODEL, **options)
    desk = Desk(data, Project(project), Assistant((lambda: engine) if engine else None))
    with serving(desk) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.goto(address)
        if setup.wants("step") or setup.wants("playback"):
            yield from (row for row in page_timings(page, len(data[0])) if setup.wants(row.case))
        if engine:
            times = click_times(page, desk, CLICKS)
            note = f"{_tail(times)}; {engine.model.resolution} px; saved and painted; simulated"
            yield Row("click", str(desk.assistant.name), float(np.median(times)), "click", note=note)


def _add_stopwatch(page: Any) -> None:
    page.wait_for_selector("#canvas[data-frame]")
    page.evaluate(Path(__file__).with_name("stopwatch.js").read_text())


def _tail(times: list[float]) -> str:
    return f"95th percentile {1000 * np.percentile(times, 95):.0f} ms"
