"""The compact privacy model: hashed features and one hidden layer. It predicts in NumPy alone."""

import collections
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, NamedTuple, Self

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data.cleaning import Tags
from tagkd.data.inputs import Inputs
from tagkd.models.hashing import hashed_features
from tagkd.privacy import familiarity
from tagkd.privacy.families import compact_lessons
from tagkd.privacy.jobs import Classifier, Family, Job, LeftOut, PretrainedModels, Trained

_CHARACTERS_AT_ONCE = 1 << 16  # Bounds the memory of hashing, whatever the tags' lengths.


def alphabet_of(tag_lists: Sequence[Tags], min_count: int) -> str:
    """The letters and digits that at least `min_count` photos have in their tags."""
    counts: collections.Counter[str] = collections.Counter()
    for tags in tag_lists:
        counts.update(set("".join(tags)) - {" "})
    return "".join(sorted(letter for letter, count in counts.items() if count >= min_count))


def _lengths(items: Sequence[Sized]) -> np.ndarray:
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


def _rounded(values: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """Eight-bit numbers, and the scale that makes `values` of them."""
    scale = np.float32(max(np.abs(values).max(initial=0) / 127, 1e-12))
    return np.rint(values / scale).astype(np.int8), scale


def _long_checksum(word: str) -> int:
    """With 32 bits, one unknown word in 50,000 would pass for one of the many borrowed words."""
    return int.from_bytes(hashlib.blake2s(word.encode(), digest_size=8).digest())


class _TagWords(NamedTuple):
    """What the model makes of a tag's words."""

    met: str  # Those that it hashes.
    borrowed: tuple[int, ...]  # The rows of those that have a borrowed vector.
    unfamiliar: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Compact(Classifier):
    """A tag is its features' sum over the root of their number, and a photo is that of its tags."""

    # `table` is int8 [buckets, width]. `kernel` and `bias` are the hidden layer's, with the
    # table's scale folded in. `weights` and `offset` give the log-odds. Words are checksums.
    # A word of another language is not hashed, but has a row of `borrowed_table`.
    arrays: Mapping[str, np.ndarray]
    alphabet: str

    @classmethod
    def from_params(cls, params: Mapping[str, Any], alphabet: str) -> Self:
        """Rounds a trained `HashedBag` to eight bits."""
        table, scale = _rounded(params["features"]["embedding"])
        hidden = params["hidden"]
        head = params["classifier"]
        arrays = {
            "table": table,
            "kernel": hidden["kernel"] * scale,
            "bias": hidden["bias"],
            "weights": head["kernel"][:, 1] - head["kernel"][:, 0],
            "offset": head["bias"][1:] - head["bias"][:1],
        }
        return cls(arrays, alphabet)

    @functools.cached_property
    def _letters(self) -> frozenset[str]:
        return frozenset(self.alphabet)

    def _test_of(self, words: str) -> Callable[[str], bool]:
        """Whether a word is among those of the array `words`, or is made of such."""
        known = frozenset(self.arrays[words].tolist())

        def is_known(word: str) -> bool:
            return familiarity.checksum(word) in known

        return functools.partial(familiarity.is_familiar, is_known=is_known)

    @functools.cached_property
    def _reading(self) -> Callable[[str], _TagWords]:
        if "met_words" not in self.arrays:  # A model of the first release knows only its scripts.
            return self._reading_by_script
        is_met = self._test_of("met_words")
        is_familiar = self._test_of("familiar_words")
        checksums = self.arrays.get("borrowed_words", np.zeros(0)).tolist()
        row_of_checksum = dict(zip(checksums, itertools.count()))

        @functools.lru_cache(maxsize=1 << 18)
        def reading(tag: str) -> _TagWords:
            met = []
            borrowed = []
            unfamiliar = []
            for word in tag.split():
                row = row_of_checksum.get(_long_checksum(word))
                if row is not None:
                    borrowed.append(row)
                elif is_familiar(word):
                    met.append(word)
                else:
                    unfamiliar.append(word)
                    if is_met(word):
                        met.append(word)
            return _TagWords(" ".join(met), tuple(borrowed), tuple(unfamiliar))

        return reading

    def _reading_by_script(self, tag: str) -> _TagWords:
        if self._letters.isdisjoint(tag):
            return _TagWords("", (), tuple(tag.split()))
        return _TagWords(tag, (), ())

    def knowing(self, met: Iterable[str], familiar: Iterable[str]) -> Self:
        """The same model, in which only `met` words weigh, and only `familiar` ones are reasons."""
        more = {
            "met_words": familiarity.checksums(met),
            "familiar_words": familiarity.checksums(familiar),
        }
        return dataclasses.replace(self, arrays={**self.arrays, **more})

    def borrowing(self, words: Sequence[str], vectors: np.ndarray) -> Self:
        """The same model, in which `words` are familiar, and mean what their `vectors` say."""
        table, scale = _rounded(vectors)
        more = {
            "borrowed_words": np.fromiter(map(_long_checksum, words), np.uint64),
            "borrowed_table": table,
            "borrowed_scale": np.array([scale]),
        }
        return dataclasses.replace(self, arrays={**self.arrays, **more})

    def reads(self, tag: str) -> bool:
        """Whether any word of the tag is familiar."""
        return len(self._reading(tag).unfamiliar) < len(tag.split())

    def unfamiliar_words(self, tag: str) -> list[str]:
        """The words that it has met seldom or never."""
        return list(self._reading(tag).unfamiliar)

    def _hashed_vectors(self, tags: list[str]) -> np.ndarray:
        table = self.arrays["table"]
        chunk_of_tag = np.cumsum(_lengths(tags)) // _CHARACTERS_AT_ONCE
        edges = [0, *(np.flatnonzero(np.diff(chunk_of_tag)) + 1).tolist(), len(tags)]
        vectors = []
        for start, end in itertools.pairwise(edges):
            buckets, counts = hashed_features(tags[start:end], len(table))
            vectors.append(_segment_sums(table.take(buckets, axis=0), counts) / _root(counts))
        return np.concatenate(vectors)

    def tag_vectors(self, tags: Iterable[str]) -> np.ndarray:
        """The vector of each tag. A last column is 1, so that sums count their tags.

        A tag that the model never met is all zeros: its buckets would be those of other words.
        """
        readings = list(map(self._reading, tags))
        met = [reading.met for reading in readings]
        vectors = self._hashed_vectors(met)
        parts = np.minimum(_lengths(met), 1)
        if "borrowed_table" in self.arrays:
            rows = [reading.borrowed for reading in readings]
            counts = _lengths(rows)
            borrowed = self.arrays["borrowed_table"][list(itertools.chain.from_iterable(rows))]
            vectors += self.arrays["borrowed_scale"] * _segment_sums(borrowed, counts)
            parts += counts
        return np.column_stack([vectors / _root(parts), parts > 0])

    def _vectors(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The vector of each tag of each photo, end to end."""
        # Numbers each tag when it is first met, in the one pass that also looks it up.
        row_of_tag: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        tags = itertools.chain.from_iterable(tag_lists)
        rows = np.fromiter(map(row_of_tag.__getitem__, tags), np.int64)
        return self.tag_vectors(row_of_tag).take(rows, axis=0)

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
        """What to store of it."""
        return ModelFiles("compact", {"alphabet": self.alphabet}, self.arrays)

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        return cls(dict(files.arrays), "".join(files.settings["alphabet"]))


def prepare(pretrained: PretrainedModels, is_student: bool) -> dict[str, str]:
    """Loads whatever a student is to be taught besides its teacher's scores."""
    if not is_student:
        return {}
    from tagkd.privacy.families import compact_languages  # It needs JAX; prediction does not.

    settings = pretrained.settings.compact
    digests = {}
    if settings.encoder_words:
        digests["encoder"] = pretrained.encoder.digest
    if settings.lessons:
        digests["table of lessons"] = compact_lessons.digest()
    if settings.languages:
        digests["languages"] = pretrained.once(compact_languages.load).digest
    return digests


def train(job: Job) -> Trained:
    """Trains a `HashedBag`, and rounds it."""
    from tagkd.privacy.families import compact_languages, compact_training  # They need JAX.

    # A character of fewer than one photo in a thousand is not part of a script that it knows.
    alphabet = alphabet_of(job.train.tags, 1 + len(job.train) // 1000)
    trained = compact_training.train(job, functools.partial(Compact.from_params, alphabet=alphabet))
    assert isinstance(trained.classifier, Compact)
    counts = familiarity.word_counts(job.train.tags)
    taught = compact_training.taught_words(job)
    common = familiarity.common_words(counts, len(job.train))
    classifier = trained.classifier.knowing([*counts, *taught], [*common, *taught])
    if job.teacher and job.settings.compact.languages:
        loan = compact_languages.translate(job, compact_training.lesson_tags(job))
        vectors = loan.weights @ classifier.tag_vectors(loan.tags)[:, :-1]
        classifier = classifier.borrowing(loan.words, vectors)
    return dataclasses.replace(trained, classifier=classifier)


FAMILY = Family(train, Compact.from_files, prepare=prepare, distils=True)
