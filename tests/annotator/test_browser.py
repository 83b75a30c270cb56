"""The page in Chromium, with real SAM 2.1 weights."""

import shutil
import threading
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import hotc_modal as hm
from annotator import benchmark
from annotator.assistant import Assistant
from annotator.desk import Desk
from annotator.project import Project, video_key
from tests.annotator.projects import read_project
from tracker.sam.loading import OPEN_MODEL, load_engine

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def sam():
    try:
        return load_engine(OPEN_MODEL, resolution=256)
    except hm.ModelError as error:
        pytest.skip(str(error))


class Reviewer:
    """Works the page with the keyboard and the mouse, and reads the project file to see what came of it."""

    def __init__(self, page, desk):
        self.page, self.desk, self.video = page, desk, desk.data[0]
        page.wait_for_selector("#canvas[data-frame]")

    def settle(self):
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator("#saved")).not_to_have_text("Saving…")

    def press(self, *keys, frame=None):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()
        if frame is not None:
            expect(self.page.locator("#canvas")).to_have_attribute("data-frame", str(frame))

    def on_screen(self, x, y):
        """Where a pixel's centre is while the frame is fitted."""
        canvas = self.page.locator("#canvas").bounding_box()
        scale = min(canvas["width"] / self.video.width, canvas["height"] / self.video.height)
        return (
            canvas["x"] + canvas["width"] / 2 + (x + 0.5 - self.video.width / 2) * scale,
            canvas["y"] + canvas["height"] / 2 + (y + 0.5 - self.video.height / 2) * scale,
        )

    def drag(self, start, end=None, button="left"):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down(button=button)
        self.page.mouse.move(*self.on_screen(*(end or start)))
        self.page.mouse.up(button=button)
        self.settle()

    def entries(self):
        with self.desk.project.read(video_key(self.video)) as ledger:
            return ledger.entries()

    def mask(self, frame):
        return hm.masks.decode(self.entries()[frame].drawing.rle)


@pytest.fixture
def review(browser):
    with ExitStack() as stack:
        problems = []

        def start(desk):
            address = stack.enter_context(benchmark.serving(desk))
            page = stack.enter_context(browser.new_page(viewport={"width": 1200, "height": 700}))
            page.set_default_timeout(60_000)
            page.on("pageerror", problems.append)
            page.on("request", lambda sent: address in sent.url or problems.append(sent.url))
            page.goto(address)
            return Reviewer(page, desk)

        yield start
    assert not problems


def test_a_video_is_annotated_from_the_first_click_to_the_export(review, sam, review_data, tmp_path, cli):
    gate = threading.Semaphore(3)

    def gated(*arguments):
        for step in sam.follow(*arguments):
            assert gate.acquire(timeout=120)
            yield step

    engine = SimpleNamespace(model=sam.model, encode=sam.encode, segment=sam.segment, follow=gated)
    me = review(Desk(review_data, Project(tmp_path / "new.hotc", create=True), Assistant(lambda: engine)))
    page, truth = me.page, me.video.mask
    expect(page.locator("#model")).to_have_text("sam2.1-hiera-tiny")

    rows, columns = np.nonzero(truth(0))
    x, y = int(np.median(columns)), int(np.median(rows))
    me.drag((x, y))
    assert me.mask(0)[y, x]
    assert hm.masks.iou(me.mask(0), truth(0)) > 0.3
    me.drag((x, y), button="right")
    assert not me.mask(0)[y, x]
    me.drag((columns.min(), rows.min()), (columns.max(), rows.max()))
    boxed = me.mask(0)
    assert hm.masks.iou(boxed, truth(0)) > 0.7

    me.press("b", *"[" * 6)
    me.drag((3, 90), (12, 90))
    assert np.argwhere(me.mask(0) != boxed).tolist() == [[90, column] for column in range(3, 13)]
    me.press("e")
    me.drag((12, 90))
    expect(page.locator("#badge")).to_contain_text(f"{boxed.sum() + 9:,} px")
    me.press("Control+z", "Control+z", "Control+z", "Control+Shift+z")
    assert np.array_equal(me.mask(0), boxed)

    me.press("f", frame=3)
    expect(page.locator("#activity")).to_have_text("Propagating 3 of 7")
    me.press("Escape")
    gate.release(99)
    expect(page.locator("#toast")).to_have_text("Propagated 3 frames of 7.")
    assert list(me.entries()) == [0, 1, 2, 3]
    assert hm.masks.iou(me.mask(3), truth(3)) > 0.7
    me.press("Control+z")
    assert list(me.entries()) == [0]
    me.press("Control+y", "Home", frame=0)
    me.press("ArrowRight", frame=1)
    me.press("Enter", frame=2)
    me.press("x")

    page.wait_for_url("**frame=2")
    page.reload()
    expect(page.locator("#badge")).to_contain_text("Editedfully hidden")
    with page.expect_download() as download:
        page.click("text=Export")
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "downloaded")
    assert cli("export", me.desk.project.path, tmp_path / "exported").status == 0
    for release in ("downloaded", "exported"):
        (video,) = hm.read_annotations(tmp_path / release)
        assert [frame.status for frame in video.frames] == ["edited", "accepted", "edited", *["unlabelled"] * 5]
        assert np.array_equal(video.mask(0), boxed)

    assert all(seconds > 0 for seconds in benchmark.click_times(page, me.desk, 2))
    assert me.entries()[1].status == "edited"


def test_failed_and_stale_saves_are_shown(review, review_data, project, tab, tmp_path):
    me = review(Desk(review_data, project, Assistant(None)))
    page = me.page
    me.drag((9, 9))
    expect(page.locator("#toast")).to_contain_text("--no-model")

    project.path.rename(tmp_path / "away")
    me.press("b")
    me.drag((9, 9))
    me.drag((9, 80))
    expect(page.locator("#saved")).to_have_text("Not saved")
    expect(page.locator("#failure")).to_contain_text(f"2 changes not saved: {project.path}")
    (tmp_path / "away").rename(project.path)
    page.click("text=Try again")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert me.mask(0)[[9, 80], 9].all()

    me.press("ArrowRight", frame=1)
    page.mouse.move(*me.on_screen(60, 9))
    page.mouse.down()
    tab.edit("hide", frame=1)
    page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("Not saved: frame 1 was changed by ada")
    expect(page.locator("#badge")).to_contain_text("fully hidden · by ada")
    assert not me.mask(1).any()


def test_only_watched_frames_are_accepted_and_the_zoom_lasts(review, review_data, project):
    me = review(Desk(review_data, project, Assistant(None)))
    me.press("j", "3", "Enter", frame=3)
    me.press("4", "Space", frame=7)
    me.press("Shift+Enter")
    assert next(read_project(project.path)).labelled.tolist() == [False] * 3 + [True] * 5
    expect(me.page.locator("#total")).to_have_text("5 of 16 frames reviewed")

    me.page.mouse.move(*me.on_screen(64, 48))
    me.page.mouse.wheel(0, -500 * np.log(2))
    me.press("b", *"[" * 6, "Home", frame=0)
    me.drag((23.5 + 1, 27.5 + 1))
    assert np.argwhere(me.mask(0) != me.video.mask(0)).tolist() == [[38, 44]]

    me.press("?")
    expect(me.page.locator("#help")).to_contain_text("Propagate backward")
    rows = list(benchmark.page_timings(me.page, 8, ["one band"]))
    assert [(row.case, row.seconds > 0) for row in rows] == [("step", True), ("playback", True)]


def test_titles_and_notes_stay_text(review, review_data, tmp_path):
    markup = "<b id=planted>${1+1}&amp; {{x}} #?/"
    data = hm.Dataset([replace(review_data[0], title=markup)])
    me = review(Desk(data, Project(tmp_path / "new.hotc", create=True), Assistant(None)))
    me.page.fill("#note", markup)
    me.press("Enter")
    for place in ("#title", "#videos", "#history"):
        expect(me.page.locator(place)).to_contain_text(markup)
    assert not me.page.locator("#planted").count()


def test_playback_stops_at_a_damaged_frame_and_names_it(review, review_tree, project, tmp_path):
    root = shutil.copytree(review_tree, tmp_path / "copy")
    for path in root.rglob("0004.jpg"):
        path.write_bytes(b"no picture")
    me = review(Desk(hm.open_dataset(root), project, Assistant(None)))
    me.press("Space")
    expect(me.page.locator("#toast")).to_contain_text("0004.jpg")
    expect(me.page.locator("#frame")).to_have_value("3")
    me.press("Enter")
    assert not any(entry.reviewed for entry in me.entries().values())


def test_nothing_is_accepted_or_exported_ahead_of_a_correction(review, review_data, project, engine):
    gate = threading.Event()
    engine.encode = lambda picture: None
    engine.segment = lambda features, **prompt: gate.wait(20) and SimpleNamespace(mask=np.zeros((96, 128), bool))
    me = review(Desk(review_data, project, Assistant(lambda: engine)))
    me.page.mouse.move(*me.on_screen(9, 9))
    me.page.mouse.down()
    me.page.mouse.move(*me.on_screen(40, 40))
    me.page.mouse.up()
    me.page.keyboard.press("Enter")
    me.page.keyboard.press("Control+e")
    early = me.page.locator("#toast").text_content()
    gate.set()
    expect(me.page.locator("#toast")).to_contain_text("found nothing")
    me.settle()
    assert not me.entries()[0].reviewed
    assert "not saved yet" in early
    expect(me.page.locator("#canvas")).to_have_attribute("data-frame", "0")


@pytest.fixture
def held(review, review_data, project, engine):
    """A reviewer who has accepted frame 0 and is on frame 1. The model waits for `gate`, and then finds `answer`."""
    me = None

    def segment(features, **prompt):
        assert me.gate.wait(20)
        return SimpleNamespace(mask=me.answer)

    engine.encode, engine.segment = lambda picture: None, segment
    me = review(Desk(review_data, project, Assistant(lambda: engine)))
    me.gate, me.answer = threading.Event(), me.video.mask(1)
    me.press("Enter", frame=1)
    return me


def reviewed_after(me, *keys):
    """Press keys while the model works on a click at the target, and give the frames that end up reviewed."""
    me.page.mouse.click(*me.on_screen(*np.argwhere(me.video.mask(1))[0, ::-1].tolist()))
    for key in keys:
        me.page.keyboard.press(key)
    me.gate.set()
    me.settle()
    return [frame for frame, entry in me.entries().items() if entry.reviewed]


def test_a_click_that_changes_nothing_holds_back_the_acceptance_behind_it(held):
    assert reviewed_after(held, "Enter") == [0]
    expect(held.page.locator("#toast")).to_contain_text("that click changed nothing")
    expect(held.page.locator("#canvas")).to_have_attribute("data-frame", "1")


@pytest.mark.parametrize(
    ("keys", "reviewed"),
    [("z", [0]), ("Xz", [0]), ("Xzz", [0]), ("Kz", [0]), ("Fz", [0]), ("zyz", [0]), ("zz", []), ("Xzy", [0, 1])],
)
def test_an_undo_behind_an_edit_that_comes_to_nothing_leaves_the_step_before(held, keys, reviewed):
    assert reviewed_after(held, *(f"Control+{key}" if key.islower() else key.lower() for key in keys)) == reviewed


def test_an_undo_behind_a_click_that_works_undoes_it(held):
    held.answer = np.ones_like(held.answer)
    assert reviewed_after(held, "Control+z") == [0]


def test_undoing_a_propagation_before_its_first_frame_keeps_the_correction(held):
    held.press("f")
    held.press("Control+z")
    assert held.entries()[0].reviewed


def test_a_long_list_holds_few_rows_and_reaches_every_video(review, review_data, tmp_path):
    data = hm.Dataset(replace(review_data[0], title=f"clip{number:03}") for number in range(600))
    me = review(Desk(data, Project(tmp_path / "new.hotc", create=True), Assistant(None)))
    expect(me.page.locator("#total")).to_have_text("0 of 4,800 frames reviewed")
    assert me.page.locator("#videos button").count() < 200
    me.press("/", *"clip400", "Enter")
    me.page.fill("#search", "")
    me.press("Escape", "PageDown")
    expect(me.page.locator("#videos [aria-current=true]")).to_be_in_viewport()
    me.page.hover("#videos [aria-current=true]")
    me.page.mouse.wheel(0, 10**6)
    me.page.click("#videos >> text=clip599")
    expect(me.page.locator("#title")).to_contain_text("clip599")
    me.page.fill("#search", "clip007")
    expect(me.page.locator("#videos >> text=clip007")).to_be_in_viewport()
