"""TagCNN: Kim's (2014) sentence classifier over tag vectors."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.data.packing import Packed
from tagkd.models.dropout import RowDropout
from tagkd.models.layers import Dense
from tagkd.models.sequences import as_packed


def _ahead(x: jax.Array, offset: int, fill: int) -> jax.Array:
    """Column `i` of the result is column `i + offset` of `x`, or `fill` past the end."""
    padding = [(0, 0), (0, offset)] + [(0, 0)] * (x.ndim - 2)
    return jnp.pad(x, padding, constant_values=fill)[:, offset:]


class TagCNN(nn.Module):
    """Logits from convolutions of several widths and max pooling.

    A window starts at each tag, and reads zeros past the end of that photo's tags.
    """

    vocabulary_size: int
    vector_size: int
    widths: tuple[int, ...] = (3, 4, 5)
    filters: int = 100
    dropout: float = 0.5
    dtype: Any = jnp.float32
    classes: int = 2  # For privacy, public and then private.

    @property
    def filter_names(self) -> list[str]:
        """The name of each width's layer."""
        return [f"width_{width}" for width in self.widths]

    @nn.compact
    def __call__(
        self,
        tokens: Packed | jax.Array,
        mask: jax.Array | None = None,
        *,
        keys: jax.Array | None = None,  # They turn dropout on.
    ) -> jax.Array:
        """Maps `tokens` and `mask` [..., length] to logits [..., classes]."""
        batch, unpacked = as_packed(tokens, mask)
        x = nn.Embed(self.vocabulary_size, self.vector_size, name="words")(batch.tokens)
        taps = []
        for offset in range(max(self.widths)):
            same_photo = _ahead(batch.segments, offset, -1) == batch.segments
            taps.append(_ahead(x, offset, 0) * same_photo[..., None])
        maps = []
        for width, name in zip(self.widths, self.filter_names, strict=True):
            windows = jnp.concatenate(taps[:width], -1)
            maps.append(Dense(self.filters, self.dtype, name=name)(windows))
        features = jnp.concatenate(maps, -1).astype(jnp.float32)
        pool = functools.partial(jax.ops.segment_max, num_segments=batch.starts.shape[1])
        # It leaves out the padding, whose segment is -1, and gives an empty slot minus infinity.
        pooled = nn.relu(jax.vmap(pool)(features, batch.segments))
        dropped = RowDropout(self.dropout)(pooled, keys)
        return unpacked(Dense(self.classes, name="classifier")(dropped))
