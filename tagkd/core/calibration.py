"""How well a privacy classifier's probabilities match how often it is right."""

import dataclasses

import numpy as np

from tagkd.core import metrics, odds

BINS = 10


@dataclasses.dataclass(frozen=True)
class Reliability:
    """For each of ten equal bins of confidence in the likelier class: a count and two sums."""

    counts: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, p_private: np.ndarray) -> "Reliability":
        """A bin includes its lower edge, and the last includes 1.0 too. At 0.5 we say private."""
        return cls.of_confidence(np.maximum(p_private, 1 - p_private), (p_private >= 0.5) == labels)

    @classmethod
    def of_confidence(cls, confidence: np.ndarray, right: np.ndarray) -> "Reliability":
        """The same for any classes, from the top probability and whether its class is right."""
        # The rounding keeps 1 - 0.3 in the bin that 0.7 starts.
        bins = np.minimum(np.round(confidence * BINS, 9).astype(int), BINS - 1)
        return cls(
            counts=np.bincount(bins, np.ones(len(bins)), minlength=BINS),
            confidence=np.bincount(bins, confidence, minlength=BINS),
            correct=np.bincount(bins, right, minlength=BINS),
        )

    @property
    def expected_calibration_error(self) -> float:
        """The mean gap between confidence and accuracy, with bins weighted by their counts."""
        return float(np.abs(self.confidence - self.correct).sum() / self.counts.sum())


def calibration_scores(labels: np.ndarray, log_odds: np.ndarray) -> dict[str, float]:
    """The expected calibration error, the Brier score and the negative log-likelihood."""
    p = odds.probabilities(log_odds)
    return {
        "ece": Reliability.of(labels, p).expected_calibration_error,
        "brier": float(np.square(p - labels).mean()),
        "nll": metrics.negative_log_likelihood(labels, log_odds),
    }
