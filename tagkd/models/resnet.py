"""ResNet, with its batch statistics fixed and folded into the convolutions."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core.errors import require
from tagkd.models import hub
from tagkd.models.image_network import PretrainedNetwork, example_images
from tagkd.models.layers import Dense, activation_type
from tagkd.models.preprocessing import PROCESSOR, CentreCrop
from tagkd.models.pretrained import WeightSource, lay_over


class _Convolution(NamedTuple):
    width: int
    size: int
    stride: int = 1


class ResNet(nn.Module):
    """Maps normalised images [n, size, size, 3] to pooled features [n, widths[-1]]."""

    stem: int
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    bottleneck: bool
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        x = images.astype(activation_type(self.dtype))
        x = nn.relu(self._convolve(x, _Convolution(self.stem, size=7, stride=2), "stem"))
        x = nn.max_pool(x, (3, 3), (2, 2), padding=((1, 1), (1, 1)))
        for stage, (width, depth) in enumerate(zip(self.widths, self.depths, strict=True)):
            for block in range(depth):
                stride = 2 if stage > 0 and block == 0 else 1
                x = self._block(x, width, stride, f"block_{stage}_{block}")
        return x.mean((1, 2), dtype=jnp.float32)

    @nn.nowrap
    def _block(self, x: jax.Array, width: int, stride: int, name: str) -> jax.Array:
        if self.bottleneck:
            layers = [
                _Convolution(width // 4, size=1),
                _Convolution(width // 4, size=3, stride=stride),
                _Convolution(width, size=1),
            ]
        else:
            layers = [_Convolution(width, size=3, stride=stride), _Convolution(width, size=3)]
        branch = self._convolve(x, layers[0], f"{name}_0")
        for index, layer in enumerate(layers[1:], start=1):
            branch = self._convolve(nn.relu(branch), layer, f"{name}_{index}")
        if stride > 1 or x.shape[-1] != width:
            x = self._convolve(x, _Convolution(width, size=1, stride=stride), f"{name}_shortcut")
        return nn.relu(x + branch)

    @nn.nowrap
    def _convolve(self, x: jax.Array, layer: _Convolution, name: str) -> jax.Array:
        width, size, stride = layer
        if size == 1:  # A matrix product is faster than the same convolution on a CPU.
            return Dense(width, self.dtype, name=name)(x[:, ::stride, ::stride])
        return nn.Conv(width, (size, size), stride, padding=size // 2, dtype=x.dtype, name=name)(x)


def _read_folded(weights: hub.Checkpoint, at: str) -> dict[str, np.ndarray]:
    norm = weights.norm(f"{at}.normalization")
    scale = norm["scale"] / np.sqrt(weights[f"{at}.normalization.running_var"] + 1e-5)
    kernel = weights[f"{at}.convolution.weight"].transpose(2, 3, 1, 0) * scale
    return {
        "kernel": np.ascontiguousarray(kernel[0, 0] if len(kernel) == 1 else kernel),
        "bias": norm["bias"] - scale * weights[f"{at}.normalization.running_mean"],
    }


_NAMES = {
    "stem": WeightSource(_read_folded, "embedder.embedder"),
    "block_{}_{}_{}": WeightSource(_read_folded, "encoder.stages.{}.layers.{}.layer.{}"),
    "block_{}_{}_shortcut": WeightSource(_read_folded, "encoder.stages.{}.layers.{}.shortcut"),
}


def load(name: str, config: dict[str, Any], size: int, dtype: Any) -> PretrainedNetwork:
    """The network for images of `size` pixels a side; 0 is the model's own size."""
    for option in ("downsample_in_first_stage", "downsample_in_bottleneck"):
        require(not config.get(option), f"ResNet models with {option} are not supported")
    crop = CentreCrop.of(hub.read_json(name, PROCESSOR), size)
    module = ResNet(
        stem=config["embedding_size"],
        widths=tuple(config["hidden_sizes"]),
        depths=tuple(config["depths"]),
        bottleneck=config["layer_type"] == "bottleneck",
        dtype=dtype,
    )
    weights = hub.Checkpoint(name, prefix="resnet.")
    return PretrainedNetwork(
        module, lay_over(module, example_images(crop.size), _NAMES, weights), crop
    )
