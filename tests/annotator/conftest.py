import threading
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

import hotc_modal as hm
from annotator.assistant import Assistant
from annotator.desk import Desk
from annotator.exchange import add_to_project
from annotator.project import Project, video_key
from annotator.routes import build_api
from loaders.formats.imagery import annotations_of


@pytest.fixture(scope="session")
def review_tree(tmp_path_factory):
    """Two simulated videos of 8 frames, each with one target in plain view."""
    return hm.simulate(tmp_path_factory.mktemp("review") / "sim", videos=2, frames=8, size=(128, 96), scenes="clear")


@pytest.fixture(scope="session")
def review_data(review_tree):
    return hm.open_dataset(review_tree)


@pytest.fixture
def project(review_data, tmp_path):
    """A project in which the true masks wait as proposals."""
    add_to_project(tmp_path / "work.hotc", map(annotations_of, review_data), review_data)
    return Project(tmp_path / "work.hotc")


class ScriptedEngine:
    """Follows by repeating the last known mask, one frame for each release of `turns`."""

    model = SimpleNamespace(name="scripted")

    def __init__(self):
        self.turns = threading.Semaphore(0)
        self.memories = []
        self.fails_at = None

    def follow(self, read, frames, known):
        self.memories.append(list(known))
        for frame in frames:
            assert self.turns.acquire(timeout=20)
            if frame == self.fails_at:
                raise RuntimeError("out of memory")
            yield frame, SimpleNamespace(mask=list(known.values())[-1], score=0.5)


class Tab:
    """A page's side of the routes."""

    def __init__(self, desk, reviewer, name):
        self.client = TestClient(build_api(desk, reviewer), base_url="http://localhost")
        self.desk, self.name, self.key = desk, name, video_key(desk.data[0])
        self.seen = self.changes()["revision"]

    def get(self, route, **query):
        return self.client.get(f"/api/{route}", params={"video": self.key, **query})

    def post(self, route, body=None, **query):
        return self.client.post(f"/api/{route}", params={"video": self.key, "since": -1, **query}, json=body)

    def changes(self):
        return self.get("changes", since=-1).json()

    def edit(self, kind, **fields):
        answer = self.post("edit", {"kind": kind, "tab": self.name, "seen": self.seen, **fields})
        if answer.is_success:
            self.seen = answer.json()["changes"]["revision"]
        return answer

    def paint(self, frame, pixels=5, kind="brush"):
        """Paint the top of the first column."""
        video = self.desk.data[0]
        return self.edit(kind, frame=frame, runs=[0, pixels, video.width * video.height - pixels])

    def rewind(self, kind="undo"):
        return self.edit(kind, step=self.changes()[kind]["id"])

    @property
    def statuses(self):
        return self.changes()["statuses"]

    @property
    def masks(self):
        return {int(frame): entry["counts"] for frame, entry in self.changes()["entries"].items()}


@pytest.fixture
def engine():
    return ScriptedEngine()


@pytest.fixture
def desk(review_data, project, engine):
    desk = Desk(review_data, project, Assistant(lambda: engine))
    while desk.assistant.state()["state"] == "loading":
        pass
    yield desk
    desk.close()
    engine.turns.release(100)


@pytest.fixture
def open_tab(desk):
    names = iter("abcdef")
    return lambda reviewer="ada", desk=desk: Tab(desk, reviewer, next(names))


@pytest.fixture
def tab(open_tab):
    return open_tab()
