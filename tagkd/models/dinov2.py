"""DINOv2: a vision transformer whose final `[CLS]` state describes a photo."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core.errors import require
from tagkd.models.hub import Checkpoint
from tagkd.models.layers import Dense, LayerNorm, activation_type, attend, gelu


class Block(nn.Module):
    """One pre-norm transformer block, with a learnt scale on each branch."""

    heads: int
    hidden: int
    epsilon: float
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array, first_only: bool) -> jax.Array:
        width = x.shape[-1]
        scales = self.param("scales", nn.initializers.ones, (2, width)).astype(x.dtype)
        normed = LayerNorm(self.epsilon, name="attention_norm")(x)
        project = Dense(3 * width, self.dtype, name="qkv")
        if first_only:
            key, value = jnp.split(project(normed, slice(width, None)), 2, axis=-1)
            x, query = x[:, :1], project(normed[:, :1], slice(width))
        else:
            query, key, value = jnp.split(project(normed), 3, axis=-1)
        mixed = attend(query, key, value, self.heads)
        x += scales[0] * Dense(width, self.dtype, name="attention_output")(mixed)
        normed = LayerNorm(self.epsilon, name="mlp_norm")(x)
        hidden = gelu(Dense(self.hidden, self.dtype, name="intermediate")(normed))
        return x + scales[1] * Dense(width, self.dtype, name="output")(hidden)


class Dinov2(nn.Module):
    """Maps normalised images [n, size, size, 3] to features [n, width]."""

    width: int
    depth: int
    heads: int
    hidden: int
    patch: int
    epsilon: float
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        count, side = len(images), images.shape[1] // self.patch
        patches = images.reshape(count, side, self.patch, side, self.patch, 3).swapaxes(2, 3)
        x = Dense(self.width, self.dtype, name="patches")(patches.reshape(count, side**2, -1))
        first = self.param("cls", nn.initializers.zeros, (1, 1, self.width))
        x = jnp.concatenate([first.repeat(count, axis=0), x], axis=1)
        x += self.param("positions", nn.initializers.zeros, x.shape[1:])
        x = x.astype(activation_type(self.dtype))
        for depth in range(self.depth):
            block = Block(self.heads, self.hidden, self.epsilon, self.dtype, name=f"layer_{depth}")
            x = block(x, first_only=depth == self.depth - 1)
        return LayerNorm(self.epsilon, name="norm")(x[:, 0].astype(jnp.float32))


def _bicubic(source: int, target: int) -> np.ndarray:
    """The [target, source] matrix of PyTorch's bicubic resize, whose kernel is not JAX's."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    t, a = np.abs(centres[:, None] - taps), -0.75
    weights = np.where(t <= 1, ((a + 2) * t - a - 3) * t**2 + 1, a * (((t - 5) * t + 8) * t - 4))
    matrix = np.zeros((target, source))
    np.add.at(matrix, (np.arange(target)[:, None], taps.clip(0, source - 1)), weights)
    return matrix


def _resize_positions(table: np.ndarray, side: int) -> np.ndarray:
    stored = round((len(table) - 1) ** 0.5)
    resize, grid = _bicubic(stored, side), table[1:].reshape(stored, stored, -1)
    grid = np.einsum("ia,jb,abd->ijd", resize, resize, grid, optimize=True)
    return np.concatenate([table[:1], grid.reshape(side**2, -1)], dtype=np.float32)


def load(
    config: dict[str, Any], weights: Checkpoint, size: int, dtype: Any
) -> tuple[nn.Module, dict[str, Any]]:
    """The network for images of `size` pixels a side, and its pretrained parameters."""
    width, patch = config["hidden_size"], config["patch_size"]
    require(not config.get("use_swiglu_ffn"), "DINOv2 models with SwiGLU layers are not supported")
    require(size % patch == 0, f"the image size must be a multiple of {patch}, not {size}")
    projection = "embeddings.patch_embeddings.projection"
    params: dict[str, Any] = {
        "patches": {
            "kernel": weights[f"{projection}.weight"].transpose(2, 3, 1, 0).reshape(-1, width),
            "bias": weights[f"{projection}.bias"],
        },
        "cls": weights["embeddings.cls_token"],
        "positions": _resize_positions(weights["embeddings.position_embeddings"][0], size // patch),
        "norm": weights.norm("layernorm"),
    }
    for depth in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{depth}"
        params[f"layer_{depth}"] = {
            "scales": np.stack([weights[f"{at}.layer_scale{i}.lambda1"] for i in (1, 2)]),
            "attention_norm": weights.norm(f"{at}.norm1"),
            "qkv": weights.dense(
                *(f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))
            ),
            "attention_output": weights.dense(f"{at}.attention.output.dense"),
            "mlp_norm": weights.norm(f"{at}.norm2"),
            "intermediate": weights.dense(f"{at}.mlp.fc1"),
            "output": weights.dense(f"{at}.mlp.fc2"),
        }
    module = Dinov2(
        width=width,
        depth=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        hidden=int(width * config["mlp_ratio"]),
        patch=patch,
        epsilon=config["layer_norm_eps"],
        dtype=dtype,
    )
    return module, params
