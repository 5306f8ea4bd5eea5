"""Finds near-duplicates and bursts, quickly enough to count them for each card in sight."""

import functools
from collections.abc import Sequence

import numpy as np

from tagkd.privacy.pixels.model import unit

_LIKENESS = 0.95  # The least cosine between the features of two photos that are alike.
# The frames of a burst differ more, but their names follow each other, and so do their places.
_BURST_LIKENESS = 0.90
_BURST_REACH = 10
_SKETCH = 128  # Random directions. Near those cosines, they measure one to about 0.01.


@functools.cache
def _directions(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((width, _SKETCH), np.float32)


class Sketches:
    """A short vector for each place. One thread may write while others read."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, _SKETCH), np.float32)  # A row of zeros is like nothing.
        self._counts: dict[int, int] = {}

    def put(self, place: int, features: np.ndarray | None) -> None:
        """Sets the vector of a place. Without features, nothing is like it."""
        if place >= len(self._rows):
            self._rows = np.pad(self._rows, ((0, max(1024, place // 4)), (0, 0)))
        self._rows[place] = 0 if features is None else unit(features @ _directions(len(features)))
        self._counts = {}

    def counts(self, places: Sequence[int]) -> list[int]:
        """How many others are like each. A card asks again after each verdict, so they are kept."""
        counts = self._counts
        if missing := [place for place in places if place not in counts]:
            counts.update(zip(missing, map(len, self.alike(missing)), strict=True))
        return [counts[place] for place in places]

    def alike(self, places: Sequence[int]) -> list[list[int]]:
        """For each of `places`, the others that are like it."""
        rows = self._rows
        found = []
        for place, similarity in zip(places, rows[list(places)] @ rows.T, strict=True):
            is_alike = similarity >= _LIKENESS
            near = slice(max(0, place - _BURST_REACH), place + _BURST_REACH + 1)
            is_alike[near] = similarity[near] >= _BURST_LIKENESS
            is_alike[place] = False
            found.append(np.flatnonzero(is_alike).tolist())
        return found
