"""The sizes of head on offer, each with its schedule."""

from tracker.expander.head import Config
from tracker.training.recipe import Recipe

PRESETS = {
    "paper": (Config(), Recipe(20_000, 64, 3e-4, weight_decay=0.05, warmup_steps=500, validate_every=1000)),
    "narrow": (
        Config(blocks=2, width=16, stride=2, readout=64),
        Recipe(200, 32, 1e-4, weight_decay=0.05, warmup_steps=20, validate_every=50),
    ),
    "geometry": (
        Config(blocks=0),
        Recipe(3000, 256, 3e-3, weight_decay=0.3, warmup_steps=100, validate_every=1000),
    ),
}
