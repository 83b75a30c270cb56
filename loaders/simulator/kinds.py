"""The kinds of scene, and the groups that `--scenes` names."""

from collections.abc import Iterable
from dataclasses import dataclass

from hotc_modal.errors import HotcError


@dataclass(frozen=True)
class Kind:
    """What happens in a scene. Everything else is drawn at random."""

    partial_occluders: int = 0  # In each episode of the video.
    full_occluders: int = 0
    lookalikes: tuple[str, ...] = ()  # How each one meets the target: "cross" or "touch".
    same_material: bool = False  # The look-alikes share the target's spectra, not only its false colour.
    small: bool = False
    exposure_swing: float = 0.08  # Natural log of the largest change of brightness, up or down.
    tint_swing: float = 0.04  # The same for the colour of the light, band by band.
    white_level: tuple[float, float] = (650, 1100)  # Counts that a white surface gives in the strongest band.


DEFAULT = {
    "occlusion": Kind(partial_occluders=2),
    "crossing": Kind(lookalikes=("cross",)),
    "hiding": Kind(full_occluders=1, lookalikes=("touch",)),
    "small": Kind(small=True, partial_occluders=1, lookalikes=("cross",)),
    "exposure": Kind(partial_occluders=1, exposure_swing=0.6, white_level=(500, 750)),
    "crowd": Kind(lookalikes=("cross", "touch", "cross")),
    "passing": Kind(partial_occluders=1, full_occluders=1),
}
MISLEADING = {
    "twin": Kind(partial_occluders=1, lookalikes=("cross", "touch"), same_material=True),
    "light": Kind(partial_occluders=1, lookalikes=("cross",), tint_swing=0.55, white_level=(500, 800)),
    "dim": Kind(partial_occluders=1, lookalikes=("cross",), white_level=(25, 45)),
}
KINDS = DEFAULT | MISLEADING | {"clear": Kind()}
GROUPS = {"default": tuple(DEFAULT), "misleading": tuple(MISLEADING)}


def split_names(names: str | Iterable[str]) -> list[str]:
    """Give the lower-cased names in a list, or in text that commas or spaces divide."""
    return (names if isinstance(names, str) else " ".join(names)).lower().replace(",", " ").split()


def expand_kinds(scenes: str | Iterable[str]) -> tuple[str, ...]:
    """Give the kinds that a list of kinds and groups stands for."""
    kinds = tuple(kind for name in split_names(scenes) for kind in GROUPS.get(name, (name,)))
    for kind in kinds or ("",):
        if kind not in KINDS:
            raise HotcError(f"unknown kind of scene {kind!r}; use one of {', '.join([*GROUPS, *KINDS])}")
    return kinds
