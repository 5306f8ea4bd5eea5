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
from tagkd.active.methods import calibration, criteria, evidence, herding, linear
from tagkd.active.methods.evidence import ABSENT, Evidence
from tagkd.active.methods.mistakes import HeldOut
from tagkd.active.pool import Pool
from tagkd.active.rounds import NO_LABEL, NO_PHOTO, Method, PoolData, RoundState
from tagkd.active.settings import DefaultSettings

VERSION = 5  # Raise it when results change, so that a stopped run does not mix two methods' rows.

_REST_REACH = 0.5  # The rest is many kinds of photo, so its one prototype says less than a class's.
# Beside "none of these", a class without a label takes photos only if these hold of its name.
_LEAST_SHARE = 0.25  # Of the photos that look like the class, it fits so many. Stray tags do not.
_REFUTING = 0.2  # Of those, fewer than this share, or than two, were called "none of these".
_CALIBRATION_PHOTOS = 1024  # More add time, and no precision.
_NEVER = 30.0  # A class that nothing speaks for has a logit so far below the others' mean.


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
    smoothing: Any  # The share of probability that is spread over all the classes.
    trust: Any  # In the tags, as a mean over the named classes; 0 without tags.
    need: Any  # [photos]; how much each would gain from a label nearby.


class Beliefs(NamedTuple):
    """The end of expectation maximisation. Arrays are [photos, classes], but for the weights."""

    labelled: Any  # One-hot, or zeros for a photo without a label.
    weights: Any  # [photos]
    first_votes: Any  # The sources' log-likelihood before there was a classifier.
    votes: Any
    fit: linear.LinearFit

    def posterior(self, logits: jax.Array) -> jax.Array:
        """Each photo's label, or else what `logits` and the votes make of it."""
        known = self.labelled.any(axis=1, keepdims=True)
        return jnp.where(known, self.labelled, jax.nn.softmax(logits + self.votes))


class _Fits(NamedTuple):
    among_all: Beliefs
    among_founded: Beliefs
    founded: Any  # [classes]
    fitted: Any  # How often.


@dataclasses.dataclass(frozen=True)
class Default:
    """The strategy. Without `weigh_by_need`, its queries are MaxHerding's."""

    settings: DefaultSettings
    weigh_by_need: bool = True

    def _beliefs(self, labels: jax.Array, data: PoolData, present: jax.Array) -> Beliefs:
        """Fits the `present` classes' prototypes to the labels and the votes, and refits both."""
        settings = self.settings
        fixed = data.fixed._replace(evidence=data.fixed.evidence._replace(present=present))
        rest = fixed.evidence.rest
        labelled = jax.nn.one_hot(labels, len(present))
        known = labelled.any(axis=1, keepdims=True)
        weights = jnp.where(labels != NO_LABEL, 1, settings.pseudo_weight)
        first_votes = evidence.weigh_first(fixed.evidence, labelled, settings)
        reach = jnp.where(rest, _REST_REACH, 1)
        told = jnp.where(known, ABSENT * (1 - labelled), first_votes)

        def offsets(logits: jax.Array) -> jax.Array:
            arguments = (logits, told, weights, rest)
            return rest * jax.lax.cond(rest.any(), linear.rest_offset, lambda *_: 0.0, *arguments)

        def one_round(_: jax.Array, carry: tuple[jax.Array, Beliefs]) -> tuple[jax.Array, Beliefs]:
            targets, beliefs = carry
            shares = weights[:, None] * targets
            fit = linear.prototypes(data.rows, fixed.metric, fixed.lengths, shares)
            fit = linear.sharpened(fit, present, settings.sharpness)
            fit = linear.LinearFit(reach * fit.weights, reach * fit.held_out)
            offset = offsets(fit.held_out)
            fit = linear.LinearFit(fit.weights.at[-1].add(offset / BIAS), fit.held_out + offset)
            believed = jnp.where(known, 0, jax.nn.softmax(fit.held_out))
            votes = evidence.weigh(fixed.evidence, labelled, believed, settings)
            beliefs = beliefs._replace(votes=votes, fit=fit)
            return beliefs.posterior(fit.held_out), beliefs

        blank = linear.LinearFit(
            jnp.zeros((len(fixed.metric), len(present))),
            jnp.where(present, jnp.zeros_like(labelled), ABSENT),
        )
        # Only what a source says beyond chance founds a prototype: its doubts would blur them all.
        first = jax.nn.softmax(first_votes + offsets(blank.held_out))
        first = jnp.where(known, labelled, jnp.square(jax.nn.relu(first - 1 / present.sum())))
        start = Beliefs(labelled, weights, first_votes, first_votes, blank)
        return jax.lax.fori_loop(0, 1 + settings.refits, one_round, (first, start))[1]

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

    def _true_logits(self, beliefs: Beliefs, data: PoolData) -> jax.Array:
        """The held-out logits, at the scale that the labels bear out."""
        logits = beliefs.fit.held_out
        size = min(_CALIBRATION_PHOTOS, len(logits))
        has_label = beliefs.labelled.sum(axis=1)
        sample, _ = herding.priority_sample(has_label, size, jax.random.key(data.seed))
        guess = self.settings.first_gap / calibration.mean_gap(logits)
        seen = (logits[sample], beliefs.votes[sample], beliefs.labelled[sample])
        return calibration.factor_from_labels(*seen, guess) * logits

    def _calibrated(
        self, weights: jax.Array, founded: jax.Array, beliefs: Beliefs, data: PoolData
    ) -> tuple[jax.Array, jax.Array]:
        """The weights and the smoothing whose mean confidence is the pool's expected accuracy."""
        logits = jnp.where(founded, beliefs.fit.held_out, ABSENT)
        posterior = beliefs.posterior(self._true_logits(beliefs, data))
        accuracy = jnp.take_along_axis(posterior, logits.argmax(axis=1, keepdims=True), 1).mean()
        smoothing = self.settings.smoothing * jax.nn.relu(1 - accuracy)
        spread = smoothing / data.fixed.evidence.present.sum()
        sample = np.arange(0, len(logits), 1 + len(logits) // _CALIBRATION_PHOTOS)
        logits = logits[sample]
        factor = calibration.factor_for_confidence(logits, (accuracy - spread) / (1 - smoothing))
        # The classifier has seen these photos, so its own confidence in them would flatter it.
        own = jnp.where(founded, shards.take(data.rows, jnp.asarray(sample)) @ weights, ABSENT)
        factor *= calibration.mean_gap(logits) / calibration.mean_gap(own)
        weights *= factor
        never = weights.mean(axis=1, keepdims=True, where=founded).at[-1].add(-_NEVER / BIAS)
        return jnp.where(founded, weights, never), smoothing

    def _need(self, beliefs: Beliefs, sources: Evidence) -> jax.Array:
        """The doubt that the picture and the votes leave, and how far the two disagree."""
        settings = self.settings
        logits, first = beliefs.fit.held_out, beliefs.first_votes
        scale = settings.query_sharpness / settings.sharpness
        doubt = 1 + criteria.margin(scale * (logits + beliefs.votes))
        agreement = (jax.nn.softmax(logits) * jax.nn.softmax(first)).sum(axis=1)
        has_votes = first.max(axis=1) > first.min(axis=1, where=sources.present, initial=jnp.inf)
        return doubt + settings.disagreement_weight * jnp.where(has_votes, 1 - agreement, 0)

    def need(self, labels: jax.Array, data: PoolData) -> jax.Array:
        """`DefaultModel.need` alone, which takes a third of the work of `learn`."""
        sources = data.fixed.evidence
        return self._need(self._beliefs(labels, data, sources.present), sources)

    def _both_beliefs(self, labels: jax.Array, data: PoolData) -> _Fits:
        """Those among all the classes, and those among the founded ones.

        Any other class draws photos away from these. That should raise doubts and questions, and
        change no prediction. It is a loop of one fit or two, so that the fit is compiled once.
        """
        sources = data.fixed.evidence
        present = sources.present

        def is_due(fits: _Fits) -> jax.Array:
            return fits.fitted < 1 + (fits.founded != present).any()

        def fit(fits: _Fits) -> _Fits:
            beliefs = self._beliefs(labels, data, fits.founded)
            first = jax.tree.map(lambda x, y: jnp.where(fits.fitted, x, y), fits.among_all, beliefs)
            return _Fits(first, beliefs, _founded(sources, first), fits.fitted + 1)

        zeros = jnp.zeros((len(labels), len(present)))
        no_fit = linear.LinearFit(jnp.zeros((len(data.fixed.metric), len(present))), zeros)
        blank = Beliefs(zeros, zeros[:, 0], zeros, zeros, no_fit)
        return jax.lax.while_loop(is_due, fit, _Fits(blank, blank, present, 0))

    def learn(self, state: RoundState, data: PoolData, indices: jax.Array) -> DefaultModel:
        """Fits to all the labels."""
        settings = self.settings
        sources = data.fixed.evidence
        among_all, beliefs, founded, _ = self._both_beliefs(state.labels, data)
        labelled = beliefs.labelled
        targets = beliefs.posterior(beliefs.fit.held_out)
        pseudo = settings.pseudo_weight
        of_labelled = shards.gram(data.rows, state.labels != NO_LABEL)
        classifier = linear.logistic(
            rows=data.rows,
            start=beliefs.fit.weights,
            targets=targets,
            weights=beliefs.weights,
            present=founded,
            gram=pseudo * data.fixed.gram + (1 - pseudo) * of_labelled,
            penalty=settings.ridge / settings.sharpness**2,  # `ridge` is for logits of about 1.
            steps=settings.logistic_steps,
        )
        believed = targets - labelled
        classifier = self._with_names(classifier, labelled, believed, data)
        trust = jnp.zeros(())
        if sources.tags is not None:
            by_class = evidence.trust(sources.tags, labelled, believed, settings)
            trust = by_class.mean(where=sources.present & ~sources.rest)
        weights, smoothing = self._calibrated(classifier, founded, among_all, data)
        return DefaultModel(weights, smoothing, trust, self._need(among_all, sources))

    def examine(self, state: RoundState, data: PoolData) -> HeldOut:
        """What `mistakes.find` needs."""
        sources = data.fixed.evidence
        _, beliefs, founded, _ = self._both_beliefs(state.labels, data)
        # A class's only label draws similar photos to it, and these would then bear it out.
        is_alone = beliefs.labelled.any(axis=1, where=beliefs.labelled.sum(axis=0) == 1)
        others = jnp.where(is_alone, NO_LABEL, state.labels)
        without = jax.lax.cond(
            is_alone.any(),
            lambda: self._beliefs(others, data, sources.present).fit.held_out,
            lambda: beliefs.fit.held_out,
        )
        picture = jnp.where(is_alone[:, None], without, beliefs.fit.held_out)
        # Among few labels, a wrong one would teach the confusion matrix to explain it away.
        believed = jax.nn.softmax(picture)
        votes = evidence.weigh(sources, jnp.zeros_like(believed), believed, self.settings)
        tags = sources.tags.votes if sources.tags else None
        return HeldOut(picture, votes, state.labels, tags, founded)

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


@dataclasses.dataclass(frozen=True)
class Examine:
    """`Default.examine` as a step, which equal strategies compile once."""

    strategy: Default

    def __call__(self, state: RoundState, data: PoolData) -> HeldOut:
        return self.strategy.examine(state, data)


def _founded(sources: Evidence, beliefs: Beliefs) -> jax.Array:
    """[classes]: those that a label speaks for, or a source and a picture. If none is, all are.

    Any other would take the photos that lie between the rest. It still draws questions to them.
    Beside "none of these", a few stray votes do not count, nor do votes that the labels refute.
    """
    columns = len(sources.fitting)
    looks_like = jax.nn.one_hot(beliefs.fit.held_out.argmax(axis=1), columns, dtype=bool)
    least_share = _LEAST_SHARE * sources.rest.any()
    examples = jnp.zeros_like(looks_like)  # Photos whose picture and vote agree.
    for source in sources.sources():
        seen = looks_like & source.votes.any(axis=1, keepdims=True)
        agreed = seen & jax.nn.one_hot(source.votes.argmax(axis=1), columns, dtype=bool)
        examples |= agreed & (agreed.sum(axis=0) >= least_share * seen.sum(axis=0))
    rejected = beliefs.labelled.sum(axis=1, where=sources.rest) @ examples
    is_refuted = rejected >= jnp.maximum(2, _REFUTING * examples.sum(axis=0))
    founded = beliefs.labelled.any(axis=0) | (sources.fitting & examples.any(axis=0) & ~is_refuted)
    return jnp.where(founded.any(), founded | sources.rest, sources.present)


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
        smoothing=np.float32(0),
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
    sources = evidence.gather(seen, [(name,) for name in classes], settings)
    return from_evidence(pool, sources, settings, weigh_by_need)
