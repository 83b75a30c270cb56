"""A model of a few thousand weights, and a checkpoint in SUTrack's layout for its base."""

import torch

from tracker.hymamba.config import SMALL
from tracker.hymamba.model import HyMamba
from tracker.training.loop import seeded

SETTINGS = {"search_size": 32, "width": 16, "depth": 2, "head_width": 32, "ssi_layers": 2, "state_size": 2}
TINY = SMALL.changed(SETTINGS | {"state_threshold": 0, "template_threshold": 0, "template_interval": 2})


def random_model(**settings):
    """No weight is zero, so that every path reaches the output."""
    with seeded(0), torch.no_grad():
        model = HyMamba(TINY.changed(settings))
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)
    return model.eval()


def checkpoint():
    model, width = random_model(), 4
    net = {f"encoder.body.{name}": value for name, value in model.encoder.state_dict().items() if name != "text_token"}
    net |= {f"decoder.{name}": value for name, value in model.head.state_dict().items()}
    layers = {"clip.ln_final.": (width,), "text_proj.": (TINY.width, width)}
    for block in (f"clip.transformer.resblocks.{number}." for number in range(12)):
        layers |= {f"{block}{name}.": (width,) for name in ("ln_1", "ln_2")}
        layers |= {f"{block}{name}.": (width, width) for name in ("attn.out_proj", "mlp.c_fc", "mlp.c_proj")}
        layers[f"{block}attn.in_proj_"] = (3 * width, width)
    with seeded(1):
        for name, shape in layers.items():
            net |= {f"text_encoder.{name}weight": torch.randn(shape), f"text_encoder.{name}bias": torch.randn(shape[0])}
        for name in ("token_embedding.weight", "positional_embedding", "text_projection"):
            net[f"text_encoder.clip.{name}"] = torch.randn(width, width).half()
    return net | {"task_decoder.unused": torch.zeros(1)}
