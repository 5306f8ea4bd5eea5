"""The default method: tags are a prior whose weight the labels decide, and queries cover the pool.

A photo's tags give a soft label. With probability `trust` that label is right, and otherwise it
says nothing. A ridge classifier on image features is fitted to those labels and the true ones, and
is then refitted a few times to its own beliefs combined with the tags. Every fit has a closed form.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from tagkd.active import shards
from tagkd.active.embedding import BIAS, Embedding, Layer
from tagkd.active.methods import criteria, herding
from tagkd.active.pool import Pool
from tagkd.active.rounds import NO_LABEL, NO_PHOTO, Data, Method, State
from tagkd.active.settings import TagPriorSettings


class Fixed(NamedTuple):
    """What the pool and the class names decide."""

    soft_labels: Any  # [photos, classes]; uniform for a photo without tags.
    gram: Any  # [width, width], of all photos.


class Model(NamedTuple):
    """What the answers so far decide, whatever their order."""

    weights: Any  # [width, classes]
    trust: Any
    gram: Any  # Of the labelled photos.
    nearest: Any  # [photos]; the cosine with the nearest photo asked about, at first -inf.
    uncertainty: Any  # [photos], from 0 to 1.


def estimate_trust(soft_labels: jax.Array, labels: jax.Array) -> jax.Array:
    """The posterior mean of the share of tags that are right, from a Beta(2, 1) prior."""
    grid = (jnp.arange(50) + 0.5) / 50
    support = jnp.take_along_axis(soft_labels, labels[:, None], axis=1)[:, 0]

    def log_likelihood(trust: jax.Array) -> jax.Array:
        mixture = trust * support + (1 - trust) / soft_labels.shape[1]
        return jnp.log(mixture).sum(where=labels != NO_LABEL)

    return jax.nn.softmax(jnp.log(grid) + jax.vmap(log_likelihood)(grid)) @ grid


@dataclasses.dataclass(frozen=True)
class TagPrior:
    """The strategy. Without `weigh_by_uncertainty`, its queries are MaxHerding's."""

    settings: TagPriorSettings
    weigh_by_uncertainty: bool = True

    def _fit(
        self, labels: jax.Array, gram: jax.Array, trust: jax.Array, data: Data
    ) -> tuple[jax.Array, jax.Array]:
        """The weights, and their logits on the pool. The mean top logit is 1."""
        settings = self.settings
        soft = data.fixed.soft_labels
        classes = soft.shape[1]
        known = (labels != NO_LABEL)[:, None]

        def factor(weight: jax.Array | float, penalty: float) -> jax.Array:
            matrix = weight * data.fixed.gram + (1 - weight) * gram + penalty * jnp.eye(len(gram))
            return jnp.linalg.cholesky(matrix)

        def ridge(
            beliefs: jax.Array, weight: jax.Array | float, cholesky: jax.Array
        ) -> tuple[jax.Array, jax.Array]:
            true = jax.nn.one_hot(labels, classes) - 1 / classes
            targets = jnp.where(known, true, weight * (beliefs - beliefs.mean(1, keepdims=True)))
            weights = jax.scipy.linalg.cho_solve(
                (cholesky, True), shards.correlate(data.rows, targets)
            )
            logits = shards.gather(data.rows @ weights, len(labels))
            top = logits.max(axis=1).mean()
            scale = jnp.where(top > 1e-5, 1 / top, 0)  # Rounding error is not evidence.
            return scale * weights, scale * logits

        informative = (soft.max(axis=1).mean() * classes - 1) / max(classes - 1, 1)
        weight = settings.pseudo_weight * trust * jnp.maximum(informative, 0)
        weights, logits = ridge(soft, weight, factor(weight, settings.first_ridge))
        from_tags = jnp.log(trust * soft + (1 - trust) / classes)
        cholesky = factor(settings.pseudo_weight, settings.ridge)
        for _ in range(settings.refits):
            beliefs = jax.nn.softmax(settings.sharpness * logits + from_tags)
            weights, logits = ridge(beliefs, settings.pseudo_weight, cholesky)
        return weights, logits

    def note(self, state: State, data: Data, indices: jax.Array) -> Model:
        """Counts the photos as covered, so that the next question is not about their twins."""
        cosines = data.rows @ shards.take(data.rows, indices).T - BIAS**2
        nearest = jnp.where(indices != NO_PHOTO, cosines, -jnp.inf).max(axis=1)
        nearest = jnp.maximum(state.model.nearest, shards.gather(nearest, len(state.labels)))
        return state.model._replace(nearest=nearest)

    def learn(self, state: State, data: Data, indices: jax.Array) -> Model:
        """Refits to all the labels."""
        new = shards.take(data.rows, indices)
        labelled = new * (state.labels[indices] != NO_LABEL)[:, None]
        gram = state.model.gram + labelled.T @ labelled
        nearest = self.note(state, data, indices).nearest
        trust = estimate_trust(data.fixed.soft_labels, state.labels)
        weights, logits = self._fit(state.labels, gram, trust, data)
        uncertainty = 1 + jax.vmap(criteria.margin)(self.settings.query_sharpness * logits)
        return Model(self.settings.sharpness * weights, trust, gram, nearest, uncertainty)

    def select(self, state: State, data: Data, count: jax.Array, size: int) -> jax.Array:
        """Herds within a sample of the pool, so that the time grows only linearly with it."""
        model = state.model
        gamma = self.settings.kernel_gamma
        need = jnp.maximum(model.uncertainty, 1e-6) if self.weigh_by_uncertainty else 1.0
        need = jnp.where(state.available, need, 0)
        key = jax.random.fold_in(jax.random.key(data.seed), (~state.available).sum())
        sample_size = min(max(self.settings.sample_size, size), len(need))
        sample, weights = herding.priority_sample(need, sample_size, key)
        x = shards.take(data.rows, sample)[:, :-1]
        kernel = herding.gaussian_kernel(x @ x.T, gamma)
        covered = herding.gaussian_kernel(model.nearest[sample], gamma)
        picks = herding.herd(kernel, covered, weights, need[sample], count, size)
        return jnp.where(picks == NO_PHOTO, NO_PHOTO, sample[picks])


def _projection(features: np.ndarray, max_width: int) -> Embedding:
    """The plain embedding, cut to its `max_width` principal components if it is wider."""
    plain = Embedding.fit(features)
    if features.shape[1] <= max_width:
        return plain
    components = np.linalg.eigh(plain.gram(features)[:-1, :-1]).eigenvectors
    layer = Layer(components[:, -max_width:], np.zeros(max_width, np.float32))
    return Embedding(plain.centre, (layer,))


def build(
    pool: Pool,
    classes: Sequence[str],
    settings: TagPriorSettings,
    use_tags: bool = True,
    weigh_by_uncertainty: bool = True,
) -> Method:
    """The method for `pool`."""
    similarity = pool.class_similarity(classes) if use_tags else np.zeros((len(pool), len(classes)))
    return from_similarity(pool, similarity, settings, weigh_by_uncertainty)


def from_similarity(
    pool: Pool,
    similarity: np.ndarray,
    settings: TagPriorSettings,
    weigh_by_uncertainty: bool = True,
) -> Method:
    """The method with any prior: `similarity` [photos, classes] is on the scale of a cosine."""
    embedding = _projection(pool.features, settings.max_width)
    gram = embedding.gram(pool.features)
    soft_labels = scipy.special.softmax(similarity / settings.tag_temperature, axis=1)
    model = Model(
        weights=np.zeros((len(gram), similarity.shape[1]), np.float32),
        trust=np.float32(0),
        gram=np.zeros_like(gram),
        nearest=np.full(len(pool), -np.inf, np.float32),
        uncertainty=np.ones(len(pool), np.float32),
    )
    fixed = Fixed(soft_labels.astype(np.float32), gram)
    return Method(TagPrior(settings, weigh_by_uncertainty), embedding, fixed, model)
