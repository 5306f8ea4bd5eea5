"""The pure training step of every model. It runs on each device and sums over `AXIS`."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax

from tagkd.training.parallel import AXIS, Tree


class Objective(Protocol):
    """A model's loss. Make it a frozen dataclass, so that equal ones share a compilation."""

    def __call__(
        self, params: Tree, constants: Tree, batch: Tree, keys: jax.Array, progress: jax.Array, /
    ) -> tuple[jax.Array, jax.Array]:
        """The loss of each example, and whether it is real: both [rows] or [rows, slots].

        `keys` [rows] are random keys, and `progress` is the share of training that is done.
        """


class TrainState(NamedTuple):
    """What a step changes."""

    params: Tree
    optimizer: optax.OptState


class Control(NamedTuple):
    """Scalars that steer a step. As arguments, they cause no new compilation when they change."""

    seed: Any
    step: Any
    rows: Any  # The batch's rows before sharding; any beyond them are padding.
    progress: Any
    learning_rate: Any


class Sums(NamedTuple):
    """What a step reports, over all devices."""

    loss: Any  # Summed over examples.
    examples: Any
    gradient_norm: Any


def mean_gradient(
    objective: Objective, params: Tree, constants: Tree, batch: Tree, control: Control
) -> tuple[Tree, Sums]:
    """The gradient of the mean loss over the real examples of all devices.

    `batch` is this device's share, as [microbatches, rows, ...]. A row's random key depends on its
    place in the whole batch, so no number of devices or of microbatches changes the result.
    """
    count, rows = jax.tree.leaves(batch)[0].shape[:2]
    indices = jax.lax.axis_index(AXIS) * count * rows + jnp.arange(count * rows).reshape(
        count, rows
    )
    key = jax.random.fold_in(jax.random.key(control.seed), control.step)

    def summed_loss(
        params: Tree, microbatch: Tree, indices: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, indices)
        losses, real = objective(params, constants, microbatch, keys, control.progress)
        real &= jnp.expand_dims(indices < control.rows, range(1, real.ndim))
        return jnp.where(real, losses, 0).sum(), real.sum()

    def of_microbatch(index: int | jax.Array) -> Tree:
        microbatch = jax.tree.map(lambda x: x[index], batch)
        return jax.value_and_grad(summed_loss, has_aux=True)(params, microbatch, indices[index])

    def add_microbatch(index: jax.Array, total: Tree) -> Tree:
        return jax.tree.map(jnp.add, total, of_microbatch(index))

    total = of_microbatch(0)
    if count > 1:
        total = jax.lax.fori_loop(1, count, add_microbatch, total)
    if jax.lax.axis_size(AXIS) > 1:  # On a CPU, a sum over one device still copies everything.
        total = jax.lax.psum(total, AXIS)
    (loss, examples), gradient = total
    scale = 1 / jnp.maximum(examples, 1)
    norm = scale * jnp.sqrt(sum(jnp.vdot(x, x) for x in jax.tree.leaves(gradient)))
    return jax.tree.map(lambda x: scale * x, gradient), Sums(loss, examples, norm)


def _is_matrix(params: Tree) -> Tree:
    return jax.tree.map_with_path(lambda path, _: path[-1].key in ("kernel", "embedding"), params)


@dataclasses.dataclass(frozen=True)
class TrainStep:
    """One update by AdamW, with the gradient clipped to `max_gradient_norm`."""

    objective: Objective
    weight_decay: float
    max_gradient_norm: float

    def _direction(self) -> optax.GradientTransformation:
        return optax.adamw(1.0, weight_decay=self.weight_decay, mask=_is_matrix)

    def init(self, params: Tree) -> TrainState:
        """The state before the first step."""
        return TrainState(params, self._direction().init(params))

    def __call__(
        self, state: TrainState, constants: Tree, batch: Tree, control: Control
    ) -> tuple[TrainState, Sums]:
        gradient, sums = mean_gradient(self.objective, state.params, constants, batch, control)
        clip = self.max_gradient_norm / jnp.maximum(sums.gradient_norm, self.max_gradient_norm)
        gradient = jax.tree.map(lambda x: clip * x, gradient)
        # `pmap` stores arrays under a leading axis of 1. Updating them in that shape lets XLA do it
        # in place; otherwise it copies the parameters and both moments in every step.
        gradient, state = jax.tree.map(lambda x: x[None], (gradient, state))
        direction, optimizer = self._direction().update(gradient, state.optimizer, state.params)
        params = jax.tree.map(lambda x, d: x + control.learning_rate * d, state.params, direction)
        return jax.tree.map(lambda x: x[0], TrainState(params, optimizer)), sums
