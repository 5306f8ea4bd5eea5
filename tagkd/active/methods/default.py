"""The default method: names are evidence whose worth the labels decide, and queries cover the pool.

It is a few rounds of expectation maximisation. Each class has a prototype among the pictures, and
each source of `evidence` a confusion matrix. Together they give beliefs about the photos without
a label, to which both are fitted again. Nothing is carried from one fit to the next, so the result
depends on the labels alone and not on their order.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.active import shards
from tagkd.active.embedding import BIAS, Affine, Embedding, chunks
from tagkd.active.methods import criteria, evidence, herding, linear
from tagkd.active.methods.evidence import ABSENT, Evidence
from tagkd.active.pool import Pool
from tagkd.active.rounds import NO_LABEL, NO_PHOTO, Method, PoolData, RoundState
from tagkd.active.settings import DefaultSettings

VERSION = 3  # Raise it when results change, so that a stopped run does not mix two methods' rows.

_REST_REACH = 0.5  # The rest is many kinds of photo, so its one prototype says less than a class's.
_CALIBRATION_LABELS = 1024  # More add time, and no precision.


class DefaultConstants(NamedTuple):
    """What the pool and the classes decide."""

    evidence: Evidence
    metric: Any  # [width, width]
    lengths: Any  # [photos]; squared, under that metric.
    gram: Any  # [width, width]
    projection: Any  # [width, width of the features]; what the embedding does to a direction.


class DefaultModel(NamedTuple):
    """What the labels decide."""

    weights: Any  # [width, classes]
    trust: Any  # In the tags, as a mean over the named classes; 0 without tags.
    need: Any  # [photos]; how much each would gain from a label nearby.


@dataclasses.dataclass(frozen=True)
class Default:
    """The strategy. Without `weigh_by_need`, its queries are MaxHerding's."""

    settings: DefaultSettings
    weigh_by_need: bool = True

    def _rounds(
        self, labelled: jax.Array, weights: jax.Array, votes: jax.Array, data: PoolData
    ) -> tuple[jax.Array, linear.LinearFit]:
        """Fits prototypes to the labels and to what was `votes` from the sources, then refits.

        Returns:
            The last beliefs [photos, classes], and the fits, stacked.
        """
        settings = self.settings
        fixed = data.fixed
        rest = fixed.evidence.rest
        present = fixed.evidence.present
        known = labelled.any(axis=1, keepdims=True)
        reach = jnp.where(rest, _REST_REACH, 1)
        told = jnp.where(known, ABSENT * (1 - labelled), votes)

        def offsets(logits: jax.Array) -> jax.Array:
            arguments = (logits, told, weights, rest)
            return rest * jax.lax.cond(rest.any(), linear.rest_offset, lambda *_: 0.0, *arguments)

        def one_round(beliefs: jax.Array, _: None) -> tuple[jax.Array, linear.LinearFit]:
            shares = weights[:, None] * jnp.where(known, labelled, beliefs)
            fit = linear.prototypes(data.rows, fixed.metric, fixed.lengths, shares)
            fit = linear.sharpened(fit, present, settings.sharpness)
            fit = linear.LinearFit(reach * fit.weights, reach * fit.held_out)
            offset = offsets(fit.held_out)
            fit = linear.LinearFit(fit.weights.at[-1].add(offset / BIAS), fit.held_out + offset)
            believed = jnp.where(known, 0, jax.nn.softmax(fit.held_out))
            votes = evidence.weigh(fixed.evidence, labelled, believed, settings)
            return jnp.where(known, labelled, jax.nn.softmax(fit.held_out + votes)), fit

        # Only what a source says beyond chance founds a prototype: its doubts would blur them all.
        first = jax.nn.softmax(votes + offsets(jnp.where(present, jnp.zeros_like(votes), ABSENT)))
        first = jnp.square(jax.nn.relu(first - 1 / present.sum()))
        return jax.lax.scan(one_round, first, length=1 + settings.refits)

    def _with_names(
        self, weights: jax.Array, labelled: jax.Array, believed: jax.Array, data: PoolData
    ) -> jax.Array:
        """Blends each class's weights with its name's text vector, as far as that is trusted.

        The vector is a classifier too, and knows more photos than the pool has.
        """
        settings = self.settings
        sources = data.fixed.evidence
        if sources.similarity is None:
            return weights
        names = data.fixed.projection @ sources.name_vectors
        fit = linear.LinearFit(names, shards.gather(data.rows @ names, len(labelled)))
        names = linear.sharpened(fit, sources.present, settings.sharpness).weights
        share = settings.name_weight * evidence.trust(
            sources.similarity, labelled, believed, settings
        )
        return (1 - share) * weights + share * names

    def _calibration(
        self, fits: linear.LinearFit, labelled: jax.Array, data: PoolData
    ) -> jax.Array:
        """The factor on the logits that makes their probabilities true."""
        # The first round knows less than the last. The last flatters a labelled photo, whose
        # neighbours have taken its label by then. Their mean is a fair judge.
        logits = fits.held_out.mean(axis=0)
        guess = self.settings.first_gap / jnp.maximum(linear.mean_gap(logits), 1)
        size = min(_CALIBRATION_LABELS, len(labelled))
        sample, _ = herding.priority_sample(labelled.sum(axis=1), size, jax.random.key(data.seed))
        return linear.calibrating_factor(logits[sample], labelled[sample], guess)

    def _need(self, logits: jax.Array, votes: jax.Array, sources: Evidence) -> jax.Array:
        """The classifier's doubt about each photo, and how far the sources disagree with it."""
        settings = self.settings
        doubt = 1 + criteria.margin(settings.query_sharpness / settings.sharpness * logits)
        agreement = (jax.nn.softmax(logits) * jax.nn.softmax(votes)).sum(axis=1)
        has_votes = votes.max(axis=1) > votes.min(axis=1, where=sources.present, initial=jnp.inf)
        return doubt + settings.disagreement_weight * jnp.where(has_votes, 1 - agreement, 0)

    def need(self, labels: jax.Array, data: PoolData) -> jax.Array:
        """`DefaultModel.need` alone, which takes a third of the work of `learn`."""
        sources = data.fixed.evidence
        labelled = jax.nn.one_hot(labels, len(sources.present))
        weights = jnp.where(labels != NO_LABEL, 1, self.settings.pseudo_weight)
        votes = evidence.weigh_first(sources, labelled, self.settings)
        _, fits = self._rounds(labelled, weights, votes, data)
        return self._need(fits.held_out[-1], votes, sources)

    def learn(self, state: RoundState, data: PoolData, indices: jax.Array) -> DefaultModel:
        """Fits to all the labels."""
        settings = self.settings
        sources = data.fixed.evidence
        known = state.labels != NO_LABEL
        labelled = jax.nn.one_hot(state.labels, len(sources.present))
        pseudo = settings.pseudo_weight
        weights = jnp.where(known, 1, pseudo)
        votes = evidence.weigh_first(sources, labelled, settings)
        beliefs, fits = self._rounds(labelled, weights, votes, data)
        classifier = linear.logistic(
            rows=data.rows,
            start=fits.weights[-1],
            targets=beliefs,
            weights=weights,
            present=sources.present,
            gram=pseudo * data.fixed.gram + (1 - pseudo) * shards.gram(data.rows, known),
            penalty=settings.ridge / settings.sharpness**2,  # `ridge` is for logits of about 1.
            steps=settings.logistic_steps,
        )
        believed = beliefs - labelled
        classifier = self._with_names(classifier, labelled, believed, data)
        trust = jnp.zeros(())
        if sources.tags is not None:
            by_class = evidence.trust(sources.tags, labelled, believed, settings)
            trust = by_class.mean(where=sources.present & ~sources.rest)
        return DefaultModel(
            weights=self._calibration(fits, labelled, data) * classifier,
            trust=trust,
            need=self._need(fits.held_out[-1], votes, sources),
        )

    def select(self, state: RoundState, data: PoolData, count: jax.Array, size: int) -> jax.Array:
        """Herds within a sample of the pool, so that the time hardly grows with it."""
        gamma = self.settings.kernel_gamma
        need = jnp.maximum(state.model.need, 1e-6) if self.weigh_by_need else 1.0
        need = jnp.where(state.available, need, 0)
        key = jax.random.fold_in(jax.random.key(data.seed), (~state.available).sum())
        sample_size = min(max(self.settings.sample_size, size), len(need))
        sample, weights = herding.priority_sample(need, sample_size, key)
        x = shards.take(data.rows, sample).at[:, -1].set(0)  # Without the bias.
        kernel = herding.gaussian_kernel(x @ x.T, gamma)
        covered = herding.gaussian_kernel(shards.nearest(data.rows, x, ~state.available), gamma)
        picks = herding.herd(kernel, covered, weights, need[sample], count, size)
        return jnp.where(picks == NO_PHOTO, NO_PHOTO, sample[picks])


def _projection(features: np.ndarray, max_width: int) -> Embedding:
    """The plain embedding, cut to its `max_width` principal components if it is wider."""
    plain = Embedding.fit(features)
    if features.shape[1] <= max_width:
        return plain
    components = np.linalg.eigh(plain.gram(features)[:-1, :-1]).eigenvectors
    layer = Affine(components[:, -max_width:], np.zeros(max_width, np.float32))
    return Embedding(plain.centre, (layer,))


def from_evidence(
    pool: Pool, sources: Evidence, settings: DefaultSettings, weigh_by_need: bool = True
) -> Method:
    """The method for `pool`. Other evidence of the same shape may later take this one's place."""
    embedding = _projection(pool.features, settings.max_width)
    gram = embedding.gram(pool.features)
    metric = linear.whitening(gram, settings.first_ridge)
    embedded = (embedding(pool.features[chunk]) for chunk in chunks(len(pool)))
    kernel = embedding.layers[0].kernel if embedding.layers else np.eye(len(embedding.centre))
    fixed = DefaultConstants(
        evidence=sources,
        metric=metric,
        lengths=np.concatenate([(x @ metric * x).sum(axis=1) for x in embedded]),
        gram=gram,
        projection=np.pad(kernel.T, [(0, 1), (0, 0)]).astype(np.float32),
    )
    model = DefaultModel(
        weights=np.zeros((len(gram), len(sources.present)), np.float32),
        trust=np.float32(0),
        need=np.ones(len(pool), np.float32),
    )
    return Method(Default(settings, weigh_by_need), embedding, fixed, model)


def build(
    pool: Pool,
    classes: Sequence[str],
    settings: DefaultSettings,
    use_names: bool = True,
    weigh_by_need: bool = True,
) -> Method:
    """The method for `pool`. Without `use_names`, it learns from the labels alone."""
    seen = pool if use_names else Pool.create(pool.ids, pool.features)
    return from_evidence(pool, evidence.gather(seen, classes, settings), settings, weigh_by_need)
