"""Fits a linear classifier to sparse features, by Newton's method with conjugate gradients.

It minimises `½‖w‖² + ½b² + C Σ loss(y (w·x + b))`, with y = ±1. A step costs some passes over the
features, and their number grows only slowly with the rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg
import scipy.special
import threadpoolctl

from tagkd.core.console import log

_TOLERANCE = 1e-4  # Of the gradient's norm, as a share of that with no weights.
_MOST_STEPS = 100
_DIAGONAL_SHARE = 0.01  # Of the preconditioner; the whole diagonal suits n-grams worse than none.


class Derivatives(NamedTuple):
    """The first two of a loss, at each example's margin."""

    slope: np.ndarray
    curvature: np.ndarray


Loss = Callable[[np.ndarray], Derivatives]


def logistic(margins: np.ndarray) -> Derivatives:
    """Of `log(1 + exp(-margin))`."""
    wrong = scipy.special.expit(-margins)
    return Derivatives(-wrong, wrong * (1 - wrong))


def squared_hinge(margins: np.ndarray) -> Derivatives:
    """Of `max(0, 1 - margin)²`."""
    return Derivatives(-2 * np.maximum(0, 1 - margins), np.where(margins < 1, 2.0, 0.0))


class LinearModel(NamedTuple):
    """A fitted classifier."""

    weights: np.ndarray  # [features]
    bias: np.ndarray  # [1]


class Fitter:
    """Fits one set of examples at one C after another, each from the solution before."""

    def __init__(self, blocks: Sequence[scipy.sparse.csr_matrix], labels: np.ndarray, loss: Loss):
        """`blocks` are the features, as matrices [examples, width] that stand side by side."""
        for_bias = scipy.sparse.csr_matrix(np.ones((len(labels), 1)))
        self._rows = scipy.sparse.hstack([*blocks, for_bias], format="csr")
        self._signs = 2.0 * labels - 1
        self._loss = loss
        self._solution = np.zeros(self._rows.shape[1])

    # BLAS gets only products of two vectors here, for which its threads wait longer than they work.
    @threadpoolctl.threadpool_limits.wrap(limits=1, user_api="blas")
    def fit(self, cost: float) -> LinearModel:
        """The minimum at C = `cost`."""
        solution = self._solution
        enough = _TOLERANCE * np.linalg.norm(self._gradient(np.zeros_like(solution), cost))
        for _ in range(_MOST_STEPS):
            gradient = self._gradient(solution, cost)
            if np.linalg.norm(gradient) <= enough:
                break
            direction = self._newton_direction(solution, gradient, cost)
            solution = solution + self._step_length(solution, direction, cost) * direction
        else:
            log.warning("the linear model at C = %g has not converged; try a lower cost", cost)
        self._solution = solution
        return LinearModel(solution[:-1], solution[-1:])

    def _margins(self, solution: np.ndarray) -> np.ndarray:
        return self._signs * (self._rows @ solution)

    def _gradient(self, solution: np.ndarray, cost: float) -> np.ndarray:
        slope = self._loss(self._margins(solution)).slope
        return solution + cost * (self._signs * slope) @ self._rows

    def _newton_direction(
        self, solution: np.ndarray, gradient: np.ndarray, cost: float
    ) -> np.ndarray:
        rows = self._rows
        curvature = cost * self._loss(self._margins(solution)).curvature
        hessian = scipy.sparse.linalg.LinearOperator(
            (len(solution), len(solution)),
            lambda v: v + (curvature * (rows @ v)) @ rows,
            dtype=float,
        )
        # Common features would otherwise make the problem harder with every row.
        squares = scipy.sparse.csr_matrix((rows.data**2, rows.indices, rows.indptr), rows.shape)
        scaling = scipy.sparse.diags(1 / (1 + _DIAGONAL_SHARE * curvature @ squares))
        return scipy.sparse.linalg.cg(hessian, -gradient, rtol=0.1, M=scaling)[0]

    def _step_length(self, solution: np.ndarray, direction: np.ndarray, cost: float) -> float:
        """Newton's whole step, or else to the minimum along `direction`, if that comes sooner."""
        margins = self._margins(solution)
        change = self._margins(direction)

        def slope(length: float) -> float:
            of_losses = self._loss(margins + length * change).slope @ change
            return (solution + length * direction) @ direction + cost * of_losses

        return 1.0 if slope(1) <= 0 else scipy.optimize.brentq(slope, 0, 1, rtol=1e-3)
