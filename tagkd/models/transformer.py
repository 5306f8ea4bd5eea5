"""The pre-norm transformer of ViT, DINOv2, SigLIP and OWL-ViT, and the patches that it reads."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core.errors import require, require_choice
from tagkd.models.hub import Checkpoint
from tagkd.models.layers import Dense, LayerNorm, attend, gelu
from tagkd.models.pretrained import WeightSource, dense, norm

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "gelu": gelu,
    "gelu_pytorch_tanh": functools.partial(nn.gelu, approximate=True),
    "quick_gelu": lambda x: x * nn.sigmoid(1.702 * x),
}


@dataclasses.dataclass(frozen=True)
class Shape:
    """The sizes of a transformer."""

    width: int
    depth: int
    heads: int
    hidden: int
    epsilon: float
    activation: str
    scaled_branches: bool = False  # Whether each branch of a block ends in a learnt scale.

    @classmethod
    def of(cls, config: dict[str, Any], epsilon: float, activation: str) -> "Shape":
        """Reads a `config.json`, which may leave out whatever is as in the base model."""
        shape = cls(
            width=config.get("hidden_size", 768),
            depth=config.get("num_hidden_layers", 12),
            heads=config.get("num_attention_heads", 12),
            hidden=config.get("intermediate_size", 3072),
            epsilon=config.get("layer_norm_eps", epsilon),
            activation=config.get("hidden_act", activation),
        )
        require_choice("activation in the model's config.json", shape.activation, ACTIVATIONS)
        return shape


def feed_forward(x: jax.Array, shape: Shape, dtype: Any) -> jax.Array:
    """A block's second branch. Its layers belong to the compact module that calls it."""
    normed = LayerNorm(shape.epsilon, name="mlp_norm")(x)
    hidden = ACTIVATIONS[shape.activation](Dense(shape.hidden, dtype, name="intermediate")(normed))
    return Dense(shape.width, dtype, name="output")(hidden)


class Block(nn.Module):
    """One pre-norm transformer block."""

    shape: Shape
    dtype: Any

    @nn.compact
    def __call__(
        self, x: jax.Array, only: slice | None = None, mask: jax.Array | None = None
    ) -> jax.Array:
        """Maps `x` [rows, length, width]. With `only`, computes just those positions."""
        shape = self.shape
        width = self.shape.width
        scales: Any = (1, 1)
        if shape.scaled_branches:
            scales = self.param("scales", nn.initializers.ones, (2, width)).astype(x.dtype)
        normed = LayerNorm(shape.epsilon, name="attention_norm")(x)
        project = Dense(3 * width, self.dtype, name="qkv")
        if only is None:
            query, key, value = jnp.split(project(normed), 3, axis=-1)
        else:
            key, value = jnp.split(project(normed, slice(width, None)), 2, axis=-1)
            query = project(normed[:, only], slice(width))
            x = x[:, only]
        mixed = attend(query, key, value, shape.heads, mask)
        x += scales[0] * Dense(width, self.dtype, name="attention_output")(mixed)
        return x + scales[1] * feed_forward(x, shape, self.dtype)


# Under `jit`, equal blocks are traced once. That saves a second at the start of each scan.
@functools.partial(jax.jit, static_argnames="block")
def _initial_block(key: jax.Array, block: Block) -> Any:
    return block.init(key, jnp.zeros((1, 1, block.shape.width)))["params"]


@functools.partial(jax.jit, static_argnames="block")
def _whole_block(block: Block, params: Any, x: jax.Array, mask: jax.Array | None) -> Any:
    return block.apply({"params": params}, x, None, mask)


def encode(
    tower: nn.Module,
    x: jax.Array,
    shape: Shape,
    dtype: Any,
    only: slice | None = None,
    mask: jax.Array | None = None,
) -> jax.Array:
    """All the blocks, as layers of the compact module `tower`, which sows what each one gives.

    With `only`, the result has just those positions, which spares the last block most of its work.
    """
    block = Block(shape, dtype, parent=None)
    for depth in range(shape.depth):
        params = tower.param(f"layer_{depth}", _initial_block, block)
        if only is not None and depth == shape.depth - 1:
            return block.apply({"params": params}, x, only, mask)  # type: ignore[return-value]
        x = _whole_block(block, params, x, mask)
        tower.sow("intermediates", "states", x)
    return x


def clip_block_names(tower: str) -> dict[str, WeightSource]:
    """Where the blocks of a tower are in a checkpoint of CLIP, or of a model that follows it."""
    layer = tower + ".encoder.layers.{}"
    return {
        "layer_{}/attention_norm": norm(f"{layer}.layer_norm1"),
        "layer_{}/qkv": dense(
            f"{layer}.self_attn.q_proj", f"{layer}.self_attn.k_proj", f"{layer}.self_attn.v_proj"
        ),
        "layer_{}/attention_output": dense(f"{layer}.self_attn.out_proj"),
        "layer_{}/mlp_norm": norm(f"{layer}.layer_norm2"),
        "layer_{}/intermediate": dense(f"{layer}.mlp.fc1"),
        "layer_{}/output": dense(f"{layer}.mlp.fc2"),
    }


def patches_of(images: jax.Array, patch: int) -> jax.Array:
    """Cuts images [n, size, size, 3] into whole patches [n, patches, patch · patch · 3]."""
    count = len(images)
    side = images.shape[1] // patch
    grid = images[:, : side * patch, : side * patch].reshape(count, side, patch, side, patch, 3)
    return grid.swapaxes(2, 3).reshape(count, side**2, -1)


def patches_per_side(size: int, patch: int, trained_size: int = 0) -> int:
    """How many patches span an image. Only a model's own size may leave a rim of pixels unseen."""
    require(
        size % patch == 0 or size == trained_size,
        f"the image size must be a multiple of {patch}, not {size}",
    )
    return size // patch


def read_patch_layer(weights: Checkpoint, key: str, has_bias: bool = True) -> dict[str, np.ndarray]:
    """The convolution that embeds patches, as a linear layer on `patches_of`."""
    kernel = weights[f"{key}.weight"]
    return {
        "kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)),
        "bias": weights[f"{key}.bias"] if has_bias else np.zeros(len(kernel), np.float32),
    }


def read_positions(weights: Checkpoint, key: str, side: int, leading: int = 0) -> np.ndarray:
    """The position vectors of `leading` tokens that are no patches, then of a grid of `side`."""
    table = weights[key]
    table = table.reshape(-1, table.shape[-1])
    stored_side = round((len(table) - leading) ** 0.5)
    grid = table[leading:].reshape(stored_side, stored_side, -1)
    resize = bicubic(stored_side, side)
    grid = np.einsum("ia,jb,abd->ijd", resize, resize, grid, optimize=True)
    return np.concatenate([table[:leading], grid.reshape(side**2, -1)], dtype=np.float32)


def bicubic(source: int, target: int) -> np.ndarray:
    """The [target, source] matrix of PyTorch's bicubic resize, whose kernel is not JAX's."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    distance = np.abs(centres[:, None] - taps)
    slope = -0.75  # Of Keys's cubic, at a distance of one.
    near = ((slope + 2) * distance - slope - 3) * distance**2 + 1
    far = slope * (((distance - 5) * distance + 8) * distance - 4)
    matrix = np.zeros((target, source))
    cells = (np.arange(target)[:, None], taps.clip(0, source - 1))
    np.add.at(matrix, cells, np.where(distance <= 1, near, far))
    return matrix
