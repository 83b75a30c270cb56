"""The adapter for transformers' `Sam2VideoModel` and `Sam3TrackerVideoModel`, which share their submodules."""

import hashlib

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracker.sam.approximations import has_int8, use_int8
from tracker.sam.attention import MemoryAttention
from tracker.sam.encoders import HieraEncoder, VitEncoder
from tracker.sam.model import SAM2, SAM3, Decoded, MemoryBatch, Pyramid, SamModel, Stock


class TransformersModel(SamModel):
    """Takes over a float32 `network` on the CPU.

    The matrices of the encoders and the memory attention are held in `dtype`. The decoder is small, and stays in
    float32 so that prompts keep their positions and near ties between candidates are not decided by rounding.
    """

    def __init__(self, network: Stock, name: str, device: torch.device, dtype: torch.dtype, fast: bool = False) -> None:
        self.name, self.device, self.dtype, self.fast = name, device, dtype, fast
        self.family = SAM2 if network.config.model_type == "sam2_video" else SAM3
        self.resolution, self.from_meta = network.config.image_size, getattr(network.config, "from_meta", False)
        self.network = network.eval().requires_grad_(False)
        self.digest = _digest(network, self.from_meta)
        self.encoder = HieraEncoder(network, self.resolution) if self.family is SAM2 else VitEncoder(network, self.grid)
        self.attention = MemoryAttention(network, self.grid)
        del network.vision_encoder, network.memory_attention  # What was not taken from them stays off the device.
        heavy = nn.ModuleList([self.encoder, self.attention, network.memory_encoder])
        for module in heavy.modules():
            if isinstance(module, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                module.to(dtype).to(memory_format=torch.channels_last)
        if fast and has_int8(device):
            use_int8(heavy)
        nn.ModuleList([network, self.encoder, self.attention]).to(device)
        self.no_memory = network.no_memory_embedding.flatten()
        self.no_object_pointer = network.no_object_pointer.flatten()
        self._decoder_positions = network.get_image_wide_positional_embeddings()

    def encode(self, pixels: Tensor) -> Pyramid:
        with self._precision():
            return self.encoder(pixels)

    def attend(self, coarse: Tensor, memory: MemoryBatch) -> Tensor:
        with self._precision():
            return self.attention(coarse, memory)

    def decode(self, features: Pyramid, points: Tensor, labels: Tensor, masks: Tensor | None) -> Decoded:
        # Meta's package turns autocast on for the whole process, and a caller may have used it.
        with torch.autocast(self.device.type, enabled=False):
            return self._decode_masks(features, points, labels, masks)

    def _decode_masks(self, features: Pyramid, points: Tensor, labels: Tensor, masks: Tensor | None) -> Decoded:
        decoder, batch = self.network.mask_decoder, len(points)
        sparse, dense = self.network.prompt_encoder(points[:, None], labels[:, None], None, masks)
        outputs = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        tokens, image = decoder.transformer(
            point_embeddings=torch.cat([outputs.expand(batch, 1, -1, -1), sparse], 2),
            image_embeddings=features.coarse.float() + dense,
            image_positional_embeddings=self._decoder_positions.expand(batch, -1, -1, -1),
            attention_similarity=None,
        )
        tokens, image = tokens[:, 0], image[:, 0].mT.unflatten(2, (self.grid, self.grid))
        image = functional.gelu(decoder.upscale_layer_norm(decoder.upscale_conv1(image) + features.middle))
        activation = functional.gelu(decoder.upscale_conv2(image) + features.fine)
        mask_tokens = tokens[:, 2 : 2 + decoder.num_mask_tokens]
        readers = [mlp(mask_tokens[:, index]) for index, mlp in enumerate(decoder.output_hypernetworks_mlps)]
        return Decoded(
            logits=(torch.stack(readers, 1) @ activation.flatten(2)).unflatten(2, activation.shape[2:]),
            ious=decoder.iou_prediction_head(tokens[:, 1]),
            pointers=self.network.object_pointer_proj(mask_tokens),
            object_scores=decoder.pred_obj_score_head(tokens[:, 0])[:, 0],
            activation=activation,
        )

    def remember(self, coarse: Tensor, masks: Tensor, present: Tensor) -> Tensor:
        config, encoder = self.network.config, self.network.memory_encoder
        scaled = masks * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        with self._precision():
            fused = encoder.memory_fuser(encoder.feature_projection(coarse) + encoder.mask_downsampler(scaled))
            memory = encoder.projection(fused).flatten(2).mT
        hidden = ~present[:, None, None] * self.network.occlusion_spatial_embedding_parameter
        return (memory + hidden).to(torch.bfloat16)

    def mask_prompt(self, masks: Tensor) -> Tensor:
        logits = self.network.mask_downsample(masks).float()
        return functional.interpolate(logits, 4 * self.grid, mode="bilinear", antialias=True)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False)


def _digest(network: nn.Module, from_meta: bool) -> str:
    """Hash a sample of every weight: fine-tuning any part changes it, and gigabytes are not read."""
    digest = hashlib.sha256(bytes([from_meta]))
    for _, weight in sorted(network.named_parameters(), key=lambda item: item[0]):
        digest.update(weight.flatten()[:: max(1, weight.numel() // 64)].numpy().tobytes())
    return digest.hexdigest()[:16]
