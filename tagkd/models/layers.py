"""The pieces that our transformers share, in the forms that XLA compiles best."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


@jax.custom_vjp
def matmul(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`x @ kernel` for matrices, with a kernel gradient that is fast on a CPU."""
    return x @ kernel


def _matmul_backward(
    inputs: tuple[jax.Array, jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = inputs
    transposed = x.T
    if jax.default_backend() == "cpu":
        # XLA sends a product whose left side is transposed to a slower library. The barrier
        # makes it write the transpose out, which costs less than it saves.
        transposed = jax.lax.optimization_barrier(transposed)
    return cotangent @ kernel.T, transposed @ cotangent


matmul.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _matmul_backward)


class Dense(nn.Module):
    """An affine map that can compute a part of its outputs alone."""

    features: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, outputs: slice = slice(None)) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.normal(0.02), (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        flat = x.reshape(-1, x.shape[-1]).astype(self.dtype)
        y = matmul(flat, kernel[:, outputs].astype(self.dtype)) + bias[outputs].astype(self.dtype)
        return y.reshape(*x.shape[:-1], -1)


class LayerNorm(nn.Module):
    """Layer normalisation, computed in float32 and returned in the type of its input."""

    epsilon: float

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        centred = x.astype(jnp.float32) - x.mean(-1, keepdims=True, dtype=jnp.float32)
        variance = jnp.square(centred).mean(-1, keepdims=True)
        return (centred * jax.lax.rsqrt(variance + self.epsilon) * scale + bias).astype(x.dtype)


def gelu(x: jax.Array) -> jax.Array:
    """The exact GELU. `jax.nn.gelu` uses `erfc`, which is several times slower on a CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))


def attend(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    heads: int,
    mask: jax.Array | None = None,
    drop: Callable[[jax.Array], jax.Array] = lambda weights: weights,
) -> jax.Array:
    """Multi-head attention of [rows, n, width] on [rows, m, width], under `mask` [rows, n, m]."""

    def by_head(x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)

    scaled = by_head(query) * (query.shape[-1] // heads) ** -0.5
    scores = jnp.einsum("rhnd,rhmd->rhnm", scaled, by_head(key)).astype(jnp.float32)
    if mask is not None:
        scores = jnp.where(mask[:, None], scores, -1e9)
    # The softmax's division comes last, where there are fewer numbers to divide.
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    mixed = drop(weights.astype(value.dtype)) @ by_head(value) / weights.sum(-1, keepdims=True)
    return mixed.astype(value.dtype).swapaxes(1, 2).reshape(query.shape)
