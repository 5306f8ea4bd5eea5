"""How much a label for one photo is worth, from its logits [classes]. Higher is always better."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

Criterion = Callable[[jax.Array], jax.Array]


def entropy(logits: jax.Array) -> jax.Array:
    """`-Σ p log p` (the paper's case 1)."""
    return jax.scipy.special.entr(jax.nn.softmax(logits)).sum()


def margin(logits: jax.Array) -> jax.Array:
    """Minus the gap between the two highest probabilities (case 2)."""
    p = jax.nn.softmax(logits)
    return jnp.where(jnp.arange(len(p)) == p.argmax(), 0, p).max() - p.max()


def gradient(logits: jax.Array) -> jax.Array:
    """`-log max_i ‖v‖ / v_i` with `v = exp(logits)` (case 3)."""
    return logits.min() - 0.5 * jax.nn.logsumexp(2 * logits)


def least_confident(logits: jax.Array) -> jax.Array:
    """Minus the highest probability."""
    return -jax.nn.softmax(logits).max()


def variance(logits: jax.Array) -> jax.Array:
    """`Σ p (1 - p)`."""
    p = jax.nn.softmax(logits)
    return (p * (1 - p)).sum()


def indifferent(logits: jax.Array) -> jax.Array:
    """The same for every photo. Ties are broken by seed, so the queries are random."""
    return jnp.zeros((), logits.dtype)


CRITERIA: dict[str, Criterion] = {
    "entropy": entropy,
    "margin": margin,
    "gradient": gradient,
    "least_confident": least_confident,
    "variance": variance,
    "random": indifferent,
}
