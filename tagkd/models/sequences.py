"""Lets a module that reads packed rows take plain token ids and a mask too."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from tagkd.data.packing import Packed


def as_packed(
    tokens: Packed | jax.Array, mask: jax.Array | None
) -> tuple[Packed, Callable[[jax.Array], jax.Array]]:
    """Rows for `tokens` [..., length], and the function from [rows, slots, width] to [..., width].

    `mask` is true on real tokens, and None means that all are. Packed rows stay as they are.
    """
    if isinstance(tokens, Packed):
        return tokens, lambda outputs: outputs
    *leading, length = tokens.shape
    is_real = jnp.broadcast_to(True if mask is None else mask, tokens.shape).astype(bool)
    is_real = is_real.reshape(-1, length)
    packed = Packed(
        tokens=jnp.where(is_real, tokens.reshape(-1, length), 0),
        segments=jnp.where(is_real, 0, -1),
        positions=jnp.maximum(is_real.cumsum(axis=1) - 1, 0),
        starts=is_real.argmax(axis=1, keepdims=True),
        indices=jnp.arange(len(is_real))[:, None],
    )
    return packed, lambda outputs: outputs.reshape(*leading, outputs.shape[-1])
