import pytest
import torch
from torch import nn

from hotc_modal.errors import HotcError
from tracker.training.weights import ModelFormat, assign_weights

FORMAT = ModelFormat("hotc-modal toy", 1)


@pytest.fixture
def saved(tmp_path):
    model = nn.Linear(2, 3)
    FORMAT.save(tmp_path, {"width": 3}, model)
    return model


@pytest.mark.parametrize("name", ["", "config.json", "model.safetensors"])
def test_a_model_loads_from_its_folder_or_either_file(tmp_path, saved, name):
    config, weights = FORMAT.load(tmp_path / name)
    assert config == {"width": 3} and torch.equal(weights["weight"], saved.weight)


def test_missing_foreign_newer_and_damaged_models_are_refused(tmp_path, saved):
    with pytest.raises(HotcError, match=r"no config\.json here"):
        FORMAT.load(tmp_path / "nothing")
    with pytest.raises(HotcError, match="not a hotc-modal other file"):
        ModelFormat("hotc-modal other", 1).load(tmp_path)
    (tmp_path / "model.safetensors").write_bytes((tmp_path / "model.safetensors").read_bytes()[:-4])
    with pytest.raises(HotcError, match="damaged weights"):
        FORMAT.load(tmp_path)
    ModelFormat(FORMAT.kind, 2).save(tmp_path, {}, saved)
    with pytest.raises(HotcError, match="version 2 is newer"):
        FORMAT.load(tmp_path)


@pytest.mark.parametrize(
    ("bias", "fault"),
    [
        ({}, "bias is missing"),
        ({"bias": torch.zeros(4)}, r"has shape \(4,\), not \(3,\)"),
        ({"bias": torch.full((3,), torch.nan)}, "not finite"),
        ({"bias": torch.zeros(3), "extra": torch.zeros(1)}, "extra is not part"),
    ],
)
def test_weights_that_do_not_fit_are_refused(bias, fault):
    with pytest.raises(HotcError, match=fault):
        assign_weights(nn.Linear(2, 3), {"weight": torch.zeros(3, 2), **bias}, "file")
