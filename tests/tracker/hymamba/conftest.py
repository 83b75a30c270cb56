import pytest
import torch

import hotc_modal as hm
from tests.tracker.hymamba.tiny import TINY, random_model
from tracker.hymamba.model import FORMAT


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    return hm.simulate(tmp_path_factory.mktemp("hymamba") / "sim", videos=6, frames=6, size=(96, 64))


@pytest.fixture(scope="session")
def videos(tree):
    return hm.open_dataset(tree)


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    FORMAT.save(folder, vars(TINY), random_model())
    return folder


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    return torch.device("cuda")
