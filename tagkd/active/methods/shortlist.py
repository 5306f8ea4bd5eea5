"""The default's rounds on a large pool, whose time hardly grows with it.

A query needs only each candidate's doubt, which a fit to a sample gives. The classifier gains from
every photo, so it is fitted to them all, but only when it is asked for.
"""

import dataclasses

import jax
import jax.numpy as jnp

from tagkd.active import shards
from tagkd.active.methods import default, herding
from tagkd.active.rounds import NO_LABEL, Method, PoolData, RoundState

_CLASSES_SERVED = 10  # By a shortlist of the size in the settings. Each class needs a prototype.
_LEAST_SAVING = 4  # A pool has shortlists if it is more than this many times as large.
_HERDED_SHARE = 4  # A query herds at most one in so many photos of a shortlist.


@dataclasses.dataclass(frozen=True)
class Shortlisting:
    """A strategy that asks as `whole` would in a new random pool of `size` photos each round."""

    whole: default.Default
    size: int

    def _draw(self, state: RoundState, data: PoolData) -> jax.Array:
        """Photos to ask about, and all that have a label until those would be half."""
        known = state.labels != NO_LABEL
        weights = known / known.sum().clip(1) + state.available / state.available.sum().clip(1)
        key = jax.random.fold_in(jax.random.key(data.seed), (~state.available).sum())
        indices, _ = herding.priority_sample(weights, self.size, jax.random.fold_in(key, 1))
        return indices

    def select(self, state: RoundState, data: PoolData, count: jax.Array, size: int) -> jax.Array:
        """Fits to a shortlist, and herds those of its photos that most need a label."""
        indices = self._draw(state, data)
        fixed = data.fixed._replace(
            evidence=data.fixed.evidence.of_photos(indices), lengths=data.fixed.lengths[indices]
        )
        listed = PoolData(shards.narrow(data.rows, indices), fixed, data.seed)
        need = self.whole.need(state.labels[indices], listed)
        model = state.model._replace(need=jnp.zeros(len(state.labels)).at[indices].set(need))
        return self.whole.select(state._replace(model=model), data, count, size)

    def learn(self, state: RoundState, data: PoolData, indices: jax.Array) -> default.DefaultModel:
        """Changes nothing: that is left to `Method.deferred`."""
        return state.model


def for_any_pool(method: Method) -> Method:
    """A method from `default.build`, with shortlists if its pool is large."""
    whole = method.strategy
    assert isinstance(whole, default.Default)
    settings = whole.settings
    classes = max(len(method.fixed.evidence.present), _CLASSES_SERVED)
    size = settings.shortlist * classes // _CLASSES_SERVED
    if not 0 < _LEAST_SAVING * size < len(method.fixed.lengths):
        return method
    herded = min(settings.sample_size, max(size // _HERDED_SHARE, 1))
    asking = dataclasses.replace(whole, settings=dataclasses.replace(settings, sample_size=herded))
    return dataclasses.replace(method, strategy=Shortlisting(asking, size), deferred=whole)
