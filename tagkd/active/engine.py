"""Holds a method's state on the devices, and runs the pure steps of `rounds` on it."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np

from tagkd.active import shards
from tagkd.active.rounds import (
    NONE,
    Ask,
    Data,
    Method,
    Simulate,
    State,
    Tell,
    Withhold,
    batch_capacity,
)
from tagkd.training import parallel
from tagkd.training.parallel import Tree

_LARGEST_BATCH = 256  # Larger ones go in parts, which bounds memory and keeps the time linear.


def _batches(*columns: Sequence[int]) -> Iterator[Tree]:
    """Parts of parallel lists, padded and on the devices. Empty lists give one empty part."""
    for start in range(0, max(len(columns[0]), 1), _LARGEST_BATCH):
        part = np.array([column[start : start + _LARGEST_BATCH] for column in columns], np.int32)
        padding = [(0, 0), (0, batch_capacity(part.shape[1]) - part.shape[1])]
        yield parallel.replicate(tuple(np.pad(part, padding, constant_values=NONE)))


def _pool_logits(state: State, data: Data) -> jax.Array:
    return shards.gather(data.rows @ state.model.weights, len(state.labels))


class Engine:
    """One method at work on one pool. Photos and classes are numbers here."""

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
        asked = []
        for start in range(0, count, _LARGEST_BATCH):
            part = min(count - start, _LARGEST_BATCH)
            step = parallel.pmap(Ask(self.method.strategy, batch_capacity(part)))
            indices, self._state = step(self._state, self._data, parallel.replicate(np.int32(part)))
            asked += parallel.unreplicate(indices).tolist()
        return [index for index in asked if index != NONE]

    def tell(self, indices: Sequence[int], answers: Sequence[int]) -> None:
        """Learns the answers for distinct photos that have had none."""
        for batch in _batches(indices, answers):
            self._state = parallel.pmap(Tell(self.method.strategy))(self._state, self._data, *batch)

    def withhold(self, indices: Sequence[int]) -> None:
        """Treats photos as asked about and not yet answered."""
        for batch in _batches(indices) if indices else ():
            step = parallel.pmap(Withhold(self.method.strategy))
            self._state = step(self._state, self._data, *batch)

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
