"""Finding a SAM checkpoint and loading every one of its weights."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from safetensors import SafetensorError

from hotc_modal.errors import ModelError
from hotc_modal.files import StrPath
from tracker.devices import resolve_device, resolve_dtype, runs_tuned
from tracker.downloads import is_local_fault
from tracker.sam.engine import Engine
from tracker.sam.meta_checkpoint import meta_config, read_meta_weights
from tracker.sam.model import SAM2, SAM3, Family, Stock
from tracker.sam.transformers_model import TransformersModel
from tracker.sam.tuned_model import TunedModel

DEFAULT_MODEL = "facebook/sam3"
OPEN_MODEL = "facebook/sam2.1-hiera-tiny"
MAX_RESOLUTION = 2048
_CHECKPOINT_SUFFIXES = (".pt", ".pth")
_FAMILIES = {"sam2_video": SAM2, "sam3_video": SAM3, "sam3_tracker_video": SAM3}


def load_engine(
    model: StrPath | None = None,
    *,
    resolution: int | None = None,
    device: str | torch.device = "auto",
    dtype: str | torch.dtype = "auto",
    fast: bool = False,
    batch_size: int | None = None,
) -> Engine:
    """Load a Hub id, a local folder or Meta's `sam3.pt`. The resolution is the model's own unless one is given."""
    target = resolve_device(device)
    precision = resolve_dtype(dtype, target)
    path = Path(model or DEFAULT_MODEL).expanduser()
    name = str(path.resolve()) if path.exists() else str(model or DEFAULT_MODEL)
    kind = TunedModel if runs_tuned(target) else TransformersModel
    try:
        return Engine(kind(load_network(name, resolution), name, target, precision, fast), batch_size)
    except torch.OutOfMemoryError:
        raise ModelError(
            f"{name}: does not fit in the free memory of {target}; free some, or choose another --device"
        ) from None


def load_network(name: str, resolution: int | None = None) -> Stock:
    """Give the stock transformers model, in float32 on the CPU. It is an error for any weight to be missing."""
    path = Path(name)
    if path.suffix in _CHECKPOINT_SUFFIXES and not path.exists():
        raise ModelError(f"{name}: no such file; check the path")
    if path.is_file():
        folder, weights = None, read_meta_weights(path)
    else:
        folder, weights = path if path.exists() else _download(name), None
        if not (folder / "config.json").is_file():
            raise ModelError(f"{name}: has no config.json; give a folder saved by transformers, a sam3.pt or a Hub id")
    with _quiet_transformers():
        try:
            config = meta_config() if folder is None else transformers.AutoConfig.from_pretrained(folder)
            if (family := _FAMILIES.get(config.model_type)) is None:
                raise ModelError(f"{name}: a {config.model_type} model, not a SAM video model; try {OPEN_MODEL}")
            config = getattr(config, "tracker_config", config)
            if not (
                config.enable_occlusion_spatial_embedding and config.enable_temporal_pos_encoding_for_object_pointers
            ):
                raise ModelError(f"{name}: a SAM 2.0 model; use SAM 2.1, such as {OPEN_MODEL}")
            if resolution is not None:
                _set_resolution(config, family, resolution)
            kind = transformers.Sam2VideoModel if family is SAM2 else transformers.Sam3TrackerVideoModel
            network, report = kind.from_pretrained(
                folder,
                config=config,
                state_dict=weights,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,  # They are reported below, by name.
                output_loading_info=True,
            )
        except ModelError:
            raise
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{name}: cannot be loaded ({str(error)[:200]}); download it again") from None
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{name}: lacks {len(missing)} weights, such as {missing[0]}; download it again")
    if misfits := sorted(key for key, *_ in report["mismatched_keys"]):
        raise ModelError(f"{name}: {misfits[0]} has another shape than in {family.name}; use the published weights")
    return network


def _download(name: str) -> Path:
    fetch = partial(snapshot_download, name, allow_patterns=["config.json", "*.safetensors", "*.index.json"])
    try:
        with nullcontext() if sys.stderr.isatty() else _quiet_transformers():
            return Path(fetch())
    except Exception as error:
        if is_local_fault(error):
            raise
        with suppress(OSError, HFValidationError):
            if any((cached := Path(fetch(local_files_only=True))).glob("*.safetensors")):
                return cached
        access = f"ask for access at https://huggingface.co/{name} and run `hf auth login`"
        if isinstance(error, GatedRepoError):
            cause = f"is gated; {access}"
        elif isinstance(error, HFValidationError | RepositoryNotFoundError) and name != DEFAULT_MODEL:
            cause = "no such folder, and no such model on the Hub; check the name"
        elif name == DEFAULT_MODEL:
            cause = f"cannot be fetched from the Hub; check the connection and, since it is gated, {access}"
        else:
            cause = "cannot be fetched from the Hub; check the name and the connection"
        other = "" if name == OPEN_MODEL else f", or use --model {OPEN_MODEL}, which needs no access"
        raise ModelError(f"{name}: {cause}{other}") from None


def _set_resolution(config: Any, family: Family, resolution: int) -> None:
    if resolution % family.size_step or not 4 * family.patch <= resolution <= MAX_RESOLUTION:
        raise ModelError(
            f"{family.name} takes a resolution that is a multiple of {family.size_step} from {4 * family.patch} to "
            f"{MAX_RESOLUTION}, not {resolution}; try {'512 or 1024' if family is SAM2 else '336, 672 or 1008'}"
        )
    config.image_size = resolution
    if family is SAM2:  # SAM 3's config passes the size on by itself.
        grid = resolution // family.patch
        config.prompt_encoder_config.image_size = resolution
        config.vision_config.backbone_feature_sizes = [[scale * grid] * 2 for scale in (4, 2, 1)]
        config.memory_attention_rope_feat_sizes = [grid, grid]


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its load report lists the detector's unused weights at length; what matters is checked here."""
    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
