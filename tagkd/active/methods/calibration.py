"""Makes the default's probabilities true, though its labels are of the hardest photos."""

import jax
import jax.numpy as jnp

from tagkd.active.methods.evidence import ABSENT

_SCALE_SPREAD = 0.25  # The prior's standard deviation for the logarithm of a factor.
_WRONG_KEY = 1e-3  # The chance of any label by mistake, which bounds what one label can do.
_BISECTIONS = 12


def mean_gap(logits: jax.Array) -> jax.Array:
    """How far the top logit is above the next, on average. It is at least a little."""
    first = jnp.arange(logits.shape[1]) == logits.argmax(axis=1, keepdims=True)
    gaps = logits.max(axis=1) - jnp.where(first, ABSENT, logits).max(axis=1)
    return jnp.maximum(gaps.mean(), 1)


def factor_from_labels(
    logits: jax.Array, votes: jax.Array, labels: jax.Array, guess: jax.Array
) -> jax.Array:
    """The posterior mean of `s` in `softmax(s · logits + votes)`, from a log-normal about `guess`.

    Queries go by the votes too. Without them, the labels would make the logits look worse than
    they are. All arrays are [n, classes], and `labels` is one-hot, or zeros where there is none.
    """

    def log_posterior(shift: jax.Array) -> jax.Array:
        beliefs = jax.nn.softmax(guess * jnp.exp(shift) * logits + votes)
        fit = (labels * jnp.log(beliefs + _WRONG_KEY)).sum()
        return fit - 0.5 * jnp.square(shift / _SCALE_SPREAD)

    grid = jnp.linspace(-1.5, 1.5, 31)
    return guess * jax.nn.softmax(jax.lax.map(log_posterior, grid)) @ jnp.exp(grid)


def factor_for_confidence(logits: jax.Array, confidence: jax.Array) -> jax.Array:
    """The factor on `logits` [n, classes] that gives the top class that mean probability."""

    def halve(turn: jax.Array, shift: jax.Array) -> jax.Array:
        found = jax.nn.softmax(jnp.exp(shift) * logits).max(axis=1).mean()
        return shift + jnp.where(found > confidence, -1.0, 1.0) * 0.5**turn

    return jnp.exp(jax.lax.fori_loop(0, _BISECTIONS, halve, jnp.zeros(())))
