"""Asking and telling as pure steps, which the driven learner and the compiled simulation share."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.active.embedding import Embedding
from tagkd.training.parallel import Tree

NO_PHOTO = -1  # Pads a list of indices to its compiled size.
NO_LABEL = -1  # The label of a photo that has had no answer, or was skipped.


class PoolData(NamedTuple):
    """What never changes while labels arrive."""

    rows: Any  # This device's share of the embedded photos, [n, width].
    fixed: Tree  # The strategy's own arrays.
    seed: Any


class RoundState(NamedTuple):
    """What changes as they arrive."""

    model: Tree  # The strategy's own. It has `weights` [width, classes].
    labels: Any  # [photos]; `NO_LABEL` where there is none.
    available: Any  # [photos]; False once a photo has been asked about or labelled.


class Strategy(Protocol):
    """A way to choose photos and learn from their labels. Make it a frozen dataclass."""

    def select(self, state: RoundState, data: PoolData, count: jax.Array, size: int) -> jax.Array:
        """[size] indices: up to `count` distinct available photos, best first, then padding."""

    def learn(self, state: RoundState, data: PoolData, indices: jax.Array) -> Tree:
        """The model after the photos at `indices` got the labels that `state` now has for them.

        An index may be `NO_PHOTO`, and a photo that was skipped has `NO_LABEL`.
        """


@dataclasses.dataclass(frozen=True)
class Method:
    """A strategy made ready for one pool and one list of classes."""

    strategy: Strategy
    embedding: Embedding
    fixed: Tree
    model: Tree  # Before `learn` has been called.
    # If `strategy` puts learning off, this fits to all the labels when the model is wanted.
    deferred: Strategy | None = None
    # Takes the place of `select`, on the host: from the state, probabilities and a count.
    choose: Callable[[RoundState, np.ndarray, int], list[int]] | None = None


def batch_capacity(count: int) -> int:
    """The compiled size that serves batches of `count`; few sizes mean few compilations."""
    return max(8, 1 << (count - 1).bit_length())


def _set(values: jax.Array, indices: jax.Array, new: Any) -> jax.Array:
    """Writes `new` at `indices`. Padding is moved out of range, where JAX drops it."""
    return values.at[jnp.where(indices == NO_PHOTO, len(values), indices)].set(new, mode="drop")


@dataclasses.dataclass(frozen=True)
class Ask:
    """Chooses photos, and marks them as asked about."""

    strategy: Strategy
    size: int

    def __call__(
        self, state: RoundState, data: PoolData, count: jax.Array
    ) -> tuple[jax.Array, RoundState]:
        indices = self.strategy.select(state, data, count, self.size)
        return indices, state._replace(available=_set(state.available, indices, False))


@dataclasses.dataclass(frozen=True)
class Tell:
    """Records answers, of which `NO_LABEL` is a skip, and learns from them."""

    strategy: Strategy

    def __call__(
        self, state: RoundState, data: PoolData, indices: jax.Array, answers: jax.Array
    ) -> RoundState:
        state = state._replace(
            labels=_set(state.labels, indices, answers),
            available=_set(state.available, indices, False),
        )
        return state._replace(model=self.strategy.learn(state, data, indices))


@dataclasses.dataclass(frozen=True)
class Simulate:
    """Asks and tells until there are `target` labels or no photo is left, as one compiled loop."""

    strategy: Strategy
    batch_size: int

    def __call__(
        self,
        state: RoundState,
        data: PoolData,
        oracle: jax.Array,
        target: jax.Array,
        turns: jax.Array,
    ) -> tuple[RoundState, jax.Array]:
        """`oracle` [photos] is read only where it is asked; `turns` notes when each photo was."""
        size = batch_capacity(self.batch_size)

        def wanted(state: RoundState) -> jax.Array:
            return jnp.minimum(target - (state.labels != NO_LABEL).sum(), state.available.sum())

        def one_round(carry: tuple[RoundState, jax.Array]) -> tuple[RoundState, jax.Array]:
            state, turns = carry
            count = jnp.minimum(wanted(state), self.batch_size)
            indices, _ = Ask(self.strategy, size)(state, data, count)
            turns = _set(turns, indices, (~state.available).sum() + jnp.arange(size))
            return Tell(self.strategy)(state, data, indices, oracle[indices]), turns

        return jax.lax.while_loop(lambda carry: wanted(carry[0]) > 0, one_round, (state, turns))
