import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from hotc_modal.cli import main

# On a GPU host every tiny model would be compiled.
os.environ.setdefault("HOTC_MODAL_EAGER", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real clips, traces and published results, which is not part of the repository."""
    folder = os.environ.get("HOTC_MODAL_TEST_DATA")
    if not folder:
        pytest.skip("set HOTC_MODAL_TEST_DATA to the folder of real test data")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The single line of a failed command."""
        assert self.status != 0
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def cli(capfd):
    """Run `hotc-modal` in this process."""

    def run(*arguments):
        capfd.readouterr()
        return Outcome(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny_sam(tmp_path_factory):
    """The folder of a tiny SAM 2.1 with random weights, for 64-pixel input."""
    from tracker.sam.random_models import save_tiny_sam2

    return save_tiny_sam2(tmp_path_factory.mktemp("tiny-sam2"))


@pytest.fixture(scope="session")
def tiny_sam3(tmp_path_factory):
    """The folder of a tiny whole SAM 3 with random weights, for 112-pixel input."""
    from tracker.sam.random_models import save_tiny_sam3

    return save_tiny_sam3(tmp_path_factory.mktemp("tiny-sam3"))
