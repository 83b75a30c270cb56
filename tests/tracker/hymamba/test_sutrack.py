import errno
from argparse import Namespace

import pytest
import torch

from hotc_modal.errors import ModelError
from tests.tracker.hymamba.tiny import TINY, checkpoint
from tracker.hymamba.model import HyMamba
from tracker.hymamba.sutrack import load_checkpoint


def load(source):
    model = HyMamba(TINY)
    load_checkpoint(source, model.encoder, model.head)
    return model


def test_the_hub_file_is_loaded_by_its_name(tmp_path, monkeypatch):
    net, asked = checkpoint(), []
    torch.save({"net": net, "epoch": 180}, tmp_path / "base.pth.tar")
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *name: asked.extend(name) or tmp_path / "base.pth.tar"
    )
    model = load("sutrack_b224")
    assert asked == ["xche32/SUTrack", "checkpoints/train/sutrack/sutrack_b224/SUTRACK_ep0180.pth.tar"]
    assert torch.equal(model.encoder.pos_embed, net["encoder.body.pos_embed"]) and model.encoder.text_token.any()


def test_an_unreachable_hub_says_what_to_do(monkeypatch):
    def unreachable(*name):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(ModelError, match="give its path as --base"):
        load("sutrack_b224")


@pytest.mark.parametrize(
    "key", ["encoder.body.cls_token", "decoder.conv5_size.bias", "text_encoder.clip.ln_final.bias"]
)
def test_a_missing_key_is_named(tmp_path, key):
    torch.save({"net": {name: value for name, value in checkpoint().items() if name != key}}, tmp_path / "base")
    with pytest.raises(ModelError, match=f"{key.split('.')[-1]} is missing"):
        load(tmp_path / "base")


def test_pickled_objects_other_files_and_cut_downloads_are_refused(tmp_path):
    path = tmp_path / "base"
    with pytest.raises(ModelError, match="no such file"):
        load(path)
    for content, message in [
        ({"net": {}, "settings": Namespace()}, "pickled objects"),
        ({"model": {}}, "no entry 'net'"),
    ]:
        torch.save(content, path)
        with pytest.raises(ModelError, match=message):
            load(path)
    for content in (path.read_bytes()[:-40], b"", b"<html>"):
        path.write_bytes(content)
        with pytest.raises(ModelError, match="not a whole PyTorch checkpoint"):
            load(path)


@pytest.mark.parametrize(
    ("fault", "raised"), [(RuntimeError("the connection broke"), ModelError), (OSError(errno.ENOSPC, "full"), OSError)]
)
def test_a_broken_download_is_blamed_on_the_hub_but_a_full_disk_is_not(monkeypatch, fault, raised):
    def download(*_):
        raise fault

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(raised, match="cannot fetch" if raised is ModelError else "full"):
        load("sutrack_b224")
