"""Kinds, scores and regions as the arrays that an extractor gives, and that the cache keeps."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tagkd.features.extraction import Arrays
from tagkd.media.regions import Region

_SIMILAR = 6  # The largest ratio of two areas.


class ScoredBox(NamedTuple):
    """Something that was found, and where."""

    kind: str
    score: float
    region: Region


def to_arrays(boxes: Iterable[ScoredBox]) -> dict[str, np.ndarray]:
    """For each kind, a row of a score and four edges for each of its boxes."""
    rows: dict[str, list[tuple[float, ...]]] = {}
    for kind, score, region in boxes:
        rows.setdefault(f"boxes/{kind}", []).append((score, *region))
    return {name: np.array(own, np.float64) for name, own in rows.items()}


def from_arrays(arrays: Arrays) -> Iterator[ScoredBox]:
    """Undoes `to_arrays`, and passes over any other array."""
    for name in sorted(arrays):
        if name.startswith("boxes/"):
            for score, *edges in arrays[name].tolist():
                yield ScoredBox(name.removeprefix("boxes/"), score, Region(*edges))


def merged(boxes: Iterable[ScoredBox], least_overlap: float) -> list[ScoredBox]:
    """One box for each thing. It grows to hold every box of its kind that is the same thing.

    Two boxes show the same thing if their sizes are similar, and they overlap by `least_overlap`
    of the smaller one.
    """
    kept: list[ScoredBox] = []
    firsts: list[Region] = []  # So that a box cannot grow from one face to the next.
    for box in sorted(boxes, key=lambda box: -box.score):
        for index, (other, first) in enumerate(zip(kept, firsts, strict=True)):
            small, large = sorted([box.region.area, first.area])
            is_same = (
                first.overlap(box.region) >= least_overlap * small and large <= _SIMILAR * small
            )
            if other.kind == box.kind and is_same:
                kept[index] = other._replace(region=other.region.joined(box.region))
                break
        else:
            kept.append(box)
            firsts.append(box.region)
    return kept
