"""Asking and telling as pure steps, which the driven learner and the compiled simulation share."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.active import shards
from tagkd.active.embedding import Embedding
from tagkd.training import parallel
from tagkd.training.parallel import Tree

NONE = -1  # No photo, or no label.


class Data(NamedTuple):
    """What never changes while labels arrive."""

    rows: Any  # This device's share of the embedded photos, [n, width].
    fixed: Tree  # The strategy's own arrays.
    seed: Any


class State(NamedTuple):
    """What does."""

    model: Tree  # The strategy's own. It has `weights` [width, classes].
    labels: Any  # [photos]; `NONE` where there is none.
    available: Any  # [photos]; False once a photo has been asked about or labelled.


class Strategy(Protocol):
    """A way to choose photos and learn from their labels. Make it a frozen dataclass."""

    def select(self, state: State, data: Data, count: jax.Array, size: int) -> jax.Array:
        """[size] indices: up to `count` distinct available photos, best first, then `NONE`."""

    def learn(self, state: State, data: Data, indices: jax.Array) -> Tree:
        """The model after the photos at `indices` got the labels that `state` now has for them.

        An index may be `NONE`, and so may the label of a photo that was skipped.
        """


@dataclasses.dataclass(frozen=True)
class Method:
    """A strategy made ready for one pool and one list of classes."""

    strategy: Strategy
    embedding: Embedding
    fixed: Tree
    model: Tree  # Before `learn` has been called.


def batch_capacity(count: int) -> int:
    """The compiled size that serves batches of `count`; few sizes mean few compilations."""
    return max(8, 1 << (count - 1).bit_length())


def _set(values: jax.Array, indices: jax.Array, new: Any) -> jax.Array:
    return values.at[jnp.where(indices == NONE, len(values), indices)].set(new, mode="drop")


@dataclasses.dataclass(frozen=True)
class Ask:
    """Chooses photos, and marks them as no longer available."""

    strategy: Strategy
    size: int

    def __call__(self, state: State, data: Data, count: jax.Array) -> tuple[jax.Array, jax.Array]:
        indices = self.strategy.select(state, data, count, self.size)
        return indices, _set(state.available, indices, False)


@dataclasses.dataclass(frozen=True)
class Tell:
    """Records answers, of which `NONE` is a skip, and learns from them."""

    strategy: Strategy

    def __call__(self, state: State, data: Data, indices: jax.Array, answers: jax.Array) -> State:
        labels, available = (
            _set(state.labels, indices, answers),
            _set(state.available, indices, False),
        )
        state = State(state.model, labels, available)
        return state._replace(model=self.strategy.learn(state, data, indices))


@dataclasses.dataclass(frozen=True)
class Simulate:
    """Asks and tells until there are `target` labels or no photo is left, as one compiled loop."""

    strategy: Strategy
    batch_size: int

    def __call__(
        self, state: State, data: Data, oracle: jax.Array, target: jax.Array, turns: jax.Array
    ) -> tuple[State, jax.Array]:
        """`oracle` [photos] is read only where it is asked; `turns` notes when each photo was."""
        size = batch_capacity(self.batch_size)

        def wanted(state: State) -> jax.Array:
            return jnp.minimum(target - (state.labels != NONE).sum(), state.available.sum())

        def one_round(carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            state, turns = carry
            count = jnp.minimum(wanted(state), self.batch_size)
            indices, _ = Ask(self.strategy, size)(state, data, count)
            turns = _set(turns, indices, (~state.available).sum() + jnp.arange(size))
            return Tell(self.strategy)(state, data, indices, oracle[indices]), turns

        return jax.lax.while_loop(lambda carry: wanted(carry[0]) > 0, one_round, (state, turns))


def _pool_logits(state: State, data: Data) -> jax.Array:
    return shards.gather(data.rows @ state.model.weights, len(state.labels))


class Engine:
    """Holds a method's state on the devices, and runs the steps above on it."""

    def __init__(self, method: Method, features: np.ndarray, seed: int):
        self.method = method
        fixed, key = parallel.replicate((method.fixed, np.int32(seed)))
        self._data = Data(shards.divide(method.embedding(features)), fixed, key)
        self._turns = parallel.replicate(np.full(len(features), NONE, np.int32))
        self.restart()

    def restart(self) -> None:
        """Forgets every question and answer."""
        count = self._turns.shape[1]
        blank = State(self.method.model, np.full(count, NONE, np.int32), np.ones(count, bool))
        self._state: State = parallel.replicate(blank)
        self.tell([], [])

    def ask(self, count: int) -> list[int]:
        """The indices of up to `count` photos that have not been asked about."""
        step = parallel.pmap(Ask(self.method.strategy, batch_capacity(count)))
        indices, available = step(self._state, self._data, parallel.replicate(np.int32(count)))
        self._state = self._state._replace(available=available)
        return [index for index in parallel.unreplicate(indices).tolist() if index != NONE]

    def tell(self, indices: list[int], answers: list[int]) -> None:
        """Learns the answers for distinct photos that have had none."""
        step, most = parallel.pmap(Tell(self.method.strategy)), 256  # Bounds the memory.
        for start in range(0, max(len(indices), 1), most):
            batch = np.array(
                [indices[start : start + most], answers[start : start + most]], np.int32
            )
            padding = [(0, 0), (0, batch_capacity(batch.shape[1]) - batch.shape[1])]
            batch = np.pad(batch, padding, constant_values=NONE)
            self._state = step(self._state, self._data, *parallel.replicate(tuple(batch)))

    def withhold(self, indices: list[int]) -> None:
        """Keeps photos from being asked about, and learns nothing of them."""
        available = parallel.unreplicate(self._state.available)
        available[indices] = False
        self._state = self._state._replace(available=parallel.replicate(available))

    def simulate(self, oracle: np.ndarray, target: int, batch_size: int) -> None:
        """Asks `oracle` [photos], a batch at a time, until there are `target` labels."""
        step = parallel.pmap(Simulate(self.method.strategy, batch_size))
        inputs = parallel.replicate((oracle.astype(np.int32), np.int32(target)))
        self._state, self._turns = step(self._state, self._data, *inputs, self._turns)

    def simulated_queries(self) -> list[int]:
        """The indices that `simulate` has asked about, in order."""
        turns = parallel.unreplicate(self._turns)
        return np.argsort(turns)[(turns == NONE).sum() :].tolist()

    def state(self) -> State:
        """The whole state, in NumPy."""
        return parallel.unreplicate(self._state)

    def weights(self) -> np.ndarray:
        """The classifier on embedded photos, [width, classes]."""
        return parallel.unreplicate(self._state.model.weights)

    def pool_logits(self) -> np.ndarray:
        """The classifier's logits for every photo of the pool."""
        return parallel.unreplicate(parallel.pmap(_pool_logits)(self._state, self._data))
