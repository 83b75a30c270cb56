"""SAM networks with random weights, for timing and testing where the real ones cannot be had. They track nothing."""

from pathlib import Path

import torch
import transformers

from tracker.sam.model import Stock

_NARROW_HEADS = {
    "memory_attention_num_layers": 1,
    "memory_attention_feed_forward_hidden_size": 64,
    "memory_fuser_num_layers": 1,
    "memory_fuser_intermediate_dim": 64,
}


def save_tiny_sam2(folder: Path) -> Path:
    """Save a SAM 2.1 of about 3M parameters, for 64-pixel input, that always finds its target."""
    widths = [8, 16, 32, 64]
    config = transformers.Sam2VideoConfig(
        vision_config={
            "backbone_config": {
                "model_type": "sam2_hiera_det_model",
                "hidden_size": widths[0],
                "embed_dim_per_stage": widths,
                "blocks_per_stage": [1, 1, 2, 1],
                "global_attention_blocks": [3],
            },
            "backbone_channel_list": widths[::-1],
            "backbone_feature_sizes": [[16, 16], [8, 8], [4, 4]],
        },
        prompt_encoder_config={"image_size": 64},
        image_size=64,
        memory_attention_rope_feat_sizes=[4, 4],
        # Some releases of transformers read a dict here as the prompt encoder's config.
        mask_decoder_config=transformers.Sam2VideoMaskDecoderConfig(mlp_dim=64),
        **_NARROW_HEADS,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = _enliven(transformers.Sam2VideoModel(config))
    force_present(network.mask_decoder.pred_obj_score_head.proj_out)
    network.save_pretrained(folder)
    return folder


def save_tiny_sam3(folder: Path) -> Path:
    """Save a small whole `sam3_video` model, detector and all, which is the form of the real checkpoint."""
    backbone = {
        "model_type": "sam3_vit_model",
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    backbone |= {"window_size": 4, "global_attn_indexes": [1], "pretrain_image_size": 56}
    vision = {"backbone_config": backbone}
    narrow = {"num_layers": 1, "intermediate_size": 32}
    text = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Sam3VideoConfig(
        detector_config={
            "vision_config": vision,
            "text_config": text,
            **dict.fromkeys(["geometry_encoder_config", "detr_encoder_config", "detr_decoder_config"], narrow),
        },
        tracker_config={"vision_config": vision, "mask_decoder_config": {"mlp_dim": 64}, **_NARROW_HEADS},
    )
    config.image_size = 112
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = _enliven(transformers.Sam3VideoModel(config))
    force_present(network.tracker_model.mask_decoder.pred_obj_score_head.proj_out)
    network.save_pretrained(folder)
    return folder


def save_full_sam3(folder: Path) -> Path:
    """Save SAM 3's tracker at its real size, which takes 1.9 GB."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = _enliven(transformers.Sam3TrackerVideoModel(transformers.Sam3TrackerVideoConfig()))
    force_present(network.mask_decoder.pred_obj_score_head.proj_out)
    network.save_pretrained(folder)
    return folder


@torch.no_grad()
def _enliven(network: Stock) -> Stock:
    """The stock start has zero tables and tiny matrices, under which a mistake in using them changes nothing."""
    for name, weight in network.named_parameters():
        if "norm" not in name:
            weight.normal_(0, weight[0].numel() ** -0.5 if name.endswith("weight") and weight.ndim > 1 else 0.1)
    return network


@torch.no_grad()
def force_present(object_score_layer: Stock) -> None:
    """Make the last layer of the object score say that the target is there."""
    object_score_layer.bias.fill_(10)
