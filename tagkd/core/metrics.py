"""Scores of a privacy classifier. Labels are 1 for private; `log_odds` are those of private."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.stats
import sklearn.metrics

_LOG_TEMPERATURE_DEVIATION = 0.5


def f1_scores(labels: np.ndarray, decisions: np.ndarray) -> dict[str, float]:
    """The F1 of each class, and their means: weighted by support, and plain."""
    public, private = sklearn.metrics.f1_score(
        labels, decisions.astype(int), labels=[0, 1], average=None, zero_division=0
    )
    overall = np.average([public, private], weights=np.bincount(labels, minlength=2))
    return {
        "f1_private": float(private),
        "f1_public": float(public),
        "f1_overall": float(overall),
        "f1_macro": float(private + public) / 2,
    }


def average_precision(labels: np.ndarray, log_odds: np.ndarray) -> float:
    """The area under the precision-recall curve of the private class."""
    return float(sklearn.metrics.average_precision_score(labels, log_odds))


def best_threshold(labels: np.ndarray, log_odds: np.ndarray) -> float:
    """The log-odds from which to say private for the best F1, midway between two photos."""
    # scikit-learn may compute in the scores' type, and its rounding would then decide a tie.
    exact = np.asarray(log_odds, np.float64)
    precision, recall, cuts = sklearn.metrics.precision_recall_curve(labels, exact)
    f1 = 2 * precision[:-1] * recall[:-1] / np.maximum(precision[:-1] + recall[:-1], 1e-12)
    best = int(f1.argmax())
    return (float(cuts[best]) + float(cuts[max(best - 1, 0)])) / 2


def scores(labels: np.ndarray, log_odds: np.ndarray, threshold: float) -> dict[str, float]:
    """The scores of a results row. `threshold` must come from other photos than these."""
    tuned = f1_scores(labels, log_odds.astype(np.float64) >= threshold)
    return {
        **f1_scores(labels, log_odds >= 0),
        "f1_private_tuned": tuned["f1_private"],
        "average_precision": average_precision(labels, log_odds),
    }


def negative_log_likelihood(labels: np.ndarray, log_odds: np.ndarray) -> float:
    """The mean cross-entropy, in nats."""
    return float(np.logaddexp(0, (1 - 2 * labels) * log_odds.astype(np.float64)).mean())


def fit_temperature(labels: np.ndarray, log_odds: np.ndarray) -> float:
    """The likeliest divisor of `log_odds`, from 1/20 to 20, under a log-normal prior around 1.

    Without the prior, a few photos that are all judged rightly would make every probability
    certain, and a few that are judged wrongly would make them all 0.5.
    """

    def loss(log_temperature: float) -> float:
        scaled = log_odds.astype(float) / np.exp(log_temperature)
        penalty = (log_temperature / _LOG_TEMPERATURE_DEVIATION) ** 2 / 2
        return len(labels) * negative_log_likelihood(labels, scaled) + penalty

    found = scipy.optimize.minimize_scalar(loss, bounds=np.log([1 / 20, 20]), method="bounded")
    return float(np.exp(found.x)) if found.fun < loss(0) else 1.0


@dataclasses.dataclass(frozen=True)
class Interval:
    """An estimate and its 95% confidence interval."""

    mean: float
    low: float
    high: float


def t_interval(values: Sequence[float]) -> Interval:
    """Student's interval for the mean of two or more values."""
    mean = float(np.mean(values))
    half = float(scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values))
    return Interval(mean, mean - half, mean + half)
