"""Opening a trained head, or the one that comes with the package."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hotc_modal.errors import ModelError
from hotc_modal.files import StrPath
from tracker.expander.expansion import HeadExpander
from tracker.expander.head import FORMAT, Config, Head
from tracker.sam.engine import Engine
from tracker.training.weights import assign_weights

BUILTIN = "builtin"
BUILTIN_FOLDER = Path(__file__).with_name("builtin")


def load_expander(source: StrPath, engine: Engine) -> HeadExpander:
    """Load a trained head's folder, or `builtin`, to run on this engine."""
    head, trained_on = read_head(source)
    check_sam(source, trained_on, engine)
    return HeadExpander(head, {"weights": weights_digest(head)}, engine.model)


def weights_digest(head: Head) -> str:
    """Identify a head on the CPU by its content."""
    return hashlib.sha256(b"".join(value.numpy().tobytes() for value in head.state_dict().values())).hexdigest()[:16]


def read_head(source: StrPath) -> tuple[Head, dict[str, Any] | None]:
    """Give a head, and the SAM whose features it reads, if it reads any. No SAM model is needed for this."""
    stored, weights = FORMAT.load(BUILTIN_FOLDER if source == BUILTIN else source)
    config, trained_on = Config.read(stored.get("head"), source), stored.get("sam")
    if config.blocks and not (isinstance(trained_on, dict) and {"model", "weights", "resolution"} <= set(trained_on)):
        raise ModelError(f"{source}: its config.json does not say which SAM it reads; restore it or train again")
    head = Head(config)
    assign_weights(head, weights, source)
    return head, trained_on if config.blocks else None


def sam_identity(engine: Engine) -> dict[str, Any]:
    """Give what a head that reads SAM's features belongs to."""
    return {name: engine.settings()[name] for name in ("model", "weights", "resolution")}


def check_sam(source: StrPath, trained_on: Mapping[str, Any] | None, engine: Engine) -> None:
    """Refuse another model or resolution. A model is known by its weights, so it may have moved."""
    now = sam_identity(engine)
    if trained_on and any(trained_on[name] != now[name] for name in ("weights", "resolution")):
        before, after = (
            f"{sam['model']} (weights {str(sam['weights'])[:8]}) at {sam['resolution']} px" for sam in (trained_on, now)
        )
        raise ModelError(
            f"{source}: this head was trained on {before}, not {after}; "
            "use that --model and --resolution, train a head for these, or use the builtin one"
        )
