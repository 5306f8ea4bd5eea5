"""Tells which of the files in a folder are photos that were seen before."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

_LOOK_FEATURES, _TOLERANCE = 64, 0.1


class File(NamedTuple):
    """A photo's path within its folder, the digest of its bytes, and what `look_of` gives."""

    path: str
    digest: str
    look: bytes


def look_of(features: np.ndarray) -> bytes:
    """A few of a photo's features. Editing its keywords leaves them as they are."""
    return features[:_LOOK_FEATURES].astype("<f4").tobytes()


def _alike(one: File, other: File) -> bool:
    a, b = np.frombuffer(one.look, "<f4"), np.frombuffer(other.look, "<f4")
    return len(a) == len(b) and bool(np.linalg.norm(a - b) <= _TOLERANCE * np.linalg.norm(a))


def match(known: Mapping[int, File], files: Sequence[File]) -> dict[int, int]:
    """For places in `files`, the id of the same photo: unchanged, moved, or edited in place.

    A name alone is not enough, because cameras use the same names again.
    """
    matched: dict[int, int] = {}
    for key in (slice(0, 2), slice(1, 2), slice(0, 1)):
        taken, free = set(matched.values()), dict[object, list[int]]()
        for number, old in known.items():
            if number not in taken:
                free.setdefault(old[key], []).append(number)
        for place, file in enumerate(files):
            for number in () if place in matched else free.get(file[key], ()):
                if known[number].digest == file.digest or _alike(known[number], file):
                    matched[place] = number
                    free[file[key]].remove(number)
                    break
    return matched
