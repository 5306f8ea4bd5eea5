"""Finds near-duplicates and bursts, quickly enough to count them for each card in sight."""

import functools
from collections.abc import Sequence

import numpy as np

from tagkd.privacy.pixels.model import unit

_LIKENESS = 0.95  # The least cosine between the features of two photos that are alike.
_SKETCH = 128  # Random directions. Near that cosine, they measure it to about 0.01.


@functools.cache
def _directions(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((width, _SKETCH), np.float32)


class Sketches:
    """A short vector for each place. One thread may write while others read."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, _SKETCH), np.float32)  # A row of zeros is like nothing.

    def put(self, place: int, features: np.ndarray | None) -> None:
        """Sets the vector of a place. Without features, nothing is like it."""
        if place >= len(self._rows):
            self._rows = np.pad(self._rows, ((0, max(1024, place // 4)), (0, 0)))
        self._rows[place] = 0 if features is None else unit(features @ _directions(len(features)))

    def alike(self, places: Sequence[int]) -> list[list[int]]:
        """For each of `places`, the others that are like it."""
        rows = self._rows
        found = []
        for place, is_alike in zip(places, rows[list(places)] @ rows.T >= _LIKENESS, strict=True):
            is_alike[place] = False
            found.append(np.flatnonzero(is_alike).tolist())
        return found
