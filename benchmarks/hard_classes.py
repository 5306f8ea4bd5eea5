"""Accuracy on the classes that a variant of configs/active.py renames, or makes rare."""

import numpy as np

from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation.problem import Problem
from tagkd.runs.folder import Row


def score(predictions: np.ndarray, settings: ActiveSettings, problem: Problem) -> Row:
    """`hard_accuracy` on the held-out photos, if there are such classes."""
    data = settings.data
    given = data.classes or problem.classes
    names = zip(given, data.class_names or given, strict=True)
    classes = [at for at, (own, name) in enumerate(names) if own != name or own == data.rare_class]
    truth = problem.labels[problem.test]
    hard = np.isin(truth, classes)
    return {"hard_accuracy": float(np.mean(predictions[hard] == truth[hard]))} if hard.any() else {}
