import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import default_convert

from hotc_modal.errors import HotcError, ModelError
from tests.tracker.hymamba.tiny import TINY, random_model
from tracker.hymamba.config import B224
from tracker.hymamba.levels import measure_levels, normalise_cube
from tracker.hymamba.loss import clip_loss
from tracker.hymamba.model import HyMamba
from tracker.hymamba.runner import FrameStep
from tracker.hymamba.samples import Sampler, Source
from tracker.hymamba.ssi import ScanPath

ABLATIONS = [
    {},
    {"ssi_layers": 0},
    {"ssi_layers": 1},
    {"asd": False},
    {"cubes": False},
    {"joint_augment": False},
    {"spectral_augment": False},
    {"ssi_source": "false_color"},
    {"ssi_source": "band_triples"},
    {"scans": "forward"},
    {"scans": "forward,backward"},
    {"gates": "joint"},
    {"gates": "spectral"},
    {"state_size": 3},
    {"whiten": False},
    {"dense_boxes": False},
    {"templates": 1, "search_frames": 3},
]


def batch_for(config, videos):
    """One sample of each sensor."""
    drawn = (Sampler([Source.of(video, config)], config)(np.random.default_rng(0), 1) for video in videos[::2])
    return default_convert({sensor: group for batch in drawn for sensor, group in batch.items()})


def frame_inputs(model):
    generator = torch.Generator().manual_seed(0)
    shapes = (2, 32, 32, 6), (2, 16, TINY.width), (2, 2, 4, TINY.width)
    return [*(torch.randn(shape, generator=generator) for shape in shapes), model.first_state(2)]


@pytest.mark.parametrize("settings", ABLATIONS, ids=str)
def test_each_ablation_uses_every_weight_that_it_has(videos, settings):
    model = random_model(**settings)
    loss = clip_loss(model, batch_for(model.config, videos))["loss"]
    loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []
    usual = random_model()
    assert not settings or loss != clip_loss(usual, batch_for(usual.config, videos))["loss"]


@pytest.mark.parametrize("joint_augment", [True, False])
def test_untrained_ssi_leaves_the_base_unchanged(joint_augment):
    model = HyMamba(replace(TINY, joint_augment=joint_augment)).eval()
    inputs = frame_inputs(model)
    with_ssi, _ = model(*inputs)
    del model.layers[:]
    assert all(map(torch.equal, with_ssi, model(*inputs)[0]))


def test_the_state_of_one_frame_steers_the_next_and_takes_its_gradient():
    model = random_model()
    *inputs, first = frame_inputs(model)
    before, state = model(*inputs, first)
    after, _ = model(*inputs, state)
    assert not torch.equal(before.score, after.score)
    assert all(gradient.any() for gradient in torch.autograd.grad(after.score.sum(), state))


@pytest.mark.parametrize(
    ("direction", "unreached"),
    [("forward", np.s_[0, :8]), ("backward", np.s_[0, 9:]), ("spectral", np.s_[0, :, :20])],
)
def test_each_scan_runs_in_its_own_direction(direction, unreached):
    tokens = torch.randn(1, 16, 32, requires_grad=True)
    output, _ = ScanPath(TINY, direction)(tokens, torch.zeros(1, 2, 16 if direction == "spectral" else 32))
    (reach,) = torch.autograd.grad(output[unreached].sum(), tokens)
    assert reach[unreached].all() and reach[0, 8, 20] == 0


@torch.no_grad()
def test_a_frame_compiles_as_one_graph():
    step = FrameStep(random_model(ssi_layers=1, depth=1))
    *inputs, state = frame_inputs(step.model)
    compiled = torch.compile(step, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(*inputs, *state), step(*inputs, *state))


def test_the_papers_model_has_four_layers_and_no_last_spectral_augment():
    with torch.device("meta"):
        model = HyMamba(B224)
    assert [layer.spectral_augment is not None for layer in model.layers] == [True, True, True, False]
    assert [part.shape[1:] for part in model.first_state(1)] == [(16, 1024), (16, 1024), (16, 196)]
    assert {name: stage.asd.in_channels for name, stage in model.inputs.items()} == {"vis": 16, "nir": 25, "rednir": 15}


@pytest.mark.parametrize("whiten", [False, True])
def test_forty_times_the_exposure_gives_the_same_input(whiten):
    def normalised(cube):
        levels = default_convert(measure_levels(cube[:4, :4], whiten))
        return normalise_cube(torch.tensor(cube[None]), levels["spectrum"][None], levels["mixing"][None], whiten)

    cube = np.random.default_rng(0).integers(0, 25, (8, 8, 16), dtype=np.uint16)
    torch.testing.assert_close(normalised(40 * cube), normalised(cube), atol=1e-4, rtol=0)
    assert normalised(0 * cube).isfinite().all() and normalised(cube[:1, :1]).isfinite().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": 2}, "unknown HyMamba setting 'layers'"),
        ({"ssi_layers": 5}, "must divide the base's 24 blocks"),
        ({"ssi_layers": "2.5"}, "give a value such as 4"),
        ({"asd": "maybe"}, "give a value such as true"),
        ({"scans": "sideways"}, "choose from forward, backward, spectral"),
        ({"state_threshold": "70"}, "from 0 to 1"),
        ({"state_size": 0}, "give more than 0"),
        ({"search_frames": 1}, "never trained"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(HotcError, match=message):
        B224.changed(settings)


def test_a_version_1_model_gives_the_scores_that_it_gave_when_saved():
    folder = Path(__file__).parent / "version1"
    model = HyMamba.load(folder)
    assert version1_scores(model) == pytest.approx(json.loads((folder / "scores.json").read_text()), abs=1e-5)


@torch.no_grad()
def version1_scores(model):
    cube = np.random.default_rng(0).integers(0, 255, (16, 16, 16), dtype=np.uint8)
    crop = {"false_color": cube[..., :3], "cube": cube, "box": np.float32([0.2, 0.3, 0.5, 0.4])}
    crops = {name: torch.tensor(value[None]) for name, value in (crop | measure_levels(cube, True)).items()}
    half = crops | {name: crops[name][:, :8, :8] for name in ("false_color", "cube")}
    templates = model.embed_templates("vis", half)[:, None].repeat(1, 2, 1, 1)
    return model(*model.embed_search("vis", crops), templates, model.first_state(1))[0].score.flatten().tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"whiten": true,', "", "lacks whiten"),
        ('"version": 1', '"version": 2', "version 2 is newer"),
        ('"state_size": 2', '"state_size": 3', "has shape"),
    ],
)
def test_a_newer_or_altered_model_is_refused(saved_model, tmp_path, old, new, message):
    config = shutil.copytree(saved_model, tmp_path / "model") / "config.json"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(HotcError, match=message):
        HyMamba.load(config)


def test_a_hub_name_is_not_taken_for_a_trained_model():
    with pytest.raises(ModelError, match="hotc-modal train"):
        HyMamba.load("facebook/sam3")
