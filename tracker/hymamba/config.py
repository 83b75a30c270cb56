"""Everything that defines a HyMamba model. It is saved beside the weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from hotc_modal.errors import HotcError
from hotc_modal.sensors import Sensor

SCANS = ("forward", "backward", "spectral")
GATES = ("joint", "spectral")
SOURCES = ("cube", "band_triples", "false_color")
FALSE_COLOR = "false_color"  # the one input of a model that reads no cubes

_SHARES = ("template_threshold", "state_threshold", "size_inertia")
_MAY_BE_ZERO = ("ssi_layers", "stem_depth", "centre_jitter", "scale_jitter", *_SHARES)
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Config:
    """The defaults are the paper's model on SUTrack-B224."""

    # The base
    search_size: int = 224  # pixels; a template has half the side
    patch_size: int = 4  # a token covers four patches each way
    width: int = 512
    depth: int = 24
    heads: int = 8
    stem_depth: int = 3  # MLP blocks before each of the two merges
    head_width: int = 256
    templates: int = 2  # the second is the dynamic one

    # The spectral modules
    sensors: tuple[str, ...] = tuple(Sensor)  # training narrows this to the sensors that it saw
    cubes: bool = True  # False puts the false colour in the cube's place everywhere
    whiten: bool = False  # give each band as its closeness to the target, in units of the target's own spread
    asd: bool = True  # Table IV
    ssi_layers: int = 4  # Table V
    joint_augment: bool = True  # Table VI
    spectral_augment: bool = True  # Table VI
    ssi_source: str = "cube"  # Table VII
    scans: tuple[str, ...] = SCANS  # Table VIII
    gates: tuple[str, ...] = GATES  # Table VIII
    state_size: int = 16  # Fig. 8

    # Training
    search_frames: int = 2
    centre_jitter: float = 3.5
    scale_jitter: float = 0.5
    dense_boxes: bool = False  # box losses at every cell near the truth, for a new head whose maximum means nothing yet

    # Tracking
    template_interval: int = 25
    template_threshold: float = 0.7
    state_threshold: float = 0.7
    smallest_side: int = 10  # pixels
    size_inertia: float = 0.0  # the share of the last size that a box keeps; steadier, but slower to follow a zoom

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) in (int, float) and not (0 < value < math.inf or (value == 0 and name in _MAY_BE_ZERO)):
                raise HotcError(f"{name} is {value}; give {'0 or more' if name in _MAY_BE_ZERO else 'more than 0'}")
        choices = {"sensors": tuple(Sensor), "scans": SCANS, "gates": GATES, "ssi_source": SOURCES}
        for name, known in choices.items():
            given = [self.ssi_source] if name == "ssi_source" else getattr(self, name)
            if not given or len(set(given).intersection(known)) != len(given):
                raise HotcError(f"{name} is {','.join(given)!r}; choose from {', '.join(known)}")
        rules = {
            f"search_size must be a multiple of {2 * self.stride}": self.search_size % (2 * self.stride) == 0,
            "width must be a multiple of 4 and of heads": self.width % math.lcm(4, self.heads) == 0,
            "head_width must be a multiple of 8": self.head_width % 8 == 0,
            f"ssi_layers must divide the base's {self.depth} blocks": self.depth % (self.ssi_layers or 1) == 0,
            **{f"{name} must be from 0 to 1": getattr(self, name) <= 1 for name in _SHARES},
            "templates must be 1 or 2": self.templates <= 2,
            "search_frames must be 2 or more, or the carried state is never trained": self.search_frames >= 2,
        }
        for rule, holds in rules.items():
            if not holds:
                raise HotcError(rule)

    @property
    def stride(self) -> int:
        """Pixels along one side of a token."""
        return 4 * self.patch_size

    @property
    def grid(self) -> int:
        """Tokens along one side of the search crop."""
        return self.search_size // self.stride

    @property
    def template_size(self) -> int:
        """Pixels along one side of a template crop."""
        return self.search_size // 2

    @property
    def reads_cubes(self) -> bool:
        """Whether any part of the model looks at a cube."""
        return self.cubes and (self.asd or (self.ssi_layers > 0 and self.ssi_source != FALSE_COLOR))

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """Give a copy with `settings`, whose values may be text as typed on a command line."""
        names = [field.name for field in fields(self)]
        for name in settings:
            if name not in names:
                raise HotcError(f"unknown HyMamba setting {name!r}; use one of {', '.join(names)}")
        return replace(self, **{name: _parse(name, value, getattr(self, name)) for name, value in settings.items()})


def _parse(name: str, value: Any, like: Any) -> Any:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()
    try:
        if isinstance(like, tuple):
            return tuple(part.strip() for part in text.lower().split(","))
        return _TRUTHS[text.lower()] if isinstance(like, bool) else type(like)(text)
    except (KeyError, ValueError):
        raise HotcError(f"{name} is {value!r}; give a value such as {str(like).lower()}") from None


B224 = Config()
T224 = Config(width=384, depth=12, heads=6, stem_depth=1, templates=1)
SMALL = Config(
    search_size=48,
    patch_size=2,
    width=64,
    depth=2,
    heads=2,
    stem_depth=1,
    head_width=64,
    whiten=True,
    ssi_layers=1,
    state_size=4,
    centre_jitter=2.5,
    scale_jitter=0.25,
    dense_boxes=True,
    smallest_side=4,
    size_inertia=0.9,
)
