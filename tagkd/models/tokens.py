"""From cleaned tags to the token ids that a network reads."""

import itertools
from collections.abc import Sequence
from typing import Any, Protocol

import tokenizers

from tagkd.data.cleaning import UNKNOWN, Tags

_PIECE_LETTERS = 2.5  # A word whose pieces are shorter than this, on average, is spelt out.


class Tokenizer(Protocol):
    """What a network needs of its tokeniser."""

    @property
    def vocabulary(self) -> Sequence[str] | None:
        """The tags that it knows, or None if it takes any tag apart."""

    def __call__(self, tag_lists: Sequence[Tags]) -> list[list[int]]:
        """The tokens of each photo."""

    def reads(self, tag: str) -> bool:
        """Whether `tag` is more than the unknown token."""

    def cut(self, sequence: list[int], limit: int) -> list[int]:
        """At most `limit` tokens."""


class WordPieces:
    """BERT's tokens for tags joined by spaces. Each distinct tag is tokenised once."""

    def __init__(
        self, tokenizer: tokenizers.Tokenizer, vocabulary: Sequence[str] | None = None
    ) -> None:
        """With a `vocabulary`, every tag outside it is read as one unknown token."""
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary
        self._known = None if vocabulary is None else frozenset(vocabulary)
        self._first, self._last = tokenizer.encode("").ids
        self._unknown: list[Any] = [tokenizer.token_to_id(tokenizer.model.unk_token)]

    def __call__(self, tag_lists: Sequence[Tags]) -> list[list[int]]:
        distinct = dict.fromkeys(itertools.chain.from_iterable(tag_lists))
        known = [tag for tag in distinct if self._known is None or tag in self._known]
        encodings = self.tokenizer.encode_batch_fast(known, add_special_tokens=False)
        ids = {tag: encoding.ids for tag, encoding in zip(known, encodings, strict=True)}
        sequences = []
        for tags in tag_lists:
            sequence = [self._first]
            for tag in tags:
                sequence += ids.get(tag, self._unknown)
            sequences.append([*sequence, self._last])
        return sequences

    def reads(self, tag: str) -> bool:
        """Whether `tag` has a word that is more than unknown tokens, or than scraps of letters."""
        if self._known is not None and tag not in self._known:
            return False
        words = tag.split()
        encodings = self.tokenizer.encode_batch_fast(words, add_special_tokens=False)
        for word, encoding in zip(words, encodings, strict=True):
            is_in_scraps = word.isascii() and len(encoding.ids) > max(1, len(word) / _PIECE_LETTERS)
            if not is_in_scraps and set(encoding.ids) - set(self._unknown):
                return True
        return False

    def cut(self, sequence: list[int], limit: int) -> list[int]:
        """At most `limit` tokens, still closed by `[SEP]`."""
        return sequence if len(sequence) <= limit else [*sequence[: limit - 1], self._last]


class WholeTags:
    """One token for each tag of a vocabulary, and one for all the others."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.vocabulary = vocabulary
        self._ids = {tag: index for index, tag in enumerate(vocabulary)}

    def __call__(self, tag_lists: Sequence[Tags]) -> list[list[int]]:
        unknown = self._ids[UNKNOWN]
        return [[self._ids.get(tag, unknown) for tag in tags] or [unknown] for tags in tag_lists]

    def reads(self, tag: str) -> bool:
        """Whether `tag` has a token of its own."""
        return tag in self._ids

    def cut(self, sequence: list[int], limit: int) -> list[int]:
        """At most `limit` tokens."""
        return sequence[:limit]
