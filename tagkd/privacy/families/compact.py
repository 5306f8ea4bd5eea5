"""The compact privacy model: hashed features and one hidden layer. It predicts in NumPy alone."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data.cleaning import Tags
from tagkd.data.inputs import Inputs
from tagkd.models.hashing import hashed_features
from tagkd.privacy import familiarity
from tagkd.privacy.jobs import Classifier, Family, Job, LeftOut, Pretrained, Trained

_CHARACTERS_AT_ONCE = 1 << 16  # Bounds the memory of hashing, whatever the tags' lengths.


def alphabet_of(tag_lists: Sequence[Tags], min_count: int) -> str:
    """The letters and digits that at least `min_count` photos have in their tags."""
    counts: collections.Counter[str] = collections.Counter()
    for tags in tag_lists:
        counts.update(set("".join(tags)) - {" "})
    return "".join(sorted(letter for letter, count in counts.items() if count >= min_count))


def _lengths(items: Sequence[Sequence[str]]) -> np.ndarray:
    return np.fromiter(map(len, items), np.int64, len(items))


def _segment_sums(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sums each run of `counts` rows in float32. An empty run gives zeros."""
    sums = np.zeros((len(counts), rows.shape[1]), np.float32)
    filled = counts > 0
    if filled.any():
        starts = np.cumsum(counts) - counts
        sums[filled] = np.add.reduceat(rows, starts[filled], axis=0, dtype=np.float32)
    return sums


def _root(counts: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(counts, 1), dtype=np.float32)[:, None]


@dataclasses.dataclass(frozen=True)
class Compact(Classifier):
    """A tag is its features' sum over the root of their number, and a photo is that of its tags."""

    # `table` is int8 [buckets, width]. `kernel` and `bias` are the hidden layer's, with the
    # table's scale folded in. `weights` and `offset` give the log-odds. Words are checksums.
    arrays: Mapping[str, np.ndarray]
    alphabet: str

    @classmethod
    def from_params(cls, params: Mapping[str, Any], alphabet: str) -> Self:
        """Rounds a trained `HashedBag` to eight bits."""
        table = params["features"]["embedding"]
        hidden = params["hidden"]
        head = params["classifier"]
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

    def _part_among(self, words: str) -> Callable[[str], str]:
        """From a tag to those of its words that the array `words` knows, which may be none."""
        if words not in self.arrays:  # A model of the first release knows only its scripts.
            return lambda tag: "" if self._letters.isdisjoint(tag) else tag
        known = frozenset(self.arrays[words].tolist())

        def is_known(word: str) -> bool:
            return familiarity.checksum(word) in known

        @functools.lru_cache(maxsize=1 << 18)
        def part(tag: str) -> str:
            return " ".join([x for x in tag.split() if familiarity.is_familiar(x, is_known)])

        return part

    @functools.cached_property
    def _met_part(self) -> Callable[[str], str]:
        return self._part_among("met_words")

    @functools.cached_property
    def _familiar_part(self) -> Callable[[str], str]:
        return self._part_among("familiar_words")

    def knowing(self, met: Iterable[str], familiar: Iterable[str]) -> Self:
        """The same model, in which only `met` words weigh, and only `familiar` ones are reasons."""
        more = {
            "met_words": familiarity.checksums(met),
            "familiar_words": familiarity.checksums(familiar),
        }
        return dataclasses.replace(self, arrays={**self.arrays, **more})

    def reads(self, tag: str) -> bool:
        """Whether any word of the tag is familiar."""
        return bool(self._familiar_part(tag))

    def unfamiliar_words(self, tag: str) -> list[str]:
        """The words that it has met seldom or never."""
        familiar = self._familiar_part(tag)
        return [] if familiar == tag else [x for x in tag.split() if x not in familiar.split()]

    def _tag_vectors(self, tags: list[str]) -> np.ndarray:
        table = self.arrays["table"]
        chunk_of_tag = np.cumsum(_lengths(tags)) // _CHARACTERS_AT_ONCE
        edges = [0, *(np.flatnonzero(np.diff(chunk_of_tag)) + 1).tolist(), len(tags)]
        vectors = []
        for start, end in itertools.pairwise(edges):
            buckets, counts = hashed_features(tags[start:end], len(table))
            vectors.append(_segment_sums(table.take(buckets, axis=0), counts) / _root(counts))
        return np.concatenate(vectors)

    def _vectors(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The vector of each tag of each photo, end to end.

        A last column is 1, so that sums count their tags. A tag that the model never met is all
        zeros: its buckets would be those of other words.
        """
        # Numbers each tag when it is first met, in the one pass that also looks it up.
        row_of_tag: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        tags = itertools.chain.from_iterable(tag_lists)
        rows = np.fromiter(map(row_of_tag.__getitem__, tags), np.int64)
        met = list(map(self._met_part, row_of_tag))
        vectors = np.pad(self._tag_vectors(met), [(0, 0), (0, 1)], constant_values=1)
        vectors[_lengths(met) == 0] = 0
        return vectors.take(rows, axis=0)

    def _head(self, sums: np.ndarray) -> np.ndarray:
        photos = sums[:, :-1] / _root(sums[:, -1])
        hidden = photos @ self.arrays["kernel"]
        hidden += self.arrays["bias"]  # In place, as this is the largest array of a prediction.
        return np.tanh(hidden, out=hidden) @ self.arrays["weights"] + self.arrays["offset"]

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The log-odds that each photo is private."""
        return self._head(_segment_sums(self._vectors(inputs.tags), _lengths(inputs.tags)))

    def leave_one_out(self, inputs: Inputs) -> LeftOut:
        """A photo is a sum, so leaving a tag out takes one subtraction."""
        vectors = self._vectors(inputs.tags)
        counts = _lengths(inputs.tags)
        sums = _segment_sums(vectors, counts)
        return LeftOut(self._head(sums), self._head(sums.repeat(counts, axis=0) - vectors))

    def to_files(self) -> ModelFiles:
        """What to store of it. No tag is among it."""
        return ModelFiles("compact", {"alphabet": self.alphabet}, self.arrays)

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        return cls(dict(files.arrays), "".join(files.settings["alphabet"]))


def prepare(pretrained: Pretrained, is_student: bool) -> dict[str, str]:
    """Loads the encoder, if the student is to be taught its words."""
    if is_student and pretrained.settings.compact.encoder_words:
        return {"encoder": pretrained.encoder.digest}
    return {}


def train(job: Job) -> Trained:
    """Trains a `HashedBag`, and rounds it."""
    from tagkd.privacy.families import compact_training  # It needs JAX; prediction does not.

    # A character of fewer than one photo in a thousand is not part of a script that it knows.
    alphabet = alphabet_of(job.train.tags, 1 + len(job.train) // 1000)
    trained = compact_training.train(job, functools.partial(Compact.from_params, alphabet=alphabet))
    assert isinstance(trained.classifier, Compact)
    counts = familiarity.word_counts(job.train.tags)
    taught = compact_training.taught_words(job)
    common = familiarity.common_words(counts, len(job.train))
    classifier = trained.classifier.knowing([*counts, *taught], [*common, *taught])
    return dataclasses.replace(trained, classifier=classifier)


FAMILY = Family(train, Compact.from_files, prepare=prepare, distils=True)
