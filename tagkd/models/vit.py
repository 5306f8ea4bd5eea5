"""ViT: a vision transformer whose final `[CLS]` state describes a photo."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.models import hub, transformer
from tagkd.models.image_network import PretrainedNetwork, example_images
from tagkd.models.layers import Dense, LayerNorm, activation_type
from tagkd.models.preprocessing import PROCESSOR, Squash
from tagkd.models.pretrained import WeightSource, dense, lay_over, norm, tensor


class VisionTransformer(nn.Module):
    """Maps normalised images [n, size, size, 3] to features [n, width]."""

    shape: transformer.Shape
    patch: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        width = self.shape.width
        x = Dense(width, self.dtype, name="patches")(transformer.patches_of(images, self.patch))
        first = self.param("cls", nn.initializers.zeros, (1, 1, width))
        x = jnp.concatenate([first.repeat(len(x), axis=0), x], axis=1)
        x += self.param("positions", nn.initializers.zeros, x.shape[1:])
        x = x.astype(activation_type(self.dtype))
        x = transformer.encode(self, x, self.shape, self.dtype, only=slice(1))
        return LayerNorm(self.shape.epsilon, name="norm")(x[:, 0].astype(jnp.float32))


def names(side: int) -> dict[str, WeightSource]:
    """transformers' names for the parameters, for images of `side` patches a side."""
    return {
        "patches": WeightSource(
            transformer.read_patch_layer, "embeddings.patch_embeddings.projection"
        ),
        "cls": tensor("embeddings.cls_token"),
        "positions": WeightSource(
            transformer.read_positions, "embeddings.position_embeddings", side=side, leading=1
        ),
        "layer_{}/attention_norm": norm("encoder.layer.{}.layernorm_before"),
        "layer_{}/qkv": dense(
            "encoder.layer.{}.attention.attention.query",
            "encoder.layer.{}.attention.attention.key",
            "encoder.layer.{}.attention.attention.value",
        ),
        "layer_{}/attention_output": dense("encoder.layer.{}.attention.output.dense"),
        "layer_{}/mlp_norm": norm("encoder.layer.{}.layernorm_after"),
        "layer_{}/intermediate": dense("encoder.layer.{}.intermediate.dense"),
        "layer_{}/output": dense("encoder.layer.{}.output.dense"),
        "norm": norm("layernorm"),
    }


def load(name: str, config: dict[str, Any], size: int, dtype: Any) -> PretrainedNetwork:
    """The network for images of `size` pixels a side; 0 is the model's own size."""
    squash = Squash.of(hub.read_json(name, PROCESSOR), size)
    shape = transformer.Shape.of(config, epsilon=1e-12, activation="gelu")
    module = VisionTransformer(shape, config.get("patch_size", 16), dtype)
    side = transformer.patches_per_side(squash.size, module.patch)
    weights = hub.Checkpoint(name, prefix="vit.")
    params = lay_over(module, example_images(squash.size), names(side), weights)
    return PretrainedNetwork(module, params, squash)
