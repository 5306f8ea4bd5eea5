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


class PhotoFile(NamedTuple):
    """A photo's path within its folder, the digest of its bytes, and a few of its features."""

    path: str
    digest: str
    feature_sample: bytes


def feature_sample(features: np.ndarray) -> bytes:
    """A few of a photo's features. Editing its keywords leaves them as they are."""
    return features[:_LOOK_FEATURES].astype("<f4").tobytes()


def _is_same_photo(old: PhotoFile, new: PhotoFile) -> bool:
    if old.digest == new.digest:
        return True
    before = np.frombuffer(old.feature_sample, "<f4")
    after = np.frombuffer(new.feature_sample, "<f4")
    if len(before) != len(after):
        return False
    return bool(np.linalg.norm(before - after) <= _TOLERANCE * np.linalg.norm(before))


def match(known: Mapping[int, PhotoFile], files: Sequence[PhotoFile]) -> dict[int, int]:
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
        for index, file in enumerate(files):
            if index in matched:
                continue
            candidates = free[key(file)]
            for number in candidates:
                if _is_same_photo(known[number], file):
                    matched[index] = number
                    candidates.remove(number)
                    break
    return matched
