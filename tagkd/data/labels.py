"""Reads privacy labels and the names of a split's parts."""

import unicodedata
from collections.abc import Iterable

from tagkd.core.errors import UserError, require, some
from tagkd.data.context import ReadContext
from tagkd.data.records import Photo

PUBLIC = 0
PRIVATE = 1
UNLABELLED = -1
LABEL_NAMES = ("public", "private")

_TRUTH = {
    **dict.fromkeys(("1", "1.0", "yes", "y", "true", "t"), "true"),
    **dict.fromkeys(("0", "0.0", "no", "n", "false", "f"), "false"),
}
_PRIVATE_BY_COLUMN = {
    "isprivate": "true",
    "private": "true",
    "ispublic": "false",
    "public": "false",
}
NO_LABEL = ("-1", "-1.0")  # As Hugging Face and NumPy write it.


def _canonical(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    return _TRUTH.get(folded, folded)


def label_meanings(photos: Iterable[Photo], context: ReadContext) -> dict[str, int]:
    """What each spelling of a label in one file means. Never guesses which value is private."""
    spellings: dict[str, Photo] = {}
    for photo in photos:
        if photo.label:
            spellings.setdefault(photo.label, photo)
    meanings = {"": UNLABELLED}
    private_value = context.options.private_value
    flag = context.advice("private_value")
    given = _canonical(private_value)
    others = set(map(_canonical, spellings)) - {given}
    # Beside `private_value` alone, -1 is the other class, as it is for an SVM.
    missing = () if given and len(others) == 1 else NO_LABEL
    others -= set(missing)
    for spelling, photo in spellings.items():
        value = _canonical(spelling)
        if value in LABEL_NAMES:
            meanings[spelling] = LABEL_NAMES.index(value)
        elif value in missing and value != given:
            meanings[spelling] = UNLABELLED
        elif given:
            require(
                value == given or len(others) == 1,
                f"{photo.origin}: the labels are {some(spellings, 6)}, but must be two, "
                f"of which {private_value!r} ({flag}) is one",
            )
            meanings[spelling] = int(value == given)
        elif value in ("true", "false") and photo.label_column in _PRIVATE_BY_COLUMN:
            meanings[spelling] = int(value == _PRIVATE_BY_COLUMN[photo.label_column])
        elif others & set(LABEL_NAMES):
            raise UserError(
                f"{photo.origin}: the label {spelling!r} is neither private nor public; "
                "correct it, or leave it empty"
            )
        else:
            raise UserError(
                f"{photo.origin}: the labels {some(spellings, 6)} are ambiguous; "
                f"say which one means private with {flag}"
            )
    return meanings


def checked_part(photo: Photo) -> str:
    """The photo's `part`, unless its source names a split that is none of them."""
    require(
        photo.part or not photo.split,
        f"{photo.origin}: the split {photo.split!r} is not train, validation or test",
    )
    return photo.part


def name_key(name: str) -> str:
    """What names of classes that differ only in case or spacing have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
