"""ResNet, with its batch statistics fixed and folded into the convolutions."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core.errors import require
from tagkd.models.hub import Checkpoint
from tagkd.models.layers import Dense, activation_type


def _convolve(x: jax.Array, width: int, size: int, stride: int, name: str, dtype: Any) -> jax.Array:
    if size == 1:  # A matrix product is faster than the same convolution on a CPU.
        return Dense(width, dtype, name=name)(x[:, ::stride, ::stride])
    return nn.Conv(width, (size, size), stride, padding=size // 2, dtype=x.dtype, name=name)(x)


class ResNet(nn.Module):
    """Maps normalised images [n, size, size, 3] to pooled features [n, widths[-1]]."""

    stem: int
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    bottleneck: bool
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        convolve = functools.partial(_convolve, dtype=self.dtype)
        x = nn.relu(convolve(images.astype(activation_type(self.dtype)), self.stem, 7, 2, "stem"))
        x = nn.max_pool(x, (3, 3), (2, 2), padding=((1, 1), (1, 1)))
        for stage, (width, depth) in enumerate(zip(self.widths, self.depths, strict=True)):
            for block in range(depth):
                name, stride = f"block_{stage}_{block}", 2 if stage and not block else 1
                if self.bottleneck:
                    layers = [(width // 4, 1, 1), (width // 4, 3, stride), (width, 1, 1)]
                else:
                    layers = [(width, 3, stride), (width, 3, 1)]
                y = x
                for index, layer in enumerate(layers):
                    y = convolve(nn.relu(y) if index else y, *layer, f"{name}_{index}")
                if x.shape != y.shape:
                    x = convolve(x, width, 1, stride, f"{name}_shortcut")
                x = nn.relu(x + y)
        return x.mean((1, 2), dtype=jnp.float32)


def _fold(weights: Checkpoint, at: str) -> dict[str, np.ndarray]:
    norm = weights.norm(f"{at}.normalization")
    scale = norm["scale"] / np.sqrt(weights[f"{at}.normalization.running_var"] + 1e-5)
    kernel = weights[f"{at}.convolution.weight"].transpose(2, 3, 1, 0) * scale
    return {
        "kernel": np.ascontiguousarray(kernel[0, 0] if len(kernel) == 1 else kernel),
        "bias": norm["bias"] - scale * weights[f"{at}.normalization.running_mean"],
    }


def load(
    config: dict[str, Any], weights: Checkpoint, size: int, dtype: Any
) -> tuple[nn.Module, dict[str, Any]]:
    """The network, which takes images of any size, and its pretrained parameters."""
    del size
    for option in ("downsample_in_first_stage", "downsample_in_bottleneck"):
        require(not config.get(option), f"ResNet models with {option} are not supported")
    bottleneck = config["layer_type"] == "bottleneck"
    params = {"stem": _fold(weights, "embedder.embedder")}
    for stage, depth in enumerate(config["depths"]):
        for block in range(depth):
            name, at = f"block_{stage}_{block}", f"encoder.stages.{stage}.layers.{block}"
            for index in range(3 if bottleneck else 2):
                params[f"{name}_{index}"] = _fold(weights, f"{at}.layer.{index}")
            if f"{at}.shortcut.convolution.weight" in weights:
                params[f"{name}_shortcut"] = _fold(weights, f"{at}.shortcut")
    widths, depths = tuple(config["hidden_sizes"]), tuple(config["depths"])
    return ResNet(config["embedding_size"], widths, depths, bottleneck, dtype), params
