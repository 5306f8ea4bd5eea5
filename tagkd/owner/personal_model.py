"""The personal model: a Gaussian process over what an owner's verdicts add to the scene model.

A photo's *margin* is its log-odds of private, less those from which it is flagged. The scene model
gives the prior margin, and the owner calls a photo private when `margin + residual + noise ≥ 0`.
"""

import dataclasses
import hashlib
import math
from typing import NamedTuple

import numpy as np

from tagkd.core.errors import require

_CHUNK = 2048  # Photos that are held at a time, and that compete to be a question.
_MOST_ANCHORS = 512
_BATCH = 128  # Of more answers than that, so many become anchors at a time.
_SWEEPS = 4
_LARGEST_MARGIN = 10.0  # A prior that is certain could not be corrected.
_NEAR_COPY = 0.95  # The cosine from which a question would repeat another.


@dataclasses.dataclass(frozen=True)
class PersonalSettings:
    """The defaults are chosen on the owners of `benchmarks.simulated_owners.FOR_CHOOSING`."""

    spread: float = 12.0  # Of the residual before any answer, in log-odds.
    noise: float = 0.6  # Of an answer, in log-odds.
    reach: float = 0.4  # The loss of similarity over which an answer's pull falls to 1/e.
    across: float = 0.5  # The share of that pull that crosses the prior's threshold.
    sharpness: float = 60.0  # Of the softmax over prompts.
    subject_share: float = 0.8  # The share of similarity that comes from the prompts.
    least_similarity: float = 0.8  # To a private photo, for a photo to be flagged as resembling it.


DEFAULTS = PersonalSettings()


class _Points(NamedTuple):
    """Photos as the kernel sees them."""

    vectors: np.ndarray  # [photos, width + prompts], of length one.
    margins: np.ndarray  # The prior's.

    @property
    def is_flagged(self) -> np.ndarray:
        return self.margins >= 0


def _unit(features: np.ndarray) -> np.ndarray:
    features = np.asarray(features, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
    require(np.all(np.isfinite(lengths) & (lengths > 0)), "features must be finite, and not zero")
    return features / lengths[:, None]


def _check(features: np.ndarray, margins: np.ndarray) -> None:
    require(len(features) == len(margins), f"{len(features)} photos have {len(margins)} margins")
    require(not np.isnan(margins).any(), "a margin is not a number")


@dataclasses.dataclass(frozen=True)
class _Kernel:
    """How much the answer on one photo says about another."""

    prompts: np.ndarray | None  # [prompts, width]
    settings: PersonalSettings

    def points(self, features: np.ndarray, margins: np.ndarray) -> _Points:
        """Each unit vector beside its subject, `√softmax(sharpness · cosine with the prompts)`.

        Two dogs have nearly one subject, however much their light and their rooms differ.
        """
        vectors = _unit(features)
        if self.prompts is not None:
            logits = self.settings.sharpness * (vectors @ self.prompts.T)
            subjects = _unit(np.exp((logits - logits.max(axis=1, keepdims=True)) / 2))
            share = self.settings.subject_share
            vectors = np.hstack([math.sqrt(1 - share) * vectors, math.sqrt(share) * subjects])
        return _Points(vectors, np.clip(margins, -_LARGEST_MARGIN, _LARGEST_MARGIN))

    def __call__(self, rows: _Points, columns: _Points) -> np.ndarray:
        """The correlation `exp((similarity - 1) / reach)`, less across the prior's threshold."""
        nearness = np.exp((rows.vectors @ columns.vectors.T - 1) / self.settings.reach)
        is_across = rows.is_flagged[:, None] != columns.is_flagged
        return np.where(is_across, self.settings.across * nearness, nearness)


def _match_moments(mean: float, variance: float, sign: float, noise: float) -> tuple[float, float]:
    """The mean and variance of a normal margin, given that `sign · (margin + noise · ε) > 0`."""
    deviation = math.sqrt(variance + noise**2)
    z = max(sign * mean / deviation, -30.0)  # Below that, `erfc` underflows.
    hazard = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
    step = variance / deviation
    return mean + sign * step * hazard, variance - step**2 * hazard * (z + hazard)


def _propagate(
    prior: np.ndarray, margins: np.ndarray, is_private: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Expectation propagation: each answer's precision and its pull, as a normal observation.

    As in the passive-aggressive step, an answer that was expected moves next to nothing, and any
    other takes a closed-form step. Here the step also narrows the covariance, which begins as
    `prior`, and is retaken in the light of the other answers.
    """
    covariance = prior.copy()
    residuals, precisions, pulls = np.zeros((3, len(margins)))
    for row in list(range(len(margins))) * _SWEEPS:
        column = covariance[row].copy()
        # What all the other answers say of this photo.
        variance = 1 / (1 / column[row] - precisions[row])
        residual = variance * (residuals[row] / column[row] - pulls[row])
        sign = 1 if is_private[row] else -1
        mean, narrowed = _match_moments(margins[row] + residual, variance, sign, noise)
        precisions[row] = max(0, 1 / narrowed - 1 / variance)
        pulls[row] = (mean - margins[row]) / narrowed - residual / variance
        residuals += column * (mean - margins[row] - residuals[row]) / column[row]
        covariance -= np.outer(column, column * (column[row] - narrowed) / column[row] ** 2)
    return precisions, pulls


class PersonalMargins(NamedTuple):
    """What the personal model makes of some photos."""

    margins: np.ndarray  # The owner's. From 0 up, they would call the photo private.
    resembles_private: np.ndarray  # Whether it is similar to a photo that they called private.


@dataclasses.dataclass(frozen=True)
class PersonalModel:
    """What `fit` learned. Its anchors are the answers that it keeps."""

    kernel: _Kernel
    anchors: _Points
    is_private: np.ndarray  # [anchors]
    weights: np.ndarray  # [anchors]: from correlations with the anchors to the mean residual.
    whitening: np.ndarray  # [anchors, anchors]: from those to the covariance that they explain.

    def predict(self, features: np.ndarray, margins: np.ndarray) -> PersonalMargins:
        """What the owner would say of photos with these features and these prior margins."""
        _check(features, margins)
        found = PersonalMargins(np.array(margins, np.float64), np.zeros(len(margins), bool))
        for start in range(0, len(margins) if len(self.weights) else 0, _CHUNK):
            rows = slice(start, start + _CHUNK)
            points = self.kernel.points(features[rows], margins[rows])
            found.margins[rows] = points.margins + self.kernel(points, self.anchors) @ self.weights
            similarity = points.vectors @ self.anchors.vectors[self.is_private].T
            least = self.kernel.settings.least_similarity
            found.resembles_private[rows] = (similarity >= least).any(axis=1)
        return found

    def _belief(self, points: _Points) -> tuple[np.ndarray, np.ndarray]:
        """The mean [photos] and the covariance [photos, photos] of the owner's margins."""
        means = points.margins
        covariance = self.kernel.settings.spread**2 * self.kernel(points, points)
        if len(self.weights):
            correlations = self.kernel(points, self.anchors)
            explained = (correlations @ self.whitening.T).astype(np.float32)
            means = means + correlations @ self.weights
            covariance -= explained @ explained.T
        return means, covariance

    def most_useful(self, features: np.ndarray, margins: np.ndarray, count: int) -> np.ndarray:
        """The indices of up to `count` unanswered photos to ask about, the best first.

        The best is in doubt itself, and is correlated with the most others that are in doubt.
        """
        _check(features, margins)
        if not len(margins):
            return np.zeros(0, int)
        sample = np.linspace(0, len(margins) - 1, min(len(margins), _CHUNK)).round().astype(int)
        photos = _unit(features[sample])
        means, covariance = self._belief(self.kernel.points(photos, margins[sample]))
        is_open = np.ones(len(sample), bool)
        chosen: list[int] = []
        while len(chosen) < count and is_open.any():
            variances = covariance.diagonal() + self.kernel.settings.noise**2
            weights = (np.exp(-(means**2) / variances) / variances).astype(np.float32)
            worth = weights * (covariance**2 @ weights)
            best = int(np.where(is_open, worth, -1).argmax())
            chosen.append(best)
            is_open &= photos @ photos[best] < _NEAR_COPY
            if len(chosen) < count:  # The next question need not settle what this one will.
                covariance -= np.outer(covariance[best], covariance[best] / variances[best])
        return sample[chosen]


def _condition(kernel: _Kernel, anchors: _Points, is_private: np.ndarray) -> PersonalModel:
    variance = kernel.settings.spread**2
    precise = anchors._replace(vectors=anchors.vectors.astype(np.float64))
    prior = variance * kernel(precise, precise)
    precisions, pulls = _propagate(prior, anchors.margins, is_private, kernel.settings.noise)
    roots = np.sqrt(precisions)
    factor = np.linalg.cholesky(np.eye(len(roots)) + np.outer(roots, roots) * prior)
    whitening = np.linalg.solve(factor, np.diag(roots))
    weights = pulls - whitening.T @ (whitening @ (prior @ pulls))
    return PersonalModel(kernel, anchors, is_private, variance * weights, variance * whitening)


def _shuffled(features: np.ndarray, margins: np.ndarray, is_private: np.ndarray) -> np.ndarray:
    """An order of the answers that is as good as random, and follows from their content alone."""
    digests = [hashlib.sha256(row.tobytes()).digest() for row in features]
    return np.lexsort([is_private, margins, np.array(digests)])


def fit(
    features: np.ndarray,
    margins: np.ndarray,
    is_private: np.ndarray,
    prompts: np.ndarray | None = None,
    settings: PersonalSettings = DEFAULTS,
) -> PersonalModel:
    """Learns from an owner's answers, in whatever order. With none, the prior stays as it is.

    Args:
        features: [answers, width], of any length.
        margins: [answers]: the prior's log-odds, minus those of its `review` threshold.
        is_private: [answers].
        prompts: Unit text vectors [prompts, width] in the features' space, by which photos are
            also compared. With them, fewer answers are needed.
        settings: For experiments.
    """
    features = np.asarray(features, np.float32)
    margins = np.asarray(margins, np.float64)
    is_private = np.asarray(is_private, bool)
    _check(features, margins)
    require(
        len(is_private) == len(margins), f"{len(margins)} photos have {len(is_private)} answers"
    )
    prompts = None if prompts is None else np.asarray(prompts, np.float32)
    kernel = _Kernel(prompts, settings)
    if not len(margins):
        return _condition(kernel, _Points(np.zeros((0, 0)), margins), is_private)

    def keeping(rows: np.ndarray) -> PersonalModel:
        return _condition(kernel, kernel.points(features[rows], margins[rows]), is_private[rows])

    order = _shuffled(features, margins, is_private)
    if len(order) <= _MOST_ANCHORS:
        return keeping(order)
    # The cost is cubic in the anchors. So of many answers, those join that the others fail to
    # foretell: a few private ones are not lost among thousands that are fine.
    kept = _both_kinds(order, is_private)
    model = keeping(kept)
    for _ in range(_MOST_ANCHORS // _BATCH - 1):
        is_missed = (model.predict(features, margins).margins >= 0) != is_private
        is_missed[kept] = False
        if not is_missed.any():
            break
        kept = np.concatenate([kept, _both_kinds(order[is_missed[order]], is_private)])
        model = keeping(kept)
    return model


def _both_kinds(rows: np.ndarray, is_private: np.ndarray) -> np.ndarray:
    """The first `_BATCH` of `rows`, taking private and fine answers in turn while both last."""
    kinds = is_private[rows]
    places = np.where(kinds, kinds.cumsum(), (~kinds).cumsum())
    return rows[np.argsort(places, kind="stable")[:_BATCH]]
