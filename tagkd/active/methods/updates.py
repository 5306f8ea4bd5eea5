"""The passive-aggressive update: the least change that makes a labelled photo's `p_y ≥ 1 - ε`."""

import dataclasses
import math

import jax
import jax.numpy as jnp

from tagkd.active.methods.criteria import entropy

# Eq. 4 divides by p_y, and each overshoot makes the next larger. This keeps it within float32.
_LARGEST_STEP = 1e6


def class_log_odds(logits: jax.Array, label: jax.Array) -> jax.Array:
    """`logit(p_label)`, computed without forming the probability."""
    return logits[label] - jax.nn.logsumexp(logits, where=jnp.arange(len(logits)) != label)


def exact_step(log_odds: jax.Array, epsilon: float) -> jax.Array:
    """Eq. 3 solved exactly: `max(0, logit(1 - ε) - logit(p))`."""
    return jnp.maximum(0, math.log((1 - epsilon) / epsilon) - log_odds)


def linearised_step(log_odds: jax.Array, epsilon: float) -> jax.Array:
    """Eq. 4: `max(0, 1 - ε - p) / (p (1 - p))`. It overshoots badly when `p` is small."""
    p = jax.nn.sigmoid(log_odds)
    return jnp.where(p < 1 - epsilon, (1 - epsilon - p) / (p * (1 - p)), 0)


STEPS = {"exact": exact_step, "linearised": linearised_step}


@dataclasses.dataclass(frozen=True)
class Update:
    """A rule for how far to move, with an optional cap."""

    rule: str = "exact"
    epsilon: float = 0.05
    max_step: float = 0.0  # 0 is no cap.

    def step(self, logits: jax.Array, label: jax.Array) -> jax.Array:
        """What to add to the photo's logit of `label`."""
        step = STEPS[self.rule](class_log_odds(logits, label), self.epsilon)
        return jnp.minimum(step, self.max_step or _LARGEST_STEP)

    def __call__(self, weights: jax.Array, theta: jax.Array, label: jax.Array) -> jax.Array:
        """`weights` [width, classes] after one photo, whose `theta` [width] holds the bias."""
        step = self.step(theta @ weights, label)
        return weights.at[:, label].add(step * theta / (theta @ theta))


def expected_entropy(
    theta: jax.Array, weights: jax.Array, pool: jax.Array, update: Update
) -> jax.Array:
    """Eq. 2: the mean entropy over `pool` [n, width] that labelling `theta` is expected to leave.

    An update moves one class's logit, and leaves the others' proportions as they are. So the
    entropy splits into that of "this class or not", and a fixed one among the rest.
    """
    own = theta @ weights
    logits = pool @ weights
    reach = pool @ theta / (theta @ theta)  # How far each logit moves, for a step of 1.

    def if_label(label: jax.Array) -> jax.Array:
        before = jax.vmap(class_log_odds, (0, None))(logits, label)
        p = jax.nn.sigmoid(before + update.step(own, label) * reach)
        rest = jax.vmap(entropy)(logits.at[:, label].set(-jnp.inf))
        return (jax.scipy.special.entr(p) + jax.scipy.special.entr(1 - p) + (1 - p) * rest).mean()

    return jax.nn.softmax(own) @ jax.vmap(if_label)(jnp.arange(len(own)))
