import numpy as np
import pytest
import torch
from torch import nn

import hotc_modal as hm
from tracker.sam import bands
from tracker.sam.approximations import Int8Linear, nearness, sample_cells
from tracker.sam.loading import load_engine


@pytest.mark.parametrize("tokens", [3, 40])
def test_int8_keeps_small_tokens_as_exact_as_large_ones(tokens):
    torch.manual_seed(0)
    layer = nn.Linear(256, 264, bias=True).requires_grad_(False)
    inputs = torch.randn(2, tokens, 256) * torch.logspace(-2, 3, tokens)[:, None]
    errors = (Int8Linear(layer)(inputs) - layer(inputs)).norm(dim=-1) / (layer(inputs) - layer.bias).norm(dim=-1)
    assert errors.min() > 1e-4 and errors.max() < 0.02
    assert torch.equal(Int8Linear(layer)(torch.zeros(1, 256))[0], layer.bias)


@pytest.mark.parametrize(("model", "resolution"), [("tiny_sam", 288), ("tiny_sam3", 140)])
def test_working_in_bands_changes_nothing(model, resolution, request, monkeypatch):
    engine = load_engine(request.getfixturevalue(model), resolution=resolution, device="cpu")
    picture = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    whole = engine.encode(picture).pyramid
    monkeypatch.setattr(bands, "_NUMBERS_A_BAND", 1)
    torch.testing.assert_close(engine.encode(picture).pyramid, whole, atol=1e-4, rtol=1e-4)


def test_the_sample_keeps_the_target_and_four_frames_cover_the_background():
    masks = torch.zeros(3, 1, 512, 512)
    masks[0, 0, 100:104, 200:204] = masks[1, 0, :400] = 1  # Smaller than a cell, too large to keep, and absent.
    cells, bias = sample_cells(nearness(masks, 32)[:, None].repeat(1, 4, 1), 32)
    assert cells.shape == (3, 4, 328) and all(len(video.unique()) == 1024 for video in cells)
    around = {32 * row + column for row in range(4, 9) for column in range(10, 15)}
    assert all(around <= set(kept[weights == 0].tolist()) for kept, weights in zip(cells[0], bias[0], strict=True))
    assert bias[:2].exp().sum(2).flatten().tolist() == pytest.approx([1024] * 8, rel=0.05)


def test_fast_is_a_setting_that_results_depend_on(tiny_sam):
    assert hm.load_tracker("sam", tiny_sam, fast=True).settings()["fast"] is True
