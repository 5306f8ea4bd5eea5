"""Losses for each example, unreduced and in log space. Classes are on the last axis."""

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike


def label_targets(labels: jax.Array, classes: int, smoothing: ArrayLike = 0.0) -> jax.Array:
    """One-hot `labels`, with the share `smoothing` spread evenly. A label of -1 gives zeros.

    Any other label that is no class gives NaN, since traced code cannot raise.
    """
    labels = jnp.asarray(labels, int)
    is_valid = (labels >= -1) & (labels < classes)
    targets = jnp.where(is_valid[..., None], jax.nn.one_hot(labels, classes), jnp.nan)
    return targets + smoothing * (targets.mean(-1, keepdims=True) - targets)


def _cross_entropy(logits: jax.Array, targets: jax.Array) -> jax.Array:
    """A class that is masked with a logit of -inf costs nothing, unless it is a target."""
    log_p = jax.nn.log_softmax(logits)
    return -(targets * jnp.where(jnp.isneginf(log_p) & (targets == 0), 0, log_p)).sum(-1)


def hard_loss(logits: jax.Array, labels: jax.Array, smoothing: ArrayLike = 0.0) -> jax.Array:
    """Cross-entropy against `labels` (Eq. 1 and 3). A label of -1 is none, and costs nothing."""
    if jnp.ndim(labels) >= jnp.ndim(logits):
        raise ValueError(f"labels {jnp.shape(labels)} must lack the last axis of {logits.shape}")
    return _cross_entropy(logits, label_targets(labels, logits.shape[-1], smoothing))


def soft_loss(logits: jax.Array, teacher_logits: jax.Array, temperature: ArrayLike) -> jax.Array:
    """`T² · CE(softmax(teacher / T), softmax(student / T))`, which is Eq. 2 at T = 1.

    The factor keeps the gradient's size about the same at every temperature.
    """
    targets = jax.nn.softmax(jax.lax.stop_gradient(teacher_logits) / temperature)
    return jnp.square(temperature) * _cross_entropy(logits / temperature, targets)


def distillation_loss(
    logits: jax.Array,
    teacher_logits: jax.Array,
    labels: jax.Array,
    alpha: ArrayLike,
    beta: ArrayLike,
    temperature: ArrayLike,
    smoothing: ArrayLike = 0.0,
) -> jax.Array:
    """`alpha · soft + beta · hard` (Eq. 4). An unlabelled example gets the soft term alone."""
    soft = soft_loss(logits, teacher_logits, temperature)
    return alpha * soft + beta * hard_loss(logits, labels, smoothing)


def vae_loss(
    decoded: jax.Array,
    target: jax.Array,
    mean: jax.Array,
    log_variance: jax.Array,
    kl_weight: ArrayLike,
) -> jax.Array:
    """`½‖target - decoded‖² + kl_weight · KL(N(mean, variance) ‖ N(0, I))`."""
    divergence = 0.5 * (jnp.square(mean) + jnp.expm1(log_variance) - log_variance).sum(-1)
    return optax.l2_loss(decoded, target).sum(-1) + kl_weight * divergence
