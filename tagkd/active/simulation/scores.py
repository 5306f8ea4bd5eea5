"""How good predictions are, on the held-out photos."""

import numpy as np

from tagkd.core.calibration import Reliability
from tagkd.runs.folder import Row


def of_predictions(predictions: np.ndarray, labels: np.ndarray) -> Row:
    """The accuracy, and its mean over the classes, in which a small class counts as much as any."""
    right = predictions == labels
    recalls = [right[labels == label].mean() for label in np.unique(labels)]
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(np.mean(recalls))}


def of_probabilities(probabilities: np.ndarray, labels: np.ndarray) -> Row:
    """Those, and the expected calibration error of the likeliest class's probability."""
    predictions = probabilities.argmax(axis=1)
    confidence = probabilities.max(axis=1).astype(np.float64)
    reliability = Reliability.of_confidence(confidence, predictions == labels)
    return of_predictions(predictions, labels) | {"ece": reliability.expected_calibration_error}
