"""The compact privacy model: hashed features and one hidden layer, in NumPy alone."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data.cleaning import Tags
from tagkd.models.hashing import hashed_features

_CHARACTERS_AT_ONCE = 1 << 16  # Bounds the memory of hashing, whatever the tags' lengths.


def alphabet_of(tag_lists: Sequence[Tags], min_count: int) -> str:
    """The letters and digits that at least `min_count` photos have in their tags."""
    counts = collections.Counter(c for tags in tag_lists for c in set("".join(tags)) - {" "})
    return "".join(sorted(c for c, count in counts.items() if count >= min_count))


def _segment_sums(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sums each run of `counts` rows in float32. An empty run gives zeros."""
    sums, filled = np.zeros((len(counts), rows.shape[1]), np.float32), counts > 0
    if filled.any():
        starts = np.cumsum(counts) - counts
        sums[filled] = np.add.reduceat(rows, starts[filled], axis=0, dtype=np.float32)
    return sums


def _root(counts: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(counts, 1), dtype=np.float32)[:, None]


@dataclasses.dataclass(frozen=True)
class Compact:
    """A tag is its features' sum over the root of their number, and a photo is that of its tags."""

    # `table` is int8 [buckets, width]. `kernel` and `bias` are the hidden layer's, with the
    # table's scale folded in. `weights` and `offset` give the log-odds.
    arrays: Mapping[str, np.ndarray]
    alphabet: str

    @classmethod
    def from_params(cls, params: Mapping[str, Any], alphabet: str) -> "Compact":
        """Rounds a trained `HashedBag` to eight bits."""
        table, hidden, head = (
            params["features"]["embedding"],
            params["hidden"],
            params["classifier"],
        )
        scale = np.float32(max(np.abs(table).max() / 127, 1e-12))
        arrays = {
            "table": np.rint(table / scale).astype(np.int8),
            "kernel": hidden["kernel"] * scale,
            "bias": hidden["bias"],
            "weights": head["kernel"][:, 1] - head["kernel"][:, 0],
            "offset": head["bias"][1:] - head["bias"][:1],
        }
        return cls(arrays, alphabet)

    @functools.cached_property
    def _letters(self) -> frozenset[str]:
        return frozenset(self.alphabet)

    def reads(self, tag: str) -> bool:
        """Whether the tag is in a script that the model has learnt from."""
        return not self._letters.isdisjoint(tag)

    def _tag_vectors(self, tags: list[str]) -> np.ndarray:
        table = self.arrays["table"]
        parts = np.cumsum(np.fromiter(map(len, tags), np.int64, len(tags))) // _CHARACTERS_AT_ONCE
        edges = [0, *(np.flatnonzero(np.diff(parts)) + 1).tolist(), len(tags)]
        vectors = []
        for start, end in itertools.pairwise(edges):
            buckets, counts = hashed_features(tags[start:end], len(table))
            vectors.append(_segment_sums(table[buckets], counts) / _root(counts))
        return np.concatenate(vectors)

    def _vectors(self, tag_lists: Sequence[Tags]) -> tuple[np.ndarray, np.ndarray]:
        """The vector of each tag of each photo, end to end, and how many each photo has.

        A last column is 1, so that sums count their tags. A tag that the model cannot read is all
        zeros: its buckets would be those of other words.
        """
        flat = list(itertools.chain.from_iterable(tag_lists))
        numbers = dict(zip(dict.fromkeys(flat), itertools.count()))
        rows = np.fromiter(map(numbers.__getitem__, flat), np.int64, len(flat))
        vectors = np.pad(self._tag_vectors(list(numbers)), [(0, 0), (0, 1)], constant_values=1)
        vectors[np.fromiter(map(self._letters.isdisjoint, numbers), bool, len(numbers))] = 0
        return vectors[rows], np.fromiter(map(len, tag_lists), np.int64, len(tag_lists))

    def _head(self, sums: np.ndarray) -> np.ndarray:
        photos = sums[:, :-1] / _root(sums[:, -1])
        hidden = np.tanh(photos @ self.arrays["kernel"] + self.arrays["bias"])
        return hidden @ self.arrays["weights"] + self.arrays["offset"]

    def log_odds(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The log-odds that each photo is private."""
        return self._head(_segment_sums(*self._vectors(tag_lists)))

    def leave_one_out(self, tag_lists: Sequence[Tags]) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of each photo, and end to end, those without each of its tags in turn."""
        vectors, counts = self._vectors(tag_lists)
        sums = _segment_sums(vectors, counts)
        return self._head(sums), self._head(sums.repeat(counts, axis=0) - vectors)

    def to_files(self) -> ModelFiles:
        """What to store of it. No tag is among it."""
        return ModelFiles("compact", {"alphabet": self.alphabet}, self.arrays)

    @classmethod
    def from_files(cls, files: ModelFiles) -> "Compact":
        """Undoes `to_files`."""
        return cls(dict(files.arrays), "".join(files.settings["alphabet"]))
