"""Reads privacy labels and the names of a split's parts."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable

from tagkd.core.errors import UserError, require, some
from tagkd.data.context import ReadContext
from tagkd.data.records import Photo

PUBLIC = 0
PRIVATE = 1
UNLABELLED = -1
LABEL_NAMES = ("public", "private")

_TRUTH = {
    **dict.fromkeys(("1", "yes", "y", "true", "t"), "true"),
    **dict.fromkeys(("0", "no", "n", "false", "f"), "false"),
}
_PRIVATE_BY_COLUMN = {
    "isprivate": "true",
    "private": "true",
    "ispublic": "false",
    "public": "false",
}
NO_LABEL = ("-1", "-1.0")  # As Hugging Face and NumPy write it.
_LIST = re.compile(r"^\[.*\]$|\S\s*[,;|]\s*\S")


def _canonical(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    folded = re.sub(r"^(-?\d+)\.0+$", r"\1", folded)  # As a column with gaps is often saved.
    return _TRUTH.get(folded, folded)


def refusal_of_list(label: str) -> str:
    """Why a cell of several labels cannot be read."""
    return f"the label {label[:40]!r} is a list; lists of labels are not supported, so give one"


def _named(setting: str, spellings: Collection[str]) -> set[str]:
    """The labels that a setting names: itself, or else those that commas part in it."""
    parts = [setting] if setting in spellings else setting.strip("()[]").split(",")
    return {_canonical(part.strip(" '\"")) for part in parts} - {""}


def label_meanings(photos: Iterable[Photo], context: ReadContext) -> dict[str, int]:
    """What each spelling of a label in one file means. Never guesses which value is private."""
    spellings: dict[str, Photo] = {}
    for photo in photos:
        if photo.label:
            spellings.setdefault(photo.label, photo)
    private = _named(context.options.private_value, spellings)
    public = _named(context.options.public_value, spellings)
    require(not private & public, f"the label {some(private & public)} cannot mean both classes")
    others = set(map(_canonical, spellings)) - private - public
    if len(others) > 1:  # Alone, -1 is the other class, as it is for an SVM.
        others -= set(NO_LABEL)
    if private and not public and len(others) == 1:
        public = set(itertools.filterfalse(_LIST.search, others))

    meanings = {"": UNLABELLED}
    for spelling, photo in spellings.items():
        value = _canonical(spelling)
        if value in LABEL_NAMES:
            meanings[spelling] = LABEL_NAMES.index(value)
        elif value in private or value in public:
            meanings[spelling] = int(value in private)
        elif value in NO_LABEL:
            meanings[spelling] = UNLABELLED
        elif (
            not private and value in ("true", "false") and photo.label_column in _PRIVATE_BY_COLUMN
        ):
            meanings[spelling] = int(value == _PRIVATE_BY_COLUMN[photo.label_column])
        else:
            raise UserError(f"{photo.origin}: {_why_unclear(spelling, spellings, context)}")
    return meanings


def _why_unclear(label: str, spellings: Collection[str], context: ReadContext) -> str:
    private_flag = context.advice("private_value")
    if lists := list(filter(_LIST.search, spellings)):
        return refusal_of_list(lists[0])
    if context.options.private_value:
        return (
            f"the labels are {some(spellings, 6)}, and {label!r} is not among {private_flag}; "
            "add it there after a comma, or name all public ones in "
            f"{context.advice('public_value')}, or empty its cells to leave it out"
        )
    if not set(LABEL_NAMES).isdisjoint(map(_canonical, spellings)):
        return (
            f"the label {label!r} is neither private nor public; correct it, or leave it empty, "
            f"or name all that mean private in {private_flag}"
        )
    return (
        f"the labels {some(spellings, 6)} are ambiguous; say which mean private with {private_flag}"
    )


def checked_part(photo: Photo) -> str:
    """The photo's `part`, unless its source names a split that is none of them."""
    require(
        photo.part or not photo.split,
        f"{photo.origin}: the split {photo.split!r} is not train, validation or test",
    )
    return photo.part


@functools.lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What names of classes that differ only in case or spacing have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
