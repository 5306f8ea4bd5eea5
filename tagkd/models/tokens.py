"""From cleaned tags to the token ids that a network reads."""

import string
from collections.abc import Sequence
from typing import Protocol

import tokenizers

from tagkd.data.cleaning import UNKNOWN, Tags

_PIECE_LETTERS = 2.5  # A word whose pieces are shorter than this, on average, is spelt out.
_SPECIAL_TOKENS = {  # By transformers' name for each role: BERT's spelling, and RoBERTa's.
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "mask_token": ("[MASK]", "<mask>"),
}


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


def special_tokens(tokenizer: tokenizers.Tokenizer) -> dict[str, str]:
    """How `tokenizer` spells those special tokens that it has, by role."""
    added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    found = {}
    for role, spellings in _SPECIAL_TOKENS.items():
        for spelling in spellings:
            if spelling in added:
                found[role] = spelling
    if isinstance(tokenizer.model, tokenizers.models.WordPiece):  # It names its own.
        found["unk_token"] = tokenizer.model.unk_token
    return found


class WordPieces:
    """An encoder's tokens for tags joined by spaces, from a WordPiece, BPE or Unigram tokenizer.

    The joined text is tokenised whole, since to RoBERTa a space is a part of the next word.
    """

    def __init__(
        self, tokenizer: tokenizers.Tokenizer, vocabulary: Sequence[str] | None = None
    ) -> None:
        """With a `vocabulary`, every tag outside it is read as the unknown token."""
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary
        self._known = None if vocabulary is None else frozenset(vocabulary)
        self._unknown = special_tokens(tokenizer)["unk_token"]

    def _knows(self, tag: str) -> bool:
        return tag != UNKNOWN and (self._known is None or tag in self._known)

    def _text(self, tags: Tags) -> str:
        return " ".join(tag if self._knows(tag) else self._unknown for tag in tags)

    def __call__(self, tag_lists: Sequence[Tags]) -> list[list[int]]:
        encodings = self.tokenizer.encode_batch_fast([self._text(tags) for tags in tag_lists])
        return [encoding.ids for encoding in encodings]

    def reads(self, tag: str) -> bool:
        """Whether `tag` has a word that is more than unknown tokens, or than scraps of letters."""
        if not self._knows(tag):
            return False
        for word in tag.strip(string.punctuation).split():  # A text's words keep theirs.
            ids = self.tokenizer.encode(f" {word}", add_special_tokens=False).ids
            is_in_scraps = word.isascii() and len(ids) > max(1, len(word) / _PIECE_LETTERS)
            if not is_in_scraps and self.tokenizer.decode(ids, skip_special_tokens=True).strip():
                return True
        return False

    def cut(self, sequence: list[int], limit: int) -> list[int]:
        """At most `limit` tokens, still closed by the last."""
        return sequence if len(sequence) <= limit else [*sequence[: limit - 1], sequence[-1]]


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
