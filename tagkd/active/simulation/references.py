"""Classifiers that ask nothing: with every label, with tags for labels, or by names alone."""

from collections.abc import Sequence

import numpy as np
from sklearn import linear_model, model_selection

from tagkd.active.pool import Pool, name_vectors
from tagkd.active.rounds import NO_LABEL
from tagkd.core.logistic import fit_logistic

_COSTS = (1.0, 10.0, 100.0, 1000.0)


def logistic_predictions(features: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The classes of `new` by logistic regression, with C chosen by threefold cross-validation.

    Rows with `NO_LABEL` are left out.
    """
    labelled = labels != NO_LABEL
    x, y = features[labelled], labels[labelled]
    if len(set(y)) < 2:
        return np.full(len(new), y[0] if len(y) else 0)
    centre = x.mean(axis=0)
    scale = np.sqrt(x.var(axis=0).sum()).clip(1e-12)  # One scale, so that one range of C serves.
    x = (x - centre) / scale
    new = (new - centre) / scale
    scores = np.zeros(len(_COSTS))
    for fit, held in model_selection.KFold(min(3, len(y)), shuffle=True, random_state=0).split(x):
        if len(set(y[fit])) > 1:
            model = linear_model.LogisticRegression(max_iter=500, warm_start=True)
            for index, cost in enumerate(_COSTS):
                scores[index] += fit_logistic(model, cost, x[fit], y[fit]).score(x[held], y[held])
    model = linear_model.LogisticRegression(max_iter=500)
    return fit_logistic(model, _COSTS[scores.argmax()], x, y).predict(new)


def labels_from_tags(pool: Pool, classes: Sequence[str]) -> np.ndarray:
    """The class whose name is nearest to one of each photo's tags; `NO_LABEL` without tags."""
    return np.where(pool.tagged, pool.class_similarity(classes).argmax(axis=1), NO_LABEL)


def zero_shot_predictions(pool: Pool, classes: Sequence[str], new: np.ndarray) -> np.ndarray:
    """The class whose name is likest to each of the pictures `new`, by the pool's text tower."""
    assert pool.texts
    return (new @ name_vectors(classes, pool.texts).T).argmax(axis=1)
