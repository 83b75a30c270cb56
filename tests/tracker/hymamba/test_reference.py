"""The base against outputs of the original SUTrack, under the generated weights that they were made with."""

import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytest
import torch

from tracker.hymamba.config import B224, T224
from tracker.hymamba.crops import Picture
from tracker.hymamba.follower import Follower
from tracker.hymamba.loss import target_maps
from tracker.hymamba.model import HyMamba
from tracker.hymamba.sutrack import assign_checkpoint

BOXES = [(0.26, 0.21, 0.47, 0.58), (0.15, 0.33, 0.70, 0.36)]


def generator(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def generated(name, shape):
    if name.endswith("token_embedding.weight"):
        shape = (1, shape[1])  # Only its first row is read.
    n = generator(name).standard_normal(shape)
    if name.endswith("running_var"):
        n = np.exp(0.2 * n)
    elif "gamma_" in name:
        n = 0.3 + 0.05 * n
    elif name.endswith(("_token", "pos_embed", "embedding", "token_embedding.weight")):
        n = 0.5 * n
    elif len(shape) > 1:
        n /= math.sqrt(math.prod(shape[1:]))
    else:
        n = name.endswith("weight") + 0.1 * n
    return torch.tensor(n, dtype=torch.float32)


class Checkpoint(Mapping):
    """Makes each weight when it is read, and notes that it was."""

    made = {}  # noqa: RUF012  (Both bases have the same CLIP, which takes seconds to make.)

    def __init__(self, shapes):
        self.shapes, self.read = shapes, set()

    def __getitem__(self, name):
        self.read.add(name)
        if ".clip." not in name:
            return generated(name, self.shapes[name])
        if name not in self.made:
            self.made[name] = generated(name, self.shapes[name])
        return self.made[name]

    def __iter__(self):
        return iter(self.shapes)

    def __len__(self):
        return len(self.shapes)


@pytest.fixture(scope="module")
def golden(real_data):
    yield np.load(real_data / "sutrack" / "golden.npz")
    Checkpoint.made.clear()


def base(real_data, config, keys):
    net = Checkpoint(json.loads((real_data / "sutrack" / keys).read_text()))
    model = HyMamba(replace(config, ssi_layers=0, sensors=("vis",))).eval()
    assign_checkpoint(net, model.encoder, model.head, keys)
    assert net.read == set(net)
    return model


@pytest.fixture(scope="module")
def b224(real_data):
    return base(real_data, B224, "keys.json")


@pytest.mark.parametrize("prefix", ["", "t224_"])
@torch.no_grad()
def test_every_key_loads_and_the_outputs_match_to_1e_4(real_data, golden, b224, prefix):
    model = base(real_data, T224, "keys_t224.json") if prefix else b224
    encoder, found = model.encoder, {}

    def crop(name, side):
        return torch.tensor(generator(name).standard_normal((1, 6, side, side))).float().permute(0, 2, 3, 1)

    templates = [
        encoder.template_tokens(crop(f"template{n}", 112), torch.tensor([BOXES[n]]))
        for n in range(model.config.templates)
    ]
    hooks = [
        encoder.main_blocks[0].register_forward_hook(lambda _, given, out: found.update(stem=given[0], block0=out)),
        encoder.main_blocks[-1].register_forward_hook(lambda _, given, out: found.update(final=encoder.fc_norm(out))),
    ]
    maps, _ = model(crop("search", 224), None, torch.stack(templates, 1), ())
    for hook in hooks:
        hook.remove()
    found = {f"tokens_{name}": tokens[..., :16] for name, tokens in found.items()}
    found |= maps._asdict() | {"box": maps.best()[0], "text_token": encoder.text_token}
    wanted = {name: golden[prefix + name] for name in found if prefix + name in golden}
    assert {"score", "size", "offset", "box"} <= set(wanted)
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name].reshape(values.shape), values, atol=1e-4, rtol=0, err_msg=name)


def test_tracking_follows_the_original_to_a_hundredth_of_a_pixel(golden, b224, monkeypatch):
    def six_channels(crops, embed):
        """The original's second modality is three more colour channels, where ours is ASD's output."""
        halves = [(crops[name] - stage.mean) / stage.deviation for name in ("false_color", "cube")]
        return torch.cat(halves, -1), torch.empty(1, 0, 0)

    def picture(index):
        frame = generator(f"frame{index}").integers(0, 256, (240, 320, 6), dtype=np.uint8)
        return Picture.in_memory(frame[..., :3], frame[..., 3:])

    stage = b224.inputs["vis"]
    monkeypatch.setattr(stage, "forward", six_channels)
    monkeypatch.setattr(b224, "config", replace(b224.config, template_interval=2, template_threshold=0))
    follower = Follower(b224)
    target = follower.start("vis", picture(0), np.array([250.0, 170, 50, 37]))
    for index, wanted in enumerate(golden["track"], 1):
        follower.advance([follower.look(target, picture(index))])
        follower.refresh(target, picture(index))
        assert target.box == pytest.approx(wanted[:4], abs=1e-2)
        assert target.confidence == pytest.approx(wanted[4], abs=1e-4)


def test_training_targets_match_the_original(golden):
    maps = target_maps(torch.tensor(golden["target_boxes"]).float(), 14)
    np.testing.assert_allclose(maps.reshape(golden["target_maps"].shape), golden["target_maps"], atol=1e-6)
