"""The compact model in Flax, for training. Its family has the same function in NumPy."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.data.packing import Packed
from tagkd.models.dropout import RowDropout
from tagkd.models.layers import Dense


class WeightedPacked(NamedTuple):
    """Packed rows of hashed features."""

    packed: Packed
    weights: Any  # [rows, length]; what each feature counts for in its photo's sum.


class HashedBag(nn.Module):
    """Logits of (public, private) from a weighted sum of embeddings and one hidden layer."""

    buckets: int
    width: int
    hidden: int
    dropout: float = 0.0  # Of whole features.

    @nn.compact
    def __call__(self, batch: WeightedPacked, keys: jax.Array | None = None) -> jax.Array:
        """Returns [rows, slots, 2]. `keys` [rows] turn dropout on."""
        packed = batch.packed
        weights = RowDropout(self.dropout)(batch.weights, keys)
        x = nn.Embed(self.buckets, self.width, name="features")(packed.tokens)
        members = jax.nn.one_hot(packed.segments, packed.starts.shape[1], axis=1)
        photos = (members * weights[:, None]) @ x
        return Dense(2, name="classifier")(jnp.tanh(Dense(self.hidden, name="hidden")(photos)))
