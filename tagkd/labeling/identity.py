"""Tells which of the files in a folder are photos that were seen before."""

import collections
import operator
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

_LOOK_FEATURES = 64
_TOLERANCE = 0.1  # How far a photo's look may move, as a share of its length.

# What a file shares with its former self, in each case.
_UNCHANGED = operator.attrgetter("path", "digest")
_MOVED = operator.attrgetter("digest")
_EDITED = operator.attrgetter("path")


class File(NamedTuple):
    """A photo's path within its folder, the digest of its bytes, and what `look_of` gives."""

    path: str
    digest: str
    look: bytes


def look_of(features: np.ndarray) -> bytes:
    """A few of a photo's features. Editing its keywords leaves them as they are."""
    return features[:_LOOK_FEATURES].astype("<f4").tobytes()


def _is_same_photo(old: File, new: File) -> bool:
    if old.digest == new.digest:
        return True
    before = np.frombuffer(old.look, "<f4")
    after = np.frombuffer(new.look, "<f4")
    if len(before) != len(after):
        return False
    return bool(np.linalg.norm(before - after) <= _TOLERANCE * np.linalg.norm(before))


def match(known: Mapping[int, File], files: Sequence[File]) -> dict[int, int]:
    """For places in `files`, the id of the same photo: unchanged, moved, or edited in place.

    A name alone is not enough, because cameras use the same names again.
    """
    matched: dict[int, int] = {}
    for key in (_UNCHANGED, _MOVED, _EDITED):  # The surest evidence has the first pick.
        taken = set(matched.values())
        free = collections.defaultdict(list)
        for number, old in known.items():
            if number not in taken:
                free[key(old)].append(number)
        for place, file in enumerate(files):
            if place in matched:
                continue
            candidates = free[key(file)]
            for number in candidates:
                if _is_same_photo(known[number], file):
                    matched[place] = number
                    candidates.remove(number)
                    break
    return matched
