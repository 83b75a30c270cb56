"""Ready-made pairs of a model and the way to train it."""

from dataclasses import dataclass

from tracker.hymamba.config import B224, SMALL, T224, Config
from tracker.training.recipe import Recipe

EPOCH_STEPS = 2000  # The paper does not say how many samples make an epoch.
PAPER_RECIPE = Recipe(
    steps=15 * EPOCH_STEPS, batch_size=14, learning_rate=6e-5, drop_step=10 * EPOCH_STEPS, validate_every=EPOCH_STEPS
)
SMALL_RECIPE = Recipe(
    steps=2000, batch_size=8, learning_rate=3e-3, weight_decay=0.05, warmup_steps=100, validate_every=500
)


@dataclass(frozen=True)
class Preset:
    config: Config
    recipe: Recipe
    base: str | None  # the checkpoint that the base starts from; without one it is trained too


PRESETS = {
    "paper": Preset(B224, PAPER_RECIPE, "sutrack_b224"),
    "t224": Preset(T224, PAPER_RECIPE, "sutrack_t224"),
    "small": Preset(SMALL, SMALL_RECIPE, None),
}
