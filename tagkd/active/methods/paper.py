"""The paper's learner: a prior from the concepts, a query criterion, a passive-aggressive step."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tagkd.active import shards
from tagkd.active.methods import updates
from tagkd.active.methods.concepts import Concepts
from tagkd.active.methods.criteria import CRITERIA, Criterion
from tagkd.active.pool import Pool
from tagkd.active.rounds import NO_LABEL, NO_PHOTO, Method, PoolData, RoundState
from tagkd.active.settings import PaperSettings

MAX_EXACT_POOL = 2000  # Eq. 2 takes time in the square of the pool.
_NAME_WEIGHT = 10.0  # In matching, a cosine higher by 0.1 counts as much as one label.


class PaperConstants(NamedTuple):
    """What the concepts and the class names decide."""

    prior: Any  # [width, concepts]
    members: Any  # [photos]
    order: Any  # [photos]; a seeded permutation, which breaks ties.
    criterion: Any  # An index into `PassiveAggressive.criteria`.


class PaperModel(NamedTuple):
    """The classifier is each class's matched concept plus the updates made to that class."""

    weights: Any  # [width, classes]
    moved: Any  # [width, classes]; the sum of the updates.
    affinity: Any  # [concepts, classes]; name similarity, plus the labels seen in each concept.


def matched_prior(prior: jax.Array, affinity: jax.Array) -> jax.Array:
    """[width, classes]: each class's concept by Hungarian matching, or zeros if none is left."""
    concepts, classes = optax.assignment.hungarian_algorithm(-affinity)
    return jnp.zeros((len(prior), affinity.shape[1])).at[:, classes].set(prior[:, concepts])


@dataclasses.dataclass(frozen=True)
class PassiveAggressive:
    """The strategy. Without criteria, it asks by the exact expected entropy of Eq. 2."""

    criteria: tuple[Criterion, ...]  # The constants pick one, so all share a compilation.
    update: updates.Update

    def _scores(self, state: RoundState, data: PoolData) -> jax.Array:
        weights = state.model.weights
        if self.criteria:
            branches = [jax.vmap(criterion) for criterion in self.criteria]
            return jax.lax.switch(data.fixed.criterion, branches, data.rows @ weights)
        pool = shards.gather(data.rows, len(state.labels))
        return jax.lax.map(
            lambda theta: -updates.expected_entropy(theta, weights, pool, self.update),
            data.rows,
            batch_size=64,
        )

    def select(self, state: RoundState, data: PoolData, count: jax.Array, size: int) -> jax.Array:
        """The available photos with the highest scores."""
        scores = jnp.nan_to_num(shards.gather(self._scores(state, data), len(state.labels)))
        order = data.fixed.order
        ranked = jnp.where(state.available, scores, -jnp.inf)[order]
        _, top = jax.lax.top_k(ranked, min(size, len(order)))
        best = order[top]
        best = jnp.where(state.available[best] & (jnp.arange(len(best)) < count), best, NO_PHOTO)
        return jnp.pad(best, (0, size - len(best)), constant_values=NO_PHOTO)

    def learn(self, state: RoundState, data: PoolData, indices: jax.Array) -> PaperModel:
        """Matches concepts to classes anew, then updates on each labelled photo in turn."""
        labels = jnp.where(indices == NO_PHOTO, NO_LABEL, state.labels[indices])
        concepts = data.fixed.members[indices]
        affinity = state.model.affinity.at[concepts, labels].add(labels != NO_LABEL)
        prior = matched_prior(data.fixed.prior, affinity)

        def step(weights: jax.Array, photo: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
            return self.update(weights, *photo), None

        photos = (shards.take(data.rows, indices), labels)
        weights, _ = jax.lax.scan(step, prior + state.model.moved, photos)
        return PaperModel(weights, weights - prior, affinity)


def _compiled_with(criterion: Criterion | None) -> tuple[Criterion, ...]:
    """The criteria of the program that runs `criterion`. Those of the table share one."""
    if criterion is None:
        return ()
    known = tuple(CRITERIA.values())
    return known if criterion in known else (criterion,)


def build(
    pool: Pool,
    classes: Sequence[str],
    concepts: Concepts,
    criterion: Criterion | None,
    settings: PaperSettings,
    seed: int,
) -> Method:
    """The method for `pool`. Only tags and class names decide its first matching."""
    affinity = np.zeros((concepts.weights.shape[1], len(classes)), np.float32)
    np.add.at(affinity, concepts.members, pool.class_similarity(classes))
    sizes = np.bincount(concepts.members, pool.tagged, len(affinity))
    affinity *= (_NAME_WEIGHT / sizes.clip(1))[:, None]
    order = np.random.default_rng(seed).permutation(len(pool)).astype(np.int32)
    zeros = np.zeros((len(concepts.weights), len(classes)), np.float32)
    update = updates.Update(settings.update, settings.epsilon, settings.max_step)
    criteria = _compiled_with(criterion)
    chosen = np.int32(criteria.index(criterion) if criteria else 0)
    return Method(
        PassiveAggressive(criteria, update),
        concepts.embedding,
        PaperConstants(concepts.weights, concepts.members, order, chosen),
        PaperModel(zeros, zeros, affinity),
    )
