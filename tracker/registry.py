"""`load_tracker`: every tracker by its name."""

from hotc_modal.errors import HotcError
from hotc_modal.files import StrPath
from tracker.base import Tracker
from tracker.hyperdam.settings import TRACKERS

NAMES = (*TRACKERS, "hymamba")


def load_tracker(
    name: str = "hyperdam",
    model: StrPath | None = None,
    *,
    resolution: int | None = None,
    device: str = "auto",
    dtype: str = "auto",
    expander: StrPath | None = None,
    causal: bool = False,
    fast: bool = False,
    batch_size: int | None = None,
    calibration: StrPath | None = None,
) -> Tracker:
    """Load `sam`, `dam4sam`, `hyperdam`, `hyperdam-plus` or `hymamba`.

    `model` is a Hub id or a path, by default `facebook/sam3`; for `hymamba` it is the folder that training wrote.
    `resolution` is the side of SAM's input: a lower one is faster and blurs small targets. `expander` is a trained
    head's folder, `builtin` or `none`. `causal` turns off everything that uses later frames. `fast` allows
    approximations. `batch_size` is how many videos run at once, by default as many as suit the device.
    `calibration` is a file written by `calibrate`.
    """
    if name not in NAMES:
        raise HotcError(f"unknown tracker {name!r}; use one of {', '.join(NAMES)}")
    if name == "hymamba":
        from tracker.hymamba.tracking import HyMambaTracker

        sam_only = {"resolution": resolution, "expander": expander not in (None, "none"), "calibration": calibration}
        if given := [option for option, value in sam_only.items() if value]:
            raise HotcError(f"--{given[0]} is a setting of the SAM trackers, not of hymamba; leave it out")
        return HyMambaTracker.load(model, device=device, dtype=dtype, batch_size=batch_size, fast=fast)

    from tracker.hyperdam.loading import load_sam_tracker

    options = {"resolution": resolution, "device": device, "dtype": dtype, "fast": fast, "batch_size": batch_size}
    return load_sam_tracker(name, model, expander, calibration, causal, **options)
