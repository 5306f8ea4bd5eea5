"""Other languages for the compact model: a multilingual encoder says which tags a word means.

The encoder is needed only in training. Each word is stored with a mean of those tags' vectors.
"""

import collections
import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special

from tagkd.core.errors import UserError, from_extra, require_choice
from tagkd.data.cleaning import clean_tag
from tagkd.features.tags import EncoderVectors, TagVectors
from tagkd.models.encoders import load_encoder
from tagkd.privacy.jobs import Job, PretrainedModels

_NEIGHBOURS = 16
_SOFTNESS = 0.05  # A neighbour's weight falls by e with each such step of its cosine.
_LEAST_COSINE = 0.6  # A word that is less like any tag stays unfamiliar.
_COMMON_TAG = 1 / 1000  # Of the photos. A rarer tag's own vector is too noisy to lend.
_ENGLISH_TOO = 1 / 10  # A word is English if it is at least so frequent there as elsewhere.
_WORDS_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True)
class Languages:
    """The commonest words of some languages, and an encoder that reads them."""

    english: Mapping[str, float]  # Each cleaned word's share of running text.
    foreign: Mapping[str, float]  # The same, in the language in which it is commonest.
    spellings: Mapping[str, str]  # How the encoder is shown each foreign word.
    vectors: TagVectors
    digest: str

    def is_english(self, tag: str) -> bool:
        """Whether each word is one of English, even if it is one of another language too."""
        return all(
            self.english.get(word, 0) > _ENGLISH_TOO * self.foreign.get(word, 0)
            for word in tag.split()
        )


class Loan(NamedTuple):
    """Foreign words as weighted sums of English tags."""

    words: list[str]
    tags: list[str]
    weights: scipy.sparse.csr_array  # [words, tags]


def frequencies(language: str, count: int) -> dict[str, float]:
    """The share of running text that each of a language's commonest cleaned words has."""
    with from_extra("languages", "compact.languages"):
        import wordfreq
    require_choice("language", language, sorted(wordfreq.available_languages()))
    shares = wordfreq.get_frequency_dict(language)
    words = wordfreq.top_n_list(language, count)
    # The commonest comes last, and so stands for all that are cleaned alike.
    cleaned = {clean_tag(word): shares[word] for word in reversed(words)}
    return {word: share for word, share in cleaned.items() if word.isalpha()}


def load(pretrained: PretrainedModels) -> Languages:
    """What `compact.languages` asks for."""
    settings = pretrained.settings.compact
    foreign: dict[str, float] = {}
    spellings = {}
    for language in settings.languages:
        for word, share in frequencies(language, settings.language_words).items():
            if share > foreign.get(word, 0):
                foreign[word] = share
                # Tags are mostly nouns, and the encoder knows a German one only by its capital.
                spellings[word] = word.capitalize() if language == "de" else word
    english = frequencies("en", 2 * settings.language_words)
    encoder = load_encoder(settings.language_encoder)
    digest = hashlib.sha256(repr((encoder.digest, english, foreign)).encode()).hexdigest()
    vectors = EncoderVectors(encoder, pretrained.settings.precision)
    return Languages(english, foreign, spellings, vectors, digest)


def _directions(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors, once what they all have in common is gone."""
    centred = vectors - vectors.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)


def neighbour_weights(
    words: np.ndarray, tags: np.ndarray, counts: np.ndarray
) -> scipy.sparse.csr_array:
    """P(tag | word) ∝ count · exp(cosine / softness), over the likeliest tags.

    `words` and `tags` are unit vectors. A word that resembles no tag gets a row of zeros.
    """
    blocks = []
    for start in range(0, len(words), _WORDS_AT_ONCE):
        cosines = words[start : start + _WORDS_AT_ONCE] @ tags.T
        logits = cosines / _SOFTNESS + np.log(counts)
        least = np.sort(logits, axis=1)[:, -min(_NEIGHBOURS, len(tags)), None]
        weights = scipy.special.softmax(np.where(logits >= least, logits, -np.inf), axis=1)
        weights[cosines.max(axis=1) < _LEAST_COSINE] = 0
        blocks.append(scipy.sparse.csr_array(weights))
    return scipy.sparse.vstack(blocks, format="csr")


def translate(job: Job, taught_tags: Sequence[str]) -> Loan:
    """The foreign words that resemble a common English tag of the job, or a taught one."""
    languages = job.pretrained.once(load)
    counts = collections.Counter(tag for tags in job.train.tags for tag in tags)
    least = max(1, int(_COMMON_TAG * len(job.train)))
    common = [tag for tag, count in counts.items() if count >= least]
    tags = sorted({*taught_tags, *(x for x in common if languages.is_english(x))})
    own_words = set(" ".join(tags).split())
    words = sorted(x for x in languages.foreign.keys() - own_words if not languages.is_english(x))
    if not tags or not words:
        raise UserError("compact.languages needs English tags to lend their meaning to other words")
    weights = neighbour_weights(
        _directions(languages.vectors([languages.spellings[word] for word in words])),
        _directions(languages.vectors(tags)),
        np.array([max(counts[tag], least) for tag in tags]),
    )
    found = np.flatnonzero(weights.sum(axis=1))
    return Loan([words[index] for index in found], tags, weights[found])
