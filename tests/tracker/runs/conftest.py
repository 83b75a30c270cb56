import shutil
from types import SimpleNamespace

import pytest

import hotc_modal as hm
from tests.tracker.runs.fake_tracker import Drifter
from tracker.runs.settings import RunOptions


@pytest.fixture(scope="session")
def _simulated(tmp_path_factory):
    return hm.simulate(tmp_path_factory.mktemp("runs") / "sim", 3, 6, size=(48, 32), split="validation")


@pytest.fixture
def tree(_simulated, tmp_path):
    """A simulated validation split of three videos with six frames each, free to be damaged."""
    return shutil.copytree(_simulated, tmp_path / "my données")


@pytest.fixture
def names(tree):
    return hm.open_dataset(tree).names


@pytest.fixture
def pictures(tree, names):
    """Each video's folder of false-colour frames and box files."""
    return [next(tree.glob(f"validation/*FalseColor/{name.partition('-')[2]}")) for name in names]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def fake(monkeypatch):
    """Put `Drifter` in place of every tracker, and note when it is loaded and what it tracks."""
    state = SimpleNamespace(loads=0, tracked=[], threshold=0.5, before=lambda video: None)

    def before(video):
        state.before(video)
        state.tracked.append(video.name)

    def load(options):
        state.loads += 1
        return Drifter(options, before, state.threshold)

    monkeypatch.setattr(RunOptions, "load", load)
    return state


@pytest.fixture
def track(cli, fake, tree, out):
    return lambda *options, source=tree: cli("track", source, "--out", out, *options)
