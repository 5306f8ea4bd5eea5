"""Tells which of the files in a folder are photos that were seen before."""

import collections
import operator
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

_SAMPLED_FEATURES = 64
_TOLERANCE = 0.1  # How far a sample of features may move, as a share of its length.

# What a file shares with its former self, in each case.
_UNCHANGED = operator.attrgetter("path", "digest")
_MOVED = operator.attrgetter("digest")
_RETAGGED = operator.attrgetter("path", "picture")
_MOVED_AND_RETAGGED = operator.attrgetter("picture")
_EDITED = operator.attrgetter("path")


class PhotoFile(NamedTuple):
    """What the store keeps of a photo, to know it again."""

    path: str  # Within its folder.
    digest: str  # Its `Identity.file`.
    feature_sample: bytes
    picture: str  # Its `Identity.picture`. Empty until it has been seen by a store of format 3.


def feature_sample(features: np.ndarray) -> bytes:
    """A few of a photo's features. Saving it again hardly changes them."""
    return features[:_SAMPLED_FEATURES].astype("<f4").tobytes()


def _is_same_photo(old: PhotoFile, new: PhotoFile) -> bool:
    if old.digest == new.digest or old.picture == new.picture:
        return True
    before = np.frombuffer(old.feature_sample, "<f4")
    after = np.frombuffer(new.feature_sample, "<f4")
    if len(before) != len(after):
        return False
    return bool(np.linalg.norm(before - after) <= _TOLERANCE * np.linalg.norm(before))


def match(known: Mapping[int, PhotoFile], files: Sequence[PhotoFile]) -> dict[int, int]:
    """For indices in `files`, the id of the same photo: unchanged, moved, or edited in place.

    A name alone is not enough, because cameras use the same names again.
    """
    matched: dict[int, int] = {}
    # The surest evidence has the first pick.
    for key in (_UNCHANGED, _MOVED, _RETAGGED, _MOVED_AND_RETAGGED, _EDITED):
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
