"""Vectors of tags, from a sentence encoder or from a file of word vectors."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data.vectors import read_word_vectors
from tagkd.models.bert import BertEncoder
from tagkd.models.encoders import Encoder
from tagkd.models.tokens import WordPieces
from tagkd.training import parallel
from tagkd.training.scoring import score_sequences

# From one or more cleaned tags to their vectors [tags, width]. A tag without one gets zeros.
TagVectors = Callable[[Sequence[str]], np.ndarray]


class EncoderVectors:
    """The mean of an encoder's states over each tag's tokens. Each tag is computed once."""

    def __init__(self, encoder: Encoder):
        self._encoder, self._tokens = encoder, WordPieces(encoder.tokenizer)
        self._vectors: dict[str, np.ndarray] = {}

    def __call__(self, tags: Sequence[str]) -> np.ndarray:
        if new := [tag for tag in dict.fromkeys(tags) if tag not in self._vectors]:
            sequences = [self._tokens.cut(ids, 32) for ids in self._tokens([(tag,) for tag in new])]
            module, params = BertEncoder(self._encoder.shape), self._encoder.params
            vectors = score_sequences(
                module, parallel.replicate(params), sequences, 32, 10, "tag vectors"
            )
            self._vectors |= zip(new, vectors, strict=True)
        return np.stack([self._vectors[tag] for tag in tags])


def _from_words(words: dict[str, np.ndarray], tags: Sequence[str]) -> np.ndarray:
    vectors = np.zeros((len(tags), len(next(iter(words.values())))), np.float32)
    for row, tag in enumerate(tags):
        if known := [
            words[word] for word in ([tag] if tag in words else tag.split()) if word in words
        ]:
            vectors[row] = np.mean(known, axis=0)
    return vectors


def file_vectors(path: str, tags: Sequence[str]) -> TagVectors:
    """Reads from a word2vec or GloVe file what `tags` need, and serves those tags.

    A tag of several words gets the vector of that phrase, or else the mean of its words'.
    """
    distinct = set(tags)
    words = read_word_vectors(path, distinct | {word for tag in distinct for word in tag.split()})
    require(words, f"{path} has a vector for none of the {len(distinct):,} tags")
    covered = sum(tag in words or any(word in words for word in tag.split()) for tag in distinct)
    log.info("%s has vectors for %s of %s tags", path, f"{covered:,}", f"{len(distinct):,}")
    return functools.partial(_from_words, words)
