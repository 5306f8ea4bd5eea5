"""Query strategies of a researcher's own: plain Python, which chooses while `default` learns."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing

from tagkd.active.pool import Pool
from tagkd.active.rounds import RoundState
from tagkd.core.errors import require, some


@dataclasses.dataclass(frozen=True)
class Round:
    """All that a strategy may know. A photo is its place in `pool`, a class that in `classes`."""

    pool: Pool
    classes: tuple[str, ...]
    features: np.ndarray  # [photos, width]; the pool's, read-only.
    labels: np.ndarray  # [photos]; the answers so far, and -1 where there is none.
    candidates: np.ndarray  # The photos that have not been asked about or labelled.
    probabilities: np.ndarray  # [photos, classes]; by the classifier of those answers.
    count: int  # How many to choose: at least one, and no more than there are candidates.
    rng: np.random.Generator  # Of the seed and the round, so that a run can be repeated.


Query = Callable[[Round], numpy.typing.ArrayLike]


@dataclasses.dataclass(frozen=True)
class Chooser:
    """Shows a user's `query` the state of a learner, and checks what it answers."""

    name: str
    query: Query
    pool: Pool
    classes: Sequence[str]
    seed: int

    def __call__(self, state: RoundState, probabilities: np.ndarray, count: int) -> list[int]:
        candidates = np.flatnonzero(state.available)
        count = min(count, len(candidates))
        if not count:
            return []
        features = self.pool.features.view()
        features.flags.writeable = False  # The other methods of a run use the same array.
        now = Round(
            pool=dataclasses.replace(self.pool, features=features),
            classes=tuple(self.classes),
            features=features,
            labels=state.labels,
            candidates=candidates,
            probabilities=probabilities,
            count=count,
            rng=np.random.default_rng([self.seed, len(candidates)]),
        )
        return self._checked(np.asarray(self.query(now)), state.available, count)

    def _checked(self, chosen: np.ndarray, available: np.ndarray, count: int) -> list[int]:
        who = f"the strategy {self.name!r}"
        require(
            chosen.shape == (count,) and chosen.dtype.kind in "iu",
            f"{who} must return {count} whole numbers, not {chosen.dtype} of shape {chosen.shape}",
        )
        others = np.setdiff1d(chosen, np.flatnonzero(available))
        require(not len(others), f"{who} chose photos that are no candidates: {some(others)}")
        require(len(np.unique(chosen)) == count, f"{who} chose a photo twice")
        return chosen.tolist()
