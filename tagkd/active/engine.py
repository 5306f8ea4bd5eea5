"""Holds a method's state on the devices, and runs the pure steps of `rounds` on it."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np

from tagkd.active import shards
from tagkd.active.classifier import ImageClassifier, smoothed
from tagkd.active.methods import default
from tagkd.active.methods.mistakes import HeldOut
from tagkd.active.rounds import (
    NO_LABEL,
    NO_PHOTO,
    Ask,
    Method,
    PoolData,
    RoundState,
    Simulate,
    Strategy,
    Tell,
    batch_capacity,
)
from tagkd.core.errors import UserError
from tagkd.training import parallel

_LARGEST_BATCH = 256  # Larger ones are cut, which bounds memory and keeps the time linear.
_NEVER = -1  # The turn of a photo that the simulation has not asked about.


def _batches(values: Sequence[int], padding: int) -> Iterator[jax.Array]:
    """`values` in batches, padded and on the devices. An empty list gives one, of padding."""
    for start in range(0, max(len(values), 1), _LARGEST_BATCH):
        batch = np.array(values[start : start + _LARGEST_BATCH], np.int32)
        missing = batch_capacity(len(batch)) - len(batch)
        yield parallel.replicate(np.pad(batch, (0, missing), constant_values=padding))


def _pool_logits(state: RoundState, data: PoolData) -> jax.Array:
    return shards.gather(data.rows @ state.model.weights, len(state.labels))


class Engine:
    """One method at work on one pool. Photos and classes are numbers here."""

    def __init__(self, method: Method, features: np.ndarray, seed: int):
        self.method = method
        self._data = PoolData(
            rows=shards.divide(method.embedding(features)),
            fixed=parallel.replicate(method.fixed),
            seed=parallel.replicate(np.int32(seed)),
        )
        self._turns = parallel.replicate(np.full(len(features), _NEVER, np.int32))
        self._is_fitted = False
        self.restart()

    def restart(self) -> None:
        """Forgets every question and answer."""
        count = self._turns.shape[1]
        blank = RoundState(
            self.method.model, np.full(count, NO_LABEL, np.int32), np.ones(count, bool)
        )
        self._state: RoundState = parallel.replicate(blank)
        self.tell([], [])  # A method has a classifier before any label: that of its prior.

    def ask(self, count: int) -> list[int]:
        """The indices of up to `count` photos that have not been asked about."""
        if self.method.choose:
            asked = self.method.choose(self.state(), self.pool_probabilities(), count)
            self.withhold(asked)
            return asked
        asked = []
        for start in range(0, count, _LARGEST_BATCH):
            size = min(count - start, _LARGEST_BATCH)
            step = parallel.pmap(Ask(self.method.strategy, batch_capacity(size)))
            indices, self._state = step(self._state, self._data, parallel.replicate(np.int32(size)))
            asked += parallel.unreplicate(indices).tolist()
        return [index for index in asked if index != NO_PHOTO]

    def tell(self, indices: Sequence[int], answers: Sequence[int]) -> None:
        """Learns the answers for distinct photos that have had none."""
        self._tell(self.method.strategy, indices, answers)
        self._is_fitted = False

    def _tell(self, strategy: Strategy, indices: Sequence[int], answers: Sequence[int]) -> None:
        step = parallel.pmap(Tell(strategy))
        batches = zip(_batches(indices, NO_PHOTO), _batches(answers, NO_LABEL), strict=True)
        for photos, labels in batches:
            self._state = step(self._state, self._data, photos, labels)

    def withhold(self, indices: Sequence[int]) -> None:
        """Treats photos as asked about and not yet answered."""
        self._set_available(indices, False)

    def release(self, indices: Sequence[int]) -> None:
        """Lets photos that have no label be asked about again."""
        self._set_available(indices, True)

    def _set_available(self, indices: Sequence[int], value: bool) -> None:
        available = parallel.unreplicate(self._state.available)
        available[list(indices)] = value
        self._state = self._state._replace(available=parallel.replicate(available))

    def relabel(self, labels: np.ndarray, fixed: parallel.Tree | None = None) -> None:
        """Replaces all the labels [photos], and perhaps the method's fixed arrays, in one fit.

        It is for a strategy that fits to all the labels each time. Equal shapes compile nothing.
        """
        if fixed is not None:
            self._data = self._data._replace(fixed=parallel.replicate(fixed))
        self._state = self._state._replace(labels=parallel.replicate(labels.astype(np.int32)))
        self.tell([], [])

    def weights_if(self, labels: np.ndarray) -> np.ndarray:
        """The weights that `relabel` would give. Nothing changes."""
        before = self._fitted()
        self.relabel(labels)
        weights = self.weights()
        self._state = before
        return weights

    def simulate(self, oracle: np.ndarray, target: int, batch_size: int) -> None:
        """Asks `oracle` [photos], a batch at a time, until there are `target` labels."""
        if self.method.choose:
            self._simulate_on_host(oracle, target, batch_size)
            return
        step = parallel.pmap(Simulate(self.method.strategy, batch_size))
        inputs = parallel.replicate((oracle.astype(np.int32), np.int32(target)))
        self._state, self._turns = step(self._state, self._data, *inputs, self._turns)
        self._is_fitted = False

    def _simulate_on_host(self, oracle: np.ndarray, target: int, batch_size: int) -> None:
        turns = parallel.unreplicate(self._turns)
        while (missing := target - self._labelled()) > 0:
            asked = self.ask(min(missing, batch_size))
            if not asked:
                break
            turns[asked] = turns.max() + 1 + np.arange(len(asked))
            self.tell(asked, oracle[asked].tolist())
        self._turns = parallel.replicate(turns)

    def _labelled(self) -> int:
        return int((parallel.unreplicate(self._state.labels) != NO_LABEL).sum())

    def simulated_queries(self) -> list[int]:
        """The indices that `simulate` has asked about, in order."""
        turns = parallel.unreplicate(self._turns)
        return np.argsort(turns)[(turns == _NEVER).sum() :].tolist()

    def _fitted(self) -> RoundState:
        """The state, once any fit that the method has put off is made."""
        if self.method.deferred and not self._is_fitted:
            self._tell(self.method.deferred, [], [])
            self._is_fitted = True
        return self._state

    def state(self) -> RoundState:
        """The whole state, in NumPy."""
        return parallel.unreplicate(self._fitted())

    def weights(self) -> np.ndarray:
        """The classifier on embedded photos, [width, classes]."""
        return parallel.unreplicate(self._fitted().model.weights)

    def classifier(
        self, classes: Sequence[str], backbone: str = "", image_size: int = 0
    ) -> ImageClassifier:
        """The classifier as it is now, without the columns that pad its classes."""
        weights = self.weights()[:, : len(classes)]
        return ImageClassifier(
            tuple(classes), self.method.embedding, weights, backbone, image_size, self.smoothing()
        )

    def pool_logits(self) -> np.ndarray:
        """The classifier's logits for every photo of the pool."""
        return parallel.unreplicate(parallel.pmap(_pool_logits)(self._fitted(), self._data))

    def smoothing(self) -> float:
        """That of the classifier. The paper's has none."""
        model = self._fitted().model
        is_default = isinstance(model, default.DefaultModel)
        return float(parallel.unreplicate(model.smoothing)) if is_default else 0.0

    def pool_probabilities(self) -> np.ndarray:
        """The classifier's probabilities for every photo of the pool."""
        return smoothed(self.pool_logits(), self.smoothing())

    def held_out(self) -> HeldOut:
        """What speaks for and against each photo's label and tags."""
        strategy = self.method.deferred or self.method.strategy
        if not isinstance(strategy, default.Default):
            raise UserError("the paper's methods find no mistakes; use the method 'default'")
        return parallel.unreplicate(
            parallel.pmap(default.Examine(strategy))(self._state, self._data)
        )
