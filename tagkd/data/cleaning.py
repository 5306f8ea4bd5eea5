"""The one cleaning of tags, and the vocabulary of a training part."""

import collections
import functools
import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from tagkd.core.errors import UserError

# One of these is saved with each model. A change to `clean_tag` needs a new version beside them.
VERSION = 1
TEXT_VERSION = 2  # `words_of`.
UNKNOWN = "[UNK]"  # No cleaned tag can equal it.

Tags = tuple[str, ...]
Cleaner = Callable[[Iterable[str]], Tags]

_LOST_CHARACTERS = re.compile(r"\ufffd|\?\?|\w\?\w")


@functools.cache
def _clean_character(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or character == "/" or category in ("Pd", "Pc"):
        return " "
    is_emoji_selector = "\ufe00" <= character <= "\ufe0f"
    return character if category[0] in "LMN" and not is_emoji_selector else ""


@functools.lru_cache(maxsize=1 << 18)
def clean_tag(tag: str) -> str:
    """Normalises and case-folds, and deletes all but the letters and digits of any script.

    Hyphens, underscores and slashes part words, so they become spaces.
    """
    if not isinstance(tag, str):
        if not isinstance(tag, numbers.Integral):  # 2019 is a tag like any other.
            raise UserError(f"a tag must be text or a whole number, not {tag!r:.40}")
        return clean_tag(str(tag))
    if tag.isascii() and tag.isalnum():
        return tag.lower()
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", tag).casefold())
    kept = unicodedata.normalize("NFKC", "".join(map(_clean_character, folded)))
    return " ".join(word for word in kept.split() if any(map(str.isalnum, word)))


def clean_tags(tags: Iterable[str]) -> Tags:
    """The distinct cleaned tags, in order, without those of which nothing is left."""
    if isinstance(tags, str):  # It would be read letter by letter.
        raise UserError(f"a photo's tags must be a list, not the one text {tags[:40]!r}")
    try:
        return tuple(dict.fromkeys(filter(None, map(clean_tag, tags))))
    except TypeError as error:  # Such as a list within the list.
        raise UserError(f"a photo's tags must be a list of texts: {error}") from error


def words_of(texts: str | Iterable[str]) -> Tags:
    """Every word of a short text, or of several, as it is written. They stand in for tags."""
    return tuple((texts if isinstance(texts, str) else " ".join(map(str, texts))).split())


def cleaner(as_text: bool) -> Cleaner:
    """What turns a photo's tags, or else its text, into the input of a model."""
    return words_of if as_text else clean_tags


def vocabulary(tag_lists: Sequence[Tags], min_count: int) -> list[str]:
    """`UNKNOWN`, then the tags of at least `min_count` photos, sorted."""
    counts = collections.Counter(tag for tags in tag_lists for tag in set(tags))
    del counts[UNKNOWN]  # A text may spell it.
    return [UNKNOWN, *sorted(tag for tag, count in counts.items() if count >= min_count)]


def damaged_tags(tags: Sequence[str]) -> list[str]:
    """The tags that lost characters in a wrong encoding, unless they are also there whole."""
    texts = [tag for tag in tags if isinstance(tag, str)]
    joined = "".join(texts)
    if "?" not in joined and "\ufffd" not in joined:  # So it is for nearly every photo.
        return []
    damaged = list(filter(_LOST_CHARACTERS.search, texts))
    whole = [tag for tag in texts if tag not in damaged]
    return [tag for tag in damaged if not any(_fits(tag, other) for other in whole)]


def _fits(damaged: str, whole: str) -> bool:
    pairs = zip(damaged, whole, strict=False)
    is_same = all(a == b or (a in "?\ufffd" and not b.isascii()) for a, b in pairs)
    return is_same and len(damaged) == len(whole)
