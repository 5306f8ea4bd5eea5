"""Finds near-duplicates and bursts, quickly enough to count them for each card in sight."""

import functools
from collections.abc import Sequence

import numpy as np

from tagkd.privacy.pixels.model import unit

_SIMILARITY = 0.95  # The least cosine between the features of two photos that are alike.
# The frames of a burst differ more, but their names follow each other, and so do their cards.
_BURST_SIMILARITY = 0.90
_BURST_REACH = 10
_SKETCH = 128  # Random directions. Near those cosines, they measure one to about 0.01.


@functools.cache
def _directions(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((width, _SKETCH), np.float32)


class SimilarPhotos:
    """A short vector for each card. One thread may write while others read."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, _SKETCH), np.float32)  # A row of zeros is like nothing.
        self._counts: dict[int, int] = {}

    def put(self, index: int, features: np.ndarray | None) -> None:
        """Sets the vector of a card. Without features, nothing is like it."""
        if index >= len(self._rows):
            self._rows = np.pad(self._rows, ((0, max(1024, index // 4)), (0, 0)))
        self._rows[index] = 0 if features is None else unit(features @ _directions(len(features)))
        self._counts = {}

    def counts(self, indices: Sequence[int]) -> list[int]:
        """How many others are like each. A card asks again after each verdict, so they are kept."""
        counts = self._counts
        if missing := [index for index in indices if index not in counts]:
            counts.update(zip(missing, map(len, self.similar_to(missing)), strict=True))
        return [counts[index] for index in indices]

    def similar_to(self, indices: Sequence[int]) -> list[list[int]]:
        """For each of `indices`, the others that are like it."""
        rows = self._rows
        found = []
        for index, similarity in zip(indices, rows[list(indices)] @ rows.T, strict=True):
            is_similar = similarity >= _SIMILARITY
            near = slice(max(0, index - _BURST_REACH), index + _BURST_REACH + 1)
            is_similar[near] = similarity[near] >= _BURST_SIMILARITY
            is_similar[index] = False
            found.append(np.flatnonzero(is_similar).tolist())
        return found
