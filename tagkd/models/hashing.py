"""Hashes tags' words and character n-grams to buckets, all at once and in NumPy alone.

Stored models depend on every constant here.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WIDTHS = (3, 4, 5)

_BASE = 0x9E3779B97F4A7C15  # Odd, so it has an inverse modulo 2**64.
_SPACE = ord(" ")


class Hashed(NamedTuple):
    """The features of some tags."""

    buckets: np.ndarray  # One tag's after another's.
    counts: np.ndarray  # How many each tag has.


def _powers(base: int, count: int) -> np.ndarray:
    return np.cumprod(np.full(count, base, np.uint64))


def hashed_features(tags: Sequence[str], buckets: int) -> Hashed:
    """The features of cleaned tags, each as one of so many `buckets`.

    A tag gets a space on both sides. Its features are its runs of three to five characters, and
    each of its words with the spaces around it. So `birthdayparty` shares most of `birthday`'s.
    """
    text = "".join([f" {tag} " for tag in tags])
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.uint64)
    lengths = np.fromiter(map(len, tags), np.int64, len(tags)) + 2
    owners = np.repeat(np.arange(len(tags)), lengths)

    # Each place starts at most one feature of each width, and one word. 0 ends none.
    positions = np.arange(len(codes))
    spaces = np.flatnonzero(codes == _SPACE)
    word_ends = np.zeros_like(positions)
    word_ends[spaces[:-1]] = spaces[1:] + 1
    ends = np.stack([*(positions + width for width in WIDTHS), word_ends], axis=1)
    starts, kinds = np.nonzero((ends > 0) & (ends <= np.cumsum(lengths)[owners, None]))

    # A polynomial hash of any span follows from two prefix sums. Arithmetic wraps at 2**64.
    sums = np.append(np.uint64(0), np.cumsum(codes * _powers(_BASE, len(codes))))
    inverse_powers = _powers(pow(_BASE, -1, 2**64), len(codes))
    bits = (sums[ends[starts, kinds]] - sums[starts]) * inverse_powers[starts]
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    hashed = ((bits >> np.uint64(32)) % np.uint64(buckets)).astype(np.int32)
    return Hashed(hashed, np.bincount(owners[starts], minlength=len(tags)))
