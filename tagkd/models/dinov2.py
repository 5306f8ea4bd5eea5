"""DINOv2: a ViT with a learnt scale on each branch of a block, which sees a photo's centre."""

import dataclasses
from typing import Any

import numpy as np

from tagkd.core.errors import require
from tagkd.models import hub, transformer, vit
from tagkd.models.image_network import PretrainedNetwork, example_images
from tagkd.models.preprocessing import PROCESSOR, CentreCrop
from tagkd.models.pretrained import WeightSource, dense, lay_over, norm


def _read_stacked(weights: hub.Checkpoint, *keys: str) -> np.ndarray:
    return np.stack([weights[key] for key in keys])


_NAMES_UNLIKE_VIT = {
    "layer_{}/scales": WeightSource(
        _read_stacked,
        "encoder.layer.{}.layer_scale1.lambda1",
        "encoder.layer.{}.layer_scale2.lambda1",
    ),
    "layer_{}/attention_norm": norm("encoder.layer.{}.norm1"),
    "layer_{}/mlp_norm": norm("encoder.layer.{}.norm2"),
    "layer_{}/intermediate": dense("encoder.layer.{}.mlp.fc1"),
    "layer_{}/output": dense("encoder.layer.{}.mlp.fc2"),
}


def load(name: str, config: dict[str, Any], size: int, dtype: Any) -> PretrainedNetwork:
    """The network for images of `size` pixels a side; 0 is the model's own size."""
    require(not config.get("use_swiglu_ffn"), "DINOv2 models with SwiGLU layers are not supported")
    crop = CentreCrop.of(hub.read_json(name, PROCESSOR), size)
    shape = transformer.Shape.of(config, epsilon=1e-6, activation="gelu")
    hidden = int(shape.width * config.get("mlp_ratio", 4))
    shape = dataclasses.replace(shape, hidden=hidden, scaled_branches=True)
    module = vit.VisionTransformer(shape, config.get("patch_size", 14), dtype)
    names = vit.names(transformer.patches_per_side(crop.size, module.patch)) | _NAMES_UNLIKE_VIT
    weights = hub.Checkpoint(name, prefix="dinov2.")
    return PretrainedNetwork(
        module, lay_over(module, example_images(crop.size), names, weights), crop
    )
