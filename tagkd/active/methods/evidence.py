"""What speaks for a class before any label does, and how far the labels say to believe it.

A source votes on each photo: for a class, or, in one more column, for none. Each source has a
confusion matrix, as an annotator has with Dawid and Skene. So a name that misleads costs its own
class's trust alone, and tags that always call Max a tiger become evidence for Max.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
import scipy.special

from tagkd.active.pool import Pool, name_vectors
from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import DefaultSettings
from tagkd.data.labels import name_key

NONE_NAME = "none of these"  # A class of this name is the rest: the photos that no name fits.
ABSENT = -1e4  # The logit of a column that only pads the classes to their compiled number.

_STRAY_VOTES = 0.1  # Of a class's votes that miss it, the share that is expected to hit another.
_FEWEST_MATCHES = 2  # One stray tag or likeness does not make a name fit the pool.
_LEAST_LIKENESS = 0.7  # Of a good name's best cosine. "Giraffe" has less with an elephant.
_BEST_MATCHES = 0.005  # The share of the pool by which a name is judged, if that is over three.


class VoteSource(NamedTuple):
    """Rows sum to 1, but those of a photo that the source cannot see, which are 0."""

    votes: Any  # [photos, classes + 1]
    expected: Any  # [classes, classes + 1]; the confusion matrix before any label.


class Evidence(NamedTuple):
    """All that a list of classes says of a pool. A source that the pool lacks is None."""

    tags: VoteSource | None
    similarity: VoteSource | None  # Of the picture to the name.
    groups: VoteSource | None
    name_vectors: Any  # [width of the features, classes], if there is a text tower.
    present: Any  # [classes]; False for padding.
    rest: Any  # [classes]; True for `NONE_NAME`.
    fitting: Any  # [classes]; whether it is a source's first choice for some photos.

    def sources(self) -> list[VoteSource]:
        """Those that the pool has."""
        return [own for own in (self.tags, self.similarity, self.groups) if own is not None]

    def of_photos(self, indices: jax.Array) -> "Evidence":
        """The evidence about some of the photos."""

        def cut(source: VoteSource | None) -> VoteSource | None:
            return source._replace(votes=source.votes[indices]) if source else None

        return self._replace(
            tags=cut(self.tags), similarity=cut(self.similarity), groups=cut(self.groups)
        )


def _good_match(similarity: np.ndarray) -> np.ndarray:
    """The best similarity [photos, names] of a name that fits well."""
    return np.quantile(similarity.max(axis=0), 0.75)


def _first_choices(source: VoteSource) -> np.ndarray:
    """[photos, classes]: whether that class has the photo's largest vote."""
    winners = source.votes.argmax(axis=1, keepdims=True)
    return (winners == np.arange(len(source.expected))) & source.votes.any(axis=1, keepdims=True)


def vote(similarity: np.ndarray, temperature: float, level: float) -> np.ndarray:
    """[photos, names + 1]: a softmax over the names, and over abstaining.

    Abstaining lies `level` of the way from an ordinary similarity to a good name's best, so it
    needs no knowledge of the encoder's scale.
    """
    ordinary = np.median(similarity)
    best = _good_match(similarity)
    abstain = np.full((len(similarity), 1), ordinary + level * (best - ordinary), np.float32)
    return scipy.special.softmax(np.hstack([similarity, abstain]) / temperature, axis=1)


def expected_confusion(votes: np.ndarray, present: np.ndarray, trust: float) -> np.ndarray:
    """[classes, classes + 1]: a class is expected to get its own vote, or else none.

    Its own is expected `trust` of the time if some photos match it well. If none does, as with a
    personal name, it is never expected, and the photos that no name fits may be of that class.
    """
    classes = len(present)
    count = max(3, int(_BEST_MATCHES * len(votes)))
    own = trust * np.sort(votes[:, :-1], axis=0)[-count:].mean(axis=0)[:, None]
    outcomes = np.append(present, True)
    anywhere = (votes.sum(axis=0) / max(votes.sum(), 1) + outcomes / outcomes.sum()) / 2
    missed = _STRAY_VOTES * anywhere
    missed[-1] += 1 - _STRAY_VOTES
    return (own * np.eye(classes, classes + 1) + (1 - own) * missed).astype(np.float32)


def gather(
    pool: Pool,
    names: Sequence[Sequence[str]],
    settings: DefaultSettings,
    groups: np.ndarray | None = None,
    capacity: int = 0,
) -> Evidence:
    """The evidence for some classes, which are padded to `capacity` columns.

    `names` has each class's name, and after it those of any classes that were merged into it.
    `groups` [photos] has the class of each photo in a group that a person named, or `NO_LABEL`.
    """
    size = max(capacity, len(names))
    present = np.arange(size) < len(names)
    rest = np.zeros(size, bool)
    rest[: len(names)] = [name_key(own[0]) == NONE_NAME for own in names]
    columns = [column for column, own in enumerate(names) if not rest[column] for _ in own]
    named = [name for column, own in enumerate(names) if not rest[column] for name in own]
    # From each name, and from abstaining, to its class's column.
    owners = scipy.sparse.eye_array(size + 1, dtype=np.float32, format="csr")[[*columns, size]]

    def source(votes: np.ndarray) -> VoteSource:
        return VoteSource(votes, expected_confusion(votes, present, settings.first_trust))

    def by_name(similarity: np.ndarray, seen: np.ndarray, temperature: float) -> VoteSource:
        votes = np.zeros((len(pool), size + 1), np.float32)
        votes[seen] = vote(similarity[seen], temperature, settings.abstain_level) @ owners
        return source(votes)

    tags = similarity = grouped = vectors = None
    fitting = np.zeros(size, bool)
    if named and pool.tagged.any():
        tags = by_name(pool.class_similarity(named), pool.tagged, settings.tag_temperature)
        fitting |= _first_choices(tags).sum(axis=0) >= _FEWEST_MATCHES
    if named and pool.texts:
        cosines = pool.picture_similarity(named)
        # Some texts are a little like every picture, and personal names most of all.
        centred = cosines - cosines.mean(axis=0)
        similarity = by_name(centred, np.ones(len(pool), bool), settings.picture_temperature)
        is_alike = (cosines >= _LEAST_LIKENESS * _good_match(cosines)) @ owners[:-1, :-1] > 0
        fitting |= (_first_choices(similarity) & is_alike).sum(axis=0) >= _FEWEST_MATCHES
        of_names = name_vectors(named, pool.texts).T
        common = of_names.mean(axis=1, keepdims=True)  # A merged class counts this only once.
        vectors = (of_names - common) @ owners[:-1, :-1] + common * (present & ~rest)
    if groups is not None:
        outcomes = np.where(groups == NO_LABEL, size, groups)
        votes = np.eye(size + 1, dtype=np.float32)[outcomes]
        grouped = source(votes if (groups != NO_LABEL).any() else np.zeros_like(votes))
        fitting |= _first_choices(grouped).sum(axis=0) >= _FEWEST_MATCHES
    return Evidence(tags, similarity, grouped, vectors, present, rest, fitting)


def confusion(
    source: VoteSource, labelled: jax.Array, believed: jax.Array, settings: DefaultSettings
) -> jax.Array:
    """`P(vote | class)` [classes, classes + 1], as a Dirichlet posterior's mean.

    `labelled` and `believed` [photos, classes] are the labels, and the classifier's beliefs about
    the other photos. Those of a class count as `belief_labels` labels at most, however many.
    """
    share = settings.belief_labels / (believed.sum(axis=0) + 1)
    counts = (
        settings.trust_labels * source.expected + (labelled + share * believed).T @ source.votes
    )
    return counts / counts.sum(axis=1, keepdims=True)


def log_likelihood(votes: jax.Array, matrix: jax.Array, present: jax.Array) -> jax.Array:
    """[photos, classes]: `log Σ_v votes_v P(v | class) / P(v)`, with the classes equally likely."""
    overall = matrix.mean(axis=0, where=present[:, None])
    return jnp.log(votes @ (matrix / jnp.maximum(overall, 1e-12)).T + 1e-9)


def weigh(
    evidence: Evidence, labelled: jax.Array, believed: jax.Array, settings: DefaultSettings
) -> jax.Array:
    """[photos, classes]: the log-likelihood of all the sources' votes."""
    total = jnp.zeros_like(labelled) + jnp.where(evidence.present, 0, ABSENT)
    for source in evidence.sources():
        matrix = confusion(source, labelled, believed, settings)
        total += log_likelihood(source.votes, matrix, evidence.present)
    return total


def weigh_first(evidence: Evidence, labelled: jax.Array, settings: DefaultSettings) -> jax.Array:
    """The votes before there is a classifier. Class names do not vote on a named group."""
    believed = jnp.zeros_like(labelled)
    total = weigh(evidence, labelled, believed, settings)
    if evidence.groups is None:
        return total
    alone = weigh(evidence._replace(tags=None, similarity=None), labelled, believed, settings)
    return jnp.where(evidence.groups.votes[:, :-1].any(axis=1, keepdims=True), alone, total)


def trust(
    source: VoteSource, labelled: jax.Array, believed: jax.Array, settings: DefaultSettings
) -> jax.Array:
    """[classes]: how often the source's vote on a photo of that class is right."""
    return jnp.diagonal(confusion(source, labelled, believed, settings))
