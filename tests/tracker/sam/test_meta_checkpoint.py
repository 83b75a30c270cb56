"""`--model sam3.pt` against the predictor of Meta's `sam3` package, under the same random weights.

`meta_small.npz` holds the names and shapes of the weights of a small tracker built by that package (0.1.4), and the
logits that its predictor gave. Delete it, and `test_metas_predictor_gives_the_stored_logits` writes it again.
"""

import json
import zlib
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import hotc_modal as hm
from tracker.benchmark import peers
from tracker.sam import loading
from tracker.sam.branch import Branch
from tracker.sam.meta_checkpoint import meta_config
from tracker.sam.operations import Adopt, Given, to_pixels

STORED = Path(__file__).with_name("meta_small.npz")
SMALL = 112
FRAMES = 18  # More than the pointers reach back.
pytestmark = pytest.mark.filterwarnings("ignore:::sam3", "ignore:.*torch.jit.script")


def random_state(shapes):
    state = {}
    for key, shape in shapes.items():
        noise = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
        is_matrix = key.endswith("weight") and len(shape) > 1
        is_gain = key.endswith("weight") and not is_matrix
        state[key] = torch.tensor(noise * (noise[0].size ** -0.5 if is_matrix else 0.1) + is_gain).float()
    state["sam_mask_decoder.pred_obj_score_head.layers.2.bias"].fill_(10)
    state["backbone.vision_backbone.trunk.pos_embed"] *= 0.03  # Small enough that a norm's epsilon matters.
    state["backbone.vision_backbone.trunk.patch_embed.proj.weight"] *= 0.01
    return state


def as_published(state):
    """The whole model keeps the backbone in its detector."""
    whole = {("detector." if key.startswith("backbone.") else "tracker.") + key: value for key, value in state.items()}
    return whole | {"detector.transformer.encoder.layers.0.norm1.weight": torch.zeros(256)}


def randomise(tracker):
    shapes = {key: list(value.shape) for key, value in tracker.state_dict().items() if value.is_floating_point()}
    state = random_state(shapes)
    tracker.load_state_dict(state, strict=False)
    return shapes, state


def our_logits(engine, video, frames=FRAMES):
    branch, features = Branch(distractor_aware=False), engine.encode(video.false_color(0))
    found = [engine.finish(branch.segment_box(features, video.init_box, engine.model.family))]
    engine.finish(branch.commit(features, found[0]))
    found += [engine.finish(branch.step(engine.encode(video.false_color(index)))) for index in range(1, frames)]
    return torch.stack([prediction.logits[prediction.choice] for prediction in found])


def meta_logits(tracker, engine, video):
    return torch.cat(list(peers.meta_logits(tracker, partial(to_pixels, engine.model), video, torch.float32)))[:, 0]


def assert_alike(ours, theirs, share=5e-3):
    assert theirs.std() > 0.05 and theirs.min() > -100
    torch.testing.assert_close(ours, theirs, atol=share * float(theirs.std()), rtol=0)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Its pixels come from a frozen generator, so that the stored logits stay valid."""
    folder = tmp_path_factory.mktemp("noise")
    for index, picture in enumerate(np.random.RandomState(0).randint(0, 256, (FRAMES, 24, 32, 3), np.uint8)):
        Image.fromarray(picture).save(folder / f"{index:04}.png")
    (folder / "init_rect.txt").write_text("8,6,12,10\n")
    return hm.open_dataset(folder)[0]


@pytest.fixture
def small_architecture(monkeypatch):
    config = meta_config()
    config.vision_config.backbone_config.update(
        {"hidden_size": 32, "intermediate_size": 148, "num_hidden_layers": 2, "num_attention_heads": 2}
        | {"window_size": 4, "global_attn_indexes": [1], "pretrain_image_size": 56}
    )
    config.image_size = SMALL
    monkeypatch.setattr(loading, "meta_config", lambda: config)


@pytest.fixture(scope="module")
def state():
    return random_state(json.loads(str(np.load(STORED)["shapes"])))


def load(state, folder, **options):
    torch.save(state, folder / "sam3.pt")
    return loading.load_engine(folder / "sam3.pt", **{"device": "cpu", **options})


def test_metas_predictor_gives_the_stored_logits(small_architecture, video, tmp_path, monkeypatch):
    builder = pytest.importorskip("sam3.model_builder")
    backbone = {"img_size": SMALL, "pretrain_img_size": 56, "embed_dim": 32, "depth": 2, "num_heads": 2}
    changes = {
        "ViT": backbone | {"global_att_blocks": (1,), "window_size": 4},
        "PositionEmbeddingSine": {"precompute_resolution": None},
        "SimpleMaskDownSampler": {"interpol_size": [128, 128]},
        "Sam3TrackerPredictor": {"image_size": SMALL},
    }
    for name, change in changes.items():
        monkeypatch.setattr(
            builder, name, partial(lambda kind, new, **old: kind(**old | new), vars(builder)[name], change)
        )
    for name in ("cuda", "pin_memory"):  # The package calls these whatever the device.
        monkeypatch.setattr(torch.Tensor, name, lambda tensor, **options: tensor)
    tracker = peers.build_meta_tracker(torch.device("cpu"))
    shapes, state = randomise(tracker)
    engine = load(state, tmp_path)
    logits = meta_logits(tracker, engine, video)
    assert_alike(our_logits(engine, video), logits)
    if not STORED.exists():
        np.savez_compressed(STORED, shapes=json.dumps(shapes), logits=logits[:, ::2, ::2])
    assert_alike(logits[:, ::2, ::2], torch.tensor(np.load(STORED)["logits"]))

    mask = np.zeros((SMALL, SMALL), bool)
    mask[20:70, 30:60] = True
    features = engine.encode(video.false_color(0))
    fine, middle, coarse = features.pyramid
    with torch.inference_mode():
        pointer = tracker._use_mask_as_output(coarse, [fine, middle], torch.tensor(mask)[None, None])[5]
    assert_alike(engine.finish(Adopt(features, Given(mask))).pointers, pointer)


def test_a_published_checkpoint_gives_metas_logits(small_architecture, state, video, tmp_path):
    engine = load({"model": as_published(state)}, tmp_path)
    assert_alike(our_logits(engine, video)[:, ::2, ::2], torch.tensor(np.load(STORED)["logits"]))
    assert engine.settings()["model"] == str(tmp_path / "sam3.pt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {k: v for k, v in state.items() if k != "no_obj_ptr"}, "lacks 1 weights, such as no_object_poi"),
        (lambda state: state | {"no_obj_ptr": torch.zeros(16, 256)}, "no_object_pointer has another shape"),
        (lambda state: {k: v for k, v in state.items() if "trunk" not in k}, "not SAM 3 with its tracker"),
        (lambda state: [1, 2], "not SAM 3 with its tracker"),
        (lambda state: {"model": Path("an object")}, "not a whole PyTorch file of tensors"),
    ],
)
def test_another_checkpoint_is_refused(small_architecture, state, tmp_path, change, message):
    with pytest.raises(hm.ModelError, match=message):
        load(change(state), tmp_path)


def test_a_damaged_or_absent_file_is_refused(tmp_path):
    path = tmp_path / "sam3.pt"
    with pytest.raises(hm.ModelError, match="no such file"):
        loading.load_engine(path)
    torch.save({"weight": torch.zeros(1000)}, path)
    for content in (path.read_bytes()[:2000], b"", b"version https://git-lfs.github.com/spec/v1\n", b"<html>"):
        path.write_bytes(content)
        with pytest.raises(hm.ModelError, match="not a whole PyTorch file"):
            loading.load_engine(path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_the_full_model_agrees_with_metas_predictor_and_nothing_leaks(video, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if not find_spec("sam3"):
        pytest.skip("needs the sam3 extra")
    tracker = peers.build_meta_tracker(torch.device("cuda", 0))
    engine = load(as_published(randomise(tracker)[1]), tmp_path, device="cuda:0", dtype="float32")
    assert_alike(our_logits(engine, video), meta_logits(tracker, engine, video), share=0.05)
    assert not (torch.is_autocast_enabled() or torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)
