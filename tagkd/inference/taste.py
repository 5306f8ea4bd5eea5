"""An owner's taste: a Gaussian process over what their answers add to the prior. NumPy alone."""

import dataclasses

import numpy as np

from tagkd.core import odds
from tagkd.core.errors import require

_VARIANCE = 16.0
_LENGTH = 0.3
_NOISE = 1.0
_TARGET = 2.0
_MOST_ANSWERS = 1024
_CHUNK = 4096
_SHORTLIST = 2048
_NEAR_COPY = 0.95


def _unit(features: np.ndarray) -> np.ndarray:
    features = np.asarray(features, np.float32)
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def _kernel(photos: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _VARIANCE * np.exp((photos @ others.T - 1) / _LENGTH)


@dataclasses.dataclass(frozen=True)
class Taste:
    """What `fit` learned."""

    anchors: np.ndarray  # [anchors, width]
    weights: np.ndarray  # [anchors]

    def margins(self, features: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """The owner's margins [photos], from the prior's. A photo is flagged from 0 up."""
        moved = np.array(margins, np.float64)
        if len(self.anchors):
            for start in range(0, len(moved), _CHUNK):
                rows = slice(start, start + _CHUNK)
                moved[rows] += _kernel(_unit(features[rows]), self.anchors) @ self.weights
        return moved

    def most_useful(self, features: np.ndarray, margins: np.ndarray, count: int) -> np.ndarray:
        """The indices of up to `count` unanswered photos to ask about, the best first."""
        p_private = odds.probabilities(self.margins(features, margins))
        chosen: list[int] = []
        for row in np.argsort(-p_private * (1 - p_private), kind="stable")[:_SHORTLIST]:
            if len(chosen) >= count:
                break
            if (
                not chosen
                or (_unit(features[chosen]) @ _unit(features[[row]]).T).max() < _NEAR_COPY
            ):
                chosen.append(row)
        return np.array(chosen, int)


def fit(features: np.ndarray, margins: np.ndarray, is_private: np.ndarray) -> Taste:
    """Learns from answers: their features [answers, width] and the prior's margins [answers]."""
    require(len(features) == len(margins) == len(is_private), "each answer needs one of each")
    if not len(features):
        return Taste(np.zeros((0, 0)), np.zeros(0))
    photos = _unit(features)
    order = np.lexsort([is_private, margins, photos[:, -1], photos[:, 0]])
    order = order[:: -(-len(order) // _MOST_ANSWERS)]
    photos = photos[order]
    margins = np.clip(np.asarray(margins)[order], -20, 20)
    signs = np.where(np.asarray(is_private)[order], 1, -1)
    steps = signs * np.maximum(0, _TARGET - signs * margins)
    covariance = _kernel(photos, photos) + _NOISE * np.eye(len(photos))
    return Taste(photos, np.linalg.solve(covariance, steps))
