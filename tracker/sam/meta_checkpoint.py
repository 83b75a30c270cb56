"""Reading Meta's `sam3.pt` as the weights of transformers' tracker, which is the same network under other names."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from hotc_modal.errors import ModelError

_TRUNK, _NECK = "vision_encoder.backbone.", "vision_encoder.neck.fpn_layers."
_POSITIONS = f"{_TRUNK}embeddings.position_embeddings"
_HEADS = r"(output_hypernetworks_mlps\.\d|iou_prediction_head|pred_obj_score_head|object_pointer_proj)"
# Applied in order. What no rule claims, such as the detector, is not read.
_RENAMES = (
    (r"^(tracker\.|detector\.(?=backbone\.vision_backbone\.))", ""),
    (r"^backbone\.vision_backbone\.trunk\.", _TRUNK),
    (r"^backbone\.vision_backbone\.sam2_convs\.", _NECK),
    (r"^transformer\.encoder\.", "memory_attention."),
    (r"^maskmem_backbone\.out_proj\.", "memory_encoder.projection."),
    (r"^maskmem_backbone\.", "memory_encoder."),
    (r"^sam_(?=prompt_encoder|mask_decoder)", ""),
    (r"^maskmem_tpos_enc", "memory_temporal_positional_encoding"),
    (r"^no_mem_embed", "no_memory_embedding"),
    (r"^no_mem_pos_enc", "no_memory_positional_encoding"),
    (r"^no_obj_ptr", "no_object_pointer"),
    (r"^no_obj_embed_spatial", "occlusion_spatial_embedding_parameter"),
    (r"^obj_ptr_proj", "object_pointer_proj"),
    (r"^obj_ptr_tpos_proj", "temporal_positional_encoding_projection_layer"),
    (r"\.pos_embed$", ".embeddings.position_embeddings"),
    (r"\.patch_embed\.proj\.", ".embeddings.patch_embeddings.projection."),
    (r"\.ln_pre\.", ".norm."),
    (r"\.blocks\.", ".layers."),
    (r"\.attn\.proj\.", ".attention.o_proj."),
    (r"\.attn\.", ".attention."),
    (r"\.dconv_2x2(_0)?\.", ".scale_layers.0."),
    (r"\.dconv_2x2_1\.", ".scale_layers.2."),
    (r"\.conv_1x1\.", ".proj1."),
    (r"\.conv_3x3\.", ".proj2."),
    (r"\.norm(?=\d?\.|_final)", ".layer_norm"),
    (r"\.out_proj\.", ".o_proj."),
    (r"\.pix_feat_proj\.", ".feature_projection."),
    (r"\.fuser\.", ".memory_fuser."),
    (r"\.gamma$", ".scale"),
    (r"\.dwconv\.", ".depthwise_conv."),
    (r"\.pwconv", ".pointwise_conv"),
    (r"\.pe_layer\.positional_encoding_gaussian_matrix", ".shared_embedding.positional_embedding"),
    (r"\.lin1\.", ".proj_in."),
    (r"\.lin2\.", ".proj_out."),
    (_HEADS + r"\.layers\.0\.", r"\1.proj_in."),
    (_HEADS + r"\.layers\.1\.", r"\1.layers.0."),
    (_HEADS + r"\.layers\.2\.", r"\1.proj_out."),
    # Meta numbers a convolution, its norm and its activation in one sequence.
    *((rf"downsampler\.encoder\.{3 * n}\.", f"downsampler.layers.{n}.conv.") for n in range(4)),
    *((rf"downsampler\.encoder\.{3 * n + 1}\.", f"downsampler.layers.{n}.layer_norm.") for n in range(4)),
    (r"downsampler\.encoder\.12\.", "downsampler.final_conv."),
    *((rf"\.mask_downscaling\.{3 * n}\.", f".mask_embed.conv{n + 1}.") for n in range(3)),
    *((rf"\.mask_downscaling\.{3 * n + 1}\.", f".mask_embed.layer_norm{n + 1}.") for n in range(2)),
    *((rf"\.output_upscaling\.{3 * n}\.", f".upscale_conv{n + 1}.") for n in range(2)),
    (r"\.output_upscaling\.1\.", ".upscale_layer_norm."),
)


def meta_config() -> Any:
    """Give the one architecture that Meta's package builds."""
    config = transformers.Sam3TrackerVideoConfig()
    config.vision_config.backbone_config.layer_norm_eps = 1e-5  # transformers' default is 1e-6.
    config.from_meta = True
    return config


def read_meta_weights(path: Path) -> dict[str, Tensor]:
    """Read a whole `sam3.pt`, or the state of a tracker with its backbone. Only tensors are unpickled."""
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, OSError):
        raise ModelError(
            f"{path}: not a whole PyTorch file of tensors; give Meta's sam3.pt, or a folder saved by transformers"
        ) from None
    state = state.get("model", state) if isinstance(state, dict) else None
    items = state.items() if isinstance(state, dict) else ()
    weights = {_renamed(str(key)): value for key, value in items if isinstance(value, Tensor)}
    if _POSITIONS not in weights or "no_memory_embedding" not in weights:
        raise ModelError(
            f"{path}: not SAM 3 with its tracker; give Meta's sam3.pt, or for SAM 2.1 a Hub id such as "
            "facebook/sam2.1-hiera-tiny"
        )
    weights[_POSITIONS] = weights[_POSITIONS][:, 1:]  # The first belongs to a class token that is not used.
    for key in [key for key in weights if ".qkv." in key]:
        weights |= zip((key.replace("qkv", f"{part}_proj") for part in "qkv"), weights.pop(key).chunk(3), strict=True)
    if points := [weights[key] for key in sorted(weights) if key.startswith("prompt_encoder.point_embeddings.")]:
        weights["prompt_encoder.point_embed.weight"] = torch.cat(points)
    if (shared := weights.get("prompt_encoder.shared_embedding.positional_embedding")) is not None:
        weights["shared_image_embedding.positional_embedding"] = shared
    return weights


def _renamed(key: str) -> str:
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)
    return key
