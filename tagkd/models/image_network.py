"""What the file of an image network provides: its module, parameters and preprocessing."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.models.preprocessing import Preprocessing


class PretrainedNetwork(NamedTuple):
    """An image network as it was published."""

    module: nn.Module  # From normalised images [n, size, size, 3] to features [n, width].
    params: dict[str, Any]
    preprocessing: Preprocessing


def example_images(size: int) -> jax.ShapeDtypeStruct:
    """The shape of a batch of one image, from which a module's parameters get theirs."""
    return jax.ShapeDtypeStruct((1, size, size, 3), jnp.float32)
