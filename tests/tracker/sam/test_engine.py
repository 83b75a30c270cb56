import shutil

import numpy as np
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file

import hotc_modal as hm
from tracker.sam import loading
from tracker.sam.engine import Engine
from tracker.sam.loading import load_engine
from tracker.sam.operations import Encode
from tracker.sam.requests import together

SCENE = hm.Scene(0, 8, 1, size=(96, 64))


def picture(index):
    return SCENE.render(index).false_color


@pytest.fixture(scope="module")
def engine(tiny_sam):
    return load_engine(tiny_sam, device="cpu")


def test_following_runs_either_way_and_skips_known_frames(engine):
    known = {7: SCENE.mask(7), 4: SCENE.mask(4)}
    followed = dict(engine.follow(picture, range(6, 1, -1), known))
    assert list(followed) == [6, 5, 3, 2]
    unaided = dict(engine.follow(picture, range(6, 1, -1), {7: known[7]}))
    assert unaided[5].score == followed[5].score and unaided[3].score != followed[3].score


def test_clicks_leave_nothing_behind_on_the_features(engine):
    features = engine.encode(picture(0))
    one, two = engine.segment(features, [[30, 20]], [1]), engine.segment(features, [[30, 20], [5, 5]], [1, 0])
    assert one.masks.shape == (3, 64, 96) and two.masks.shape == (1, 64, 96) and not features.answers


def test_batches_shrink_when_the_device_runs_out_of_memory(engine):
    class Small(Engine):
        room = 2

        def serve(self, batch):
            if len(batch) > self.room:
                raise torch.OutOfMemoryError
            return super().serve(batch)

    small = Small(engine.model, 8)
    encoded = small.finish(together(*(iter(Encode(picture(index))) for index in range(8))))
    assert small.batch_size == 2
    torch.testing.assert_close(encoded[5].pyramid, engine.encode(picture(5)).pyramid, atol=1e-4, rtol=0)
    small.room = 0
    with pytest.raises(hm.ModelError, match="out of memory"):
        small.encode(picture(0))


def test_a_gated_model_says_how_to_get_it_and_what_works_at_once(monkeypatch):
    def refuse(*arguments, **options):
        raise FileNotFoundError if options.get("local_files_only") else GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(loading, "snapshot_download", refuse)
    with pytest.raises(hm.ModelError, match=r"facebook/sam3: .*hf auth login.*--model facebook/sam2.1-hiera-tiny"):
        hm.load_tracker()


def test_a_cached_model_loads_when_the_network_fails(tiny_sam, monkeypatch):
    def fetch(name, local_files_only=False, **options):
        if not local_files_only:
            raise RuntimeError("proxy")
        if name != "owner/cached":
            raise FileNotFoundError
        return tiny_sam

    monkeypatch.setattr(loading, "snapshot_download", fetch)
    assert load_engine("owner/cached").model.resolution == 64
    with pytest.raises(hm.ModelError, match="check the connection"):
        load_engine()


def test_a_fine_tuned_encoder_makes_another_model(engine, tiny_sam, tmp_path):
    path = shutil.copytree(tiny_sam, tmp_path / "model") / "model.safetensors"
    assert load_engine(path.parent, resolution=96).model.digest == engine.model.digest
    save_file({name: weight + 0.01 * ("backbone" in name) for name, weight in load_file(path).items()}, path)
    assert load_engine(path.parent).model.digest != engine.model.digest


def test_a_missing_weight_or_damaged_file_fails_the_load(tiny_sam, tmp_path):
    path = shutil.copytree(tiny_sam, tmp_path / "model") / "model.safetensors"
    weights = load_file(path)
    save_file({name: weight.clone() for name, weight in weights.items() if name != "no_object_pointer"}, path)
    with pytest.raises(hm.ModelError, match="lacks 1 weights, such as no_object_pointer"):
        load_engine(path.parent)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(hm.ModelError, match="cannot be loaded"):
        load_engine(path.parent)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resolution": 500}, "multiple of 32"),
        ({"device": "gpu"}, "unknown device"),
        ({"dtype": "int4"}, "unknown dtype"),
    ],
)
def test_bad_settings_are_named(tiny_sam, options, message):
    with pytest.raises(hm.ModelError, match=message):
        load_engine(tiny_sam, **options)


def test_bfloat16_gives_nearly_the_same_masks(engine, tiny_sam):
    known = {0: SCENE.mask(0)}
    runs = (
        model.follow(picture, range(4), known) for model in (engine, load_engine(tiny_sam, device="cpu", dtype="bf16"))
    )
    assert np.mean([(first.masks == second.masks).mean() for (_, first), (_, second) in zip(*runs, strict=True)]) > 0.97
