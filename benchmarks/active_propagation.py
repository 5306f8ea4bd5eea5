"""Label propagation from the names of the classes, in the manner of ZLaP (Kalantidis et al., 2024).

Photos and names are the nodes of one graph. A photo links to its nearest photos and, apart from
those, to its nearest names, since the two kinds of vector lie far from each other.
"""

import itertools
from typing import NamedTuple

import numpy as np

from tagkd.active.embedding import unit
from tagkd.active.pool import name_vectors
from tagkd.active.simulation.problem import Problem


class Options(NamedTuple):
    """What validation chooses."""

    neighbours: int
    power: float  # On a link to a name.
    spread: float  # How much of a node's score comes from its neighbours.


GRID = [Options(*x) for x in itertools.product((3, 5, 10), (1.0, 3.0, 5.0), (0.3, 0.6, 0.9))]


def _nearest(cosines: np.ndarray, count: int) -> np.ndarray:
    least = np.sort(cosines, axis=1)[:, -min(count, cosines.shape[1]), None]
    return np.where(cosines >= least, np.maximum(cosines, 0), 0)


def _links(to_names: np.ndarray, to_photos: np.ndarray, options: Options) -> np.ndarray:
    names = _nearest(to_names, options.neighbours) ** options.power
    return np.hstack([names, _nearest(to_photos, options.neighbours)])


def predictions(problem: Problem, options: Options) -> np.ndarray:
    """The classes of the held-out photos, which are not in the graph. It uses no tag or label."""
    assert problem.texts
    names = name_vectors(problem.classes, problem.texts).astype(np.float64)
    pool = unit(problem.features[problem.train])
    new = unit(problem.features[problem.test])
    links = _links(pool @ names.T, pool @ pool.T - np.eye(len(pool)), options)
    graph = np.pad(links, [(len(names), 0), (0, 0)])
    graph += graph.T
    scale = graph.sum(axis=1).clip(1e-30) ** -0.5
    laplacian = np.eye(len(graph)) - options.spread * scale[:, None] * graph * scale
    scores = np.linalg.solve(laplacian, np.eye(len(graph), len(names)))
    return (_links(new @ names.T, new @ pool.T, options) @ scores).argmax(axis=1)


def tune(validation: Problem) -> Options:
    """The options with the best accuracy on validation photos."""
    truth = validation.labels[validation.test]
    return max(GRID, key=lambda options: np.mean(predictions(validation, options) == truth))
