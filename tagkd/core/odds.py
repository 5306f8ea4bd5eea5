"""From log-odds to probabilities, in NumPy alone."""

import numpy as np


def probabilities(log_odds: np.ndarray) -> np.ndarray:
    """The sigmoid, in float64 and without overflow."""
    return np.exp(-np.logaddexp(0, -np.asarray(log_odds, np.float64)))
