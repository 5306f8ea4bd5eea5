"""The default's linear classifier: prototypes, and logistic regression from them.

`rows` is this device's share of the embedded photos. Every other array covers the whole pool.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.active import shards
from tagkd.active.methods.evidence import ABSENT

_CURVATURE = 0.25  # Of cross-entropy, at most, along one class's logit.
_OFFSET_SPREAD = 2.0  # The prior's standard deviation for the rest's offset.


class LinearFit(NamedTuple):
    """A classifier, and what it would say of each photo had it not learnt from that photo."""

    weights: Any  # [width, classes]
    held_out: Any  # [photos, classes]


def whitening(gram: np.ndarray, ridge: float) -> np.ndarray:
    """The metric `(G / λ + ridge I)⁻¹` [width, width], which leaves out the bias.

    `λ = tr G² / tr G` is the variance of a typical direction, so `ridge` suits any features.
    """
    features = gram[:-1, :-1].astype(np.float64)
    typical = max(np.square(features).sum(), 1e-12) / max(np.trace(features), 1e-12)
    metric = np.linalg.inv(features / typical + ridge * np.eye(len(features)))
    return np.pad(metric, (0, 1)).astype(np.float32)


def prototypes(
    rows: jax.Array, metric: jax.Array, lengths: jax.Array, shares: jax.Array
) -> LinearFit:
    """`x · m / ‖m‖` under `metric`, where a class's `m` is `Σ_n shares_n x_n`.

    A prototype's length does not depend on its class's size, so one label can found a class.
    `lengths` [photos] is `‖x‖²`, with which a photo's own share comes out again in closed form.
    """
    sums = shards.correlate(rows, shares)
    directions = metric @ sums
    squares = (sums * directions).sum(axis=0)
    products = shards.gather(rows @ directions, len(shares))
    own = shares * lengths[:, None]
    without_own = jnp.maximum(squares - 2 * shares * products + shares * own, 0)
    floor = 1e-3  # A class with next to no photos has next to no prototype.
    return LinearFit(
        directions / jnp.sqrt(squares + floor), (products - own) / jnp.sqrt(without_own + floor)
    )


def sharpened(fit: LinearFit, present: jax.Array, sharpness: float) -> LinearFit:
    """`fit`, scaled so that a photo's top logit is `sharpness` above its mean one, on average."""
    top = fit.held_out.max(axis=1, where=present, initial=ABSENT)
    lead = (top - fit.held_out.mean(axis=1, where=present)).mean()
    scale = jnp.where(lead > 1e-4, sharpness / lead, 0)  # Rounding error is not evidence.
    return LinearFit(scale * fit.weights, jnp.where(present, scale * fit.held_out, ABSENT))


def rest_offset(
    logits: jax.Array, votes: jax.Array, weights: jax.Array, rest: jax.Array
) -> jax.Array:
    """What to add to the logit of `rest`, whose share may be anything from none to nearly all.

    It is the posterior mean under `Σ_n weights_n log Σ_c p_nc exp(votes_nc)`, where `votes` is the
    log-likelihood of a photo's label or its votes.
    """

    def log_odds(values: jax.Array) -> jax.Array:
        others = jax.nn.logsumexp(jnp.where(rest, 2 * ABSENT, values), axis=1)
        return values.sum(axis=1, where=rest) - others

    before = log_odds(logits)
    after = log_odds(logits + votes).clip(-30, 30)  # Beyond that, float32 would lose the offset.

    def log_posterior(offset: jax.Array) -> jax.Array:
        gains = jax.nn.softplus(after + offset) - jax.nn.softplus(after)
        gains -= jax.nn.softplus(before + offset) - jax.nn.softplus(before)
        return weights @ gains - 0.5 * jnp.square(offset / _OFFSET_SPREAD)

    grid = jnp.linspace(-6, 6, 25)
    return jax.nn.softmax(jax.lax.map(log_posterior, grid)) @ grid


def logistic(
    rows: jax.Array,
    start: jax.Array,
    targets: jax.Array,
    weights: jax.Array,
    present: jax.Array,
    gram: jax.Array,
    penalty: float,
    steps: int,
) -> jax.Array:
    """Minimises `Σ_n weights_n CE(targets_n, x_n W) + penalty / 2 ‖W - start‖²`, from `start`.

    The steps are Newton's, with Nesterov's momentum. Their curvature is fixed, and comes from
    `gram`, which is `Σ_n weights_n x_n x_nᵀ`.
    """
    curvature = jax.scipy.linalg.cho_factor(_CURVATURE * gram + penalty * jnp.eye(len(gram)))

    def step(turn: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        last, ahead = carry
        logits = jnp.where(present, shards.gather(rows @ ahead, len(targets)), ABSENT)
        errors = weights[:, None] * (jax.nn.softmax(logits) - targets)
        gradient = shards.correlate(rows, errors) + penalty * (ahead - start)
        new = ahead - jax.scipy.linalg.cho_solve(curvature, gradient)
        return new, new + turn / (turn + 3) * (new - last)

    return jax.lax.fori_loop(0, steps, step, (start, start))[0]
