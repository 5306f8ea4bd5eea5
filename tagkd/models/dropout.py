"""Dropout whose mask is a cheap hash of each row's own key.

Threefry costs more on a CPU than the arithmetic around it, and cannot be fused into it. A key per
row also makes the mask independent of how rows are divided among devices.
"""

import math
import zlib

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


def _mix(bits: jax.Array) -> jax.Array:
    """The 32-bit finaliser of MurmurHash3."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def row_keys(keys: jax.Array, rows: int) -> jax.Array:
    """A key for each row, from one key for all of them, or from one for each."""
    if not jax.dtypes.issubdtype(keys.dtype, jax.dtypes.prng_key):
        keys = jax.random.wrap_key_data(keys)
    return keys.ravel() if keys.ndim else jax.random.split(keys, rows)


class RowDropout(nn.Module):
    """Inverted dropout of `x` [rows, ...] by `row_keys`; the identity without keys."""

    rate: float

    def __call__(self, x: jax.Array, keys: jax.Array | None) -> jax.Array:
        if keys is None or self.rate == 0:
            return x
        site = np.uint32(zlib.crc32("/".join(self.path).encode()))
        seeds = _mix(jax.random.key_data(row_keys(keys, len(x)))[:, 0] ^ site)
        counts = jnp.arange(math.prod(x.shape[1:]), dtype=jnp.uint32).reshape(x.shape[1:])
        bits = _mix(counts * np.uint32(0x9E3779B1) + jnp.expand_dims(seeds, range(1, x.ndim)))
        return jnp.where(bits >= np.uint32(self.rate * 2**32), x * (1 / (1 - self.rate)), 0)
