"""The passive-aggressive update: the least change that makes a labelled photo's `p_y ≥ 1 - ε`.

Leading axes broadcast. A label of -1 is none, and changes nothing.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from tagkd.active.methods.criteria import entropy
from tagkd.core.errors import require_choice
from tagkd.training.losses import label_targets

# Eq. 4 divides by p_y, and each overshoot makes the next larger. These keep it within float32.
_LARGEST_STEP = 1e6
_LEAST_LOG_ODDS = -20.0


def class_log_odds(logits: jax.Array, label: ArrayLike) -> jax.Array:
    """`logit(p_label)` from logits [..., classes]. Without a label, it is infinite."""
    is_own = jax.nn.one_hot(label, logits.shape[-1], dtype=bool)
    own = jnp.where(is_own, logits, 0).sum(-1)
    others = jax.nn.logsumexp(jnp.where(is_own, -jnp.inf, logits), axis=-1)
    return jnp.where(is_own.any(-1), own - others, jnp.inf)


def exact_step(log_odds: ArrayLike, epsilon: ArrayLike) -> jax.Array:
    """Eq. 3 solved exactly: `max(0, logit(1 - ε) - logit(p))`."""
    return jax.nn.relu(-jax.scipy.special.logit(epsilon) - log_odds)


def linearised_step(log_odds: ArrayLike, epsilon: ArrayLike) -> jax.Array:
    """Eq. 4: `max(0, 1 - ε - p) / (p (1 - p))`. It overshoots badly when `p` is small."""
    is_short = jax.nn.sigmoid(log_odds) < 1 - epsilon
    p = jax.nn.sigmoid(jnp.where(is_short, jnp.maximum(log_odds, _LEAST_LOG_ODDS), 0))
    return jnp.where(is_short, (1 - epsilon - p) / (p * (1 - p)), 0)


STEPS = {"exact": exact_step, "linearised": linearised_step}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Update:
    """A rule for how far to move, with an optional cap. It is a pytree of its two numbers."""

    rule: str = dataclasses.field(default="exact", metadata={"static": True})
    epsilon: ArrayLike = 0.05
    max_step: ArrayLike = 0.0  # 0 is no cap.

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, STEPS)

    def step(self, logits: jax.Array, label: ArrayLike) -> jax.Array:
        """What to add to a photo's logit of `label`, from its logits [..., classes]."""
        step = STEPS[self.rule](class_log_odds(logits, label), self.epsilon)
        return jnp.minimum(step, jnp.where(self.max_step, self.max_step, _LARGEST_STEP))

    def __call__(self, weights: jax.Array, theta: jax.Array, label: ArrayLike) -> jax.Array:
        """New `weights` [..., width, classes]. The photo's `theta` [..., width] has the bias."""
        step = self.step(jnp.einsum("...w,...wc->...c", theta, weights), label)
        length = jnp.square(theta).sum(-1, keepdims=True)
        change = step[..., None] * theta / jnp.where(length, length, 1)
        return (
            weights
            + change[..., None] * label_targets(jnp.asarray(label), weights.shape[-1])[..., None, :]
        )


def expected_entropy(
    theta: jax.Array, weights: jax.Array, pool: jax.Array, update: Update
) -> jax.Array:
    """Eq. 2: the mean entropy over `pool` that a label for `theta` is expected to leave.

    An update moves one class's logit, and leaves the others' proportions as they are. So the
    entropy splits into that of "this class or not", and a fixed one among the rest.

    Args:
        theta: [..., width]. The result is [...].
        weights: [width, classes].
        pool: [photos, width].
        update: What a label would do.
    """
    own = theta @ weights
    logits = pool @ weights
    # How far each photo's logit moves, for a step of 1.
    reach = theta @ pool.T / jnp.square(theta).sum(-1, keepdims=True)

    def if_label(label: jax.Array) -> jax.Array:
        after = class_log_odds(logits, label) + update.step(own, label)[..., None] * reach
        this_or_not = entropy(jnp.stack([after, jnp.zeros_like(after)], axis=-1))
        among_the_rest = entropy(jnp.where(jnp.arange(logits.shape[-1]) == label, -jnp.inf, logits))
        return (this_or_not + jax.nn.sigmoid(-after) * among_the_rest).mean(-1)

    entropies = jax.vmap(if_label, out_axes=-1)(jnp.arange(weights.shape[-1]))
    return (jax.nn.softmax(own) * entropies).sum(-1)
