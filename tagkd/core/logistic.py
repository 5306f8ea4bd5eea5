"""scikit-learn's logistic regression, in the one spelling that all supported releases accept."""

import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression


def fit_logistic(model: LogisticRegression, cost: float, x: Any, y: np.ndarray) -> Any:
    """Fits `model` with C = `cost`, and returns it."""
    with warnings.catch_warnings():
        # Release 1.10 deprecates both, for what earlier ones lack. setup.py stops before they go.
        warnings.filterwarnings("ignore", "('C'|The solver 'liblinear') was depr", FutureWarning)
        return model.set_params(C=cost).fit(x, y)
