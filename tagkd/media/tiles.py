"""Cuts a long screenshot or a panorama into pieces of an ordinary shape."""

import math

import numpy as np

from tagkd.media.regions import WHOLE, Region

_LONG = 2.5  # A picture is long from this ratio of its sides. A phone's screen is not.
_RATIO = 2.0  # Of a tile's sides.
_OVERLAP = 0.15
_MOST = 16


def tiles_of(size: tuple[int, int]) -> list[Region]:
    """Overlapping regions that cover a picture. Of a very long one, they are longer themselves."""
    ratio = max(size) / min(size)
    if ratio < _LONG:
        return [WHOLE]
    count = min(_MOST, math.ceil((ratio / _RATIO - _OVERLAP) / (1 - _OVERLAP)))
    length = 1 / (count - (count - 1) * _OVERLAP)
    starts = np.linspace(0, 1 - length, count).tolist()
    if size[0] > size[1]:
        return [Region(start, 0, start + length, 1).clipped() for start in starts]
    return [Region(0, start, 1, start + length).clipped() for start in starts]
