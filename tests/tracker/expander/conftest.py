import numpy as np
import pytest
import torch

import hotc_modal as hm
from tests.tracker.expander.oracle import load_oracle
from tracker.expander.head import FORMAT, Config, Head
from tracker.expander.loading import sam_identity
from tracker.sam.results import Prediction
from tracker.training.loop import seeded

SMALL = {"blocks": 1, "width": 8, "stride": 4, "readout": 8, "hidden": 8}


@pytest.fixture(scope="session")
def engine(tiny_sam, tree):
    return load_oracle(tree, tiny_sam, device="cpu")


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    return hm.simulate(tmp_path_factory.mktemp("sim"), videos=4, frames=10, size=(64, 48), scenes="occlusion,passing")


@pytest.fixture(scope="session")
def eager_head(tmp_path_factory, engine):
    """The folder of a head on SAM's features whose random weights expand many sides."""
    with seeded(0):
        head = Head(Config(**SMALL))
        for weight in (head.decide.weight, head.body.sides.weight):
            torch.nn.init.normal_(weight)
    head.threshold.fill_(0.01)
    folder = tmp_path_factory.mktemp("eager")
    FORMAT.save(folder, {"head": SMALL, "sam": sam_identity(engine)}, head)
    return folder


@pytest.fixture(scope="session")
def predicted():
    """Turn a mask into a prediction with one candidate, whose features follow from the mask."""

    def predict(mask):
        generator = torch.Generator().manual_seed(int(mask.sum()))
        logits, pointers, activation = (
            torch.randn(s, generator=generator) for s in ((1, 16, 16), (1, 256), (32, 16, 16))
        )
        return Prediction(mask[None], np.ones(1), np.array([mask.any()]), 0, 5.0, logits, pointers, activation)

    return predict
