"""How much a label for a photo is worth: from logits [..., classes] to scores [...].

Higher is always better.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

Criterion = Callable[[jax.Array], jax.Array]


def entropy(logits: jax.Array) -> jax.Array:
    """`-Σ p log p` (the paper's case 1)."""
    log_p = jax.nn.log_softmax(logits)
    return -(jnp.exp(log_p) * jnp.where(jnp.isneginf(log_p), 0, log_p)).sum(-1)


def margin(logits: jax.Array) -> jax.Array:
    """Minus the gap between the two highest probabilities (case 2)."""
    p = jax.nn.softmax(logits)
    is_top = jnp.arange(p.shape[-1]) == p.argmax(-1, keepdims=True)
    return jnp.where(is_top, 0, p).max(-1) - p.max(-1)


def gradient(logits: jax.Array) -> jax.Array:
    """`-log max_i ‖v‖ / v_i` with `v = exp(logits)` (case 3)."""
    return logits.min(-1) - 0.5 * jax.nn.logsumexp(2 * logits, axis=-1)


def least_confident(logits: jax.Array) -> jax.Array:
    """Minus the highest probability."""
    return -jax.nn.softmax(logits).max(-1)


def variance(logits: jax.Array) -> jax.Array:
    """`Σ p (1 - p)`."""
    p = jax.nn.softmax(logits)
    return (p * (1 - p)).sum(-1)


def indifferent(logits: jax.Array) -> jax.Array:
    """The same for every photo. Ties are broken by seed, so the queries are random."""
    return jnp.zeros(logits.shape[:-1], logits.dtype)


CRITERIA: dict[str, Criterion] = {
    "entropy": entropy,
    "margin": margin,
    "gradient": gradient,
    "least_confident": least_confident,
    "variance": variance,
    "random": indifferent,
}
