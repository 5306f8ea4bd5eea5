"""Between log-odds and probabilities, in NumPy alone."""

import math

import numpy as np

_LEAST = 1e-6


def probabilities(log_odds: np.ndarray | float) -> np.ndarray:
    """The sigmoid, in float64 and without overflow."""
    return np.exp(-np.logaddexp(0, -np.asarray(log_odds, np.float64)))


def log_odds(probability: float) -> float:
    """Its inverse, which stays finite at 0 and 1."""
    inside = min(max(probability, _LEAST), 1 - _LEAST)
    return math.log(inside / (1 - inside))
