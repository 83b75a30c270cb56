"""Loading the SUTrack authors' checkpoint into the encoder and the head."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from hotc_modal.errors import ModelError
from hotc_modal.files import StrPath
from tracker.downloads import is_local_fault
from tracker.hymamba.encoder import Encoder
from tracker.hymamba.head import CentreHead
from tracker.training.weights import assign_weights

HUB_REPOSITORY = "xche32/SUTrack"
HUB_FILES = {
    name: f"checkpoints/train/sutrack/{name}/SUTRACK_ep0180.pth.tar" for name in ("sutrack_b224", "sutrack_t224")
}
_CLIP_LAYERS = 12


def find_checkpoint(source: StrPath) -> Path:
    """Give the file for a path, or for `sutrack_b224` or `sutrack_t224`, which come from the Hub."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if str(source) not in HUB_FILES:
        raise ModelError(f"{source}: no such file; give a SUTrack checkpoint, or one of {', '.join(HUB_FILES)}")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(HUB_REPOSITORY, HUB_FILES[str(source)]))
    except Exception as error:
        if is_local_fault(error):
            raise
        raise ModelError(
            f"{HUB_REPOSITORY}: cannot fetch {HUB_FILES[str(source)]} ({type(error).__name__}); download it from "
            "the Hugging Face Hub and give its path as --base, or train without it by --preset small"
        ) from None


def load_checkpoint(source: StrPath, encoder: Encoder, head: CentreHead) -> None:
    """Fill `encoder` and `head` from a checkpoint, running no code that it may hold."""
    path = find_checkpoint(source)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise ModelError(
            f"{path}: holds pickled objects, which could run code; "
            "where you trust it, save its weights alone with torch.save({'net': checkpoint['net']}, path)"
        ) from None
    except (RuntimeError, OSError):
        raise ModelError(f"{path}: not a whole PyTorch checkpoint; download it again") from None
    if not isinstance(content, dict) or not isinstance(content.get("net"), dict):
        raise ModelError(f"{path}: has no entry 'net'; give a checkpoint of SUTrack")
    assign_checkpoint(content["net"], encoder, head, path)


def assign_checkpoint(net: Mapping[str, Tensor], encoder: Encoder, head: CentreHead, source: object) -> None:
    """Copy a checkpoint's `net` entry, refusing it if a weight is missing, left over or of another shape."""
    try:
        token = text_token(net)
    except KeyError as error:
        raise ModelError(f"{source}: the weight {error.args[0]} is missing; give a checkpoint of SUTrack") from None
    except RuntimeError:
        raise ModelError(f"{source}: its text encoder has the wrong shapes; give a checkpoint of SUTrack") from None
    assign_weights(encoder, _under(net, "encoder.body.") | {"text_token": token}, f"{source}, encoder.body")
    assign_weights(head, _under(net, "decoder."), f"{source}, decoder")


def _under(net: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): net[name] for name in net if name.startswith(prefix)}


def text_token(net: Mapping[str, Tensor]) -> Tensor:
    """Give the constant that stands for no language: CLIP's encoding of zero ids, read at position 0.

    Attention is causal, so that position attends to itself alone and only the value projection matters.
    """

    def clip(name: str) -> Tensor:
        return net[f"text_encoder.clip.{name}"]

    def affine(name: str) -> tuple[Tensor, Tensor]:
        return clip(f"{name}weight").float(), clip(f"{name}bias").float()

    def norm(name: str, vector: Tensor) -> Tensor:
        return functional.layer_norm(vector, vector.shape, *affine(name))

    vector = clip("token_embedding.weight")[0].float() + clip("positional_embedding")[0].float()
    for layer in range(_CLIP_LAYERS):
        block = f"transformer.resblocks.{layer}."
        value = functional.linear(norm(f"{block}ln_1.", vector), *affine(f"{block}attn.in_proj_")).chunk(3)[2]
        vector = vector + functional.linear(value, *affine(f"{block}attn.out_proj."))
        hidden = functional.linear(norm(f"{block}ln_2.", vector), *affine(f"{block}mlp.c_fc."))
        vector = vector + functional.linear(hidden * torch.sigmoid(1.702 * hidden), *affine(f"{block}mlp.c_proj."))
    vector = norm("ln_final.", vector) @ clip("text_projection").float()
    return net["text_encoder.text_proj.weight"].float() @ vector + net["text_encoder.text_proj.bias"].float()
