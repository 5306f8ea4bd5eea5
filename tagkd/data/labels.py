"""Reads privacy labels and the names of a split's parts."""

import unicodedata
from collections.abc import Iterable

from tagkd.core.errors import UserError, require, some
from tagkd.data.options import TableOptions
from tagkd.data.records import Record

PUBLIC, PRIVATE, UNLABELLED = 0, 1, -1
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
PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def _canonical(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    return _TRUTH.get(folded, folded)


def label_meanings(records: Iterable[Record], options: TableOptions) -> dict[str, int]:
    """What each spelling of a label in one file means. Never guesses which value is private."""
    spellings: dict[str, Record] = {}
    for record in records:
        if record.label:
            spellings.setdefault(record.label, record)
    meanings, flag = {"": UNLABELLED}, options.flag("private_value")
    given = _canonical(options.private_value)
    others = list(dict.fromkeys(v for v in map(_canonical, spellings) if v != given))
    for spelling, record in spellings.items():
        value = _canonical(spelling)
        if value in LABEL_NAMES:
            meanings[spelling] = LABEL_NAMES.index(value)
        elif given:
            require(
                value == given or len(others) == 1,
                f"{record.place}: the labels are {some(spellings, 6)}, but must be two, "
                f"of which {options.private_value!r} ({flag}) is one",
            )
            meanings[spelling] = int(value == given)
        elif value in ("true", "false") and record.label_column in _PRIVATE_BY_COLUMN:
            meanings[spelling] = int(value == _PRIVATE_BY_COLUMN[record.label_column])
        elif set(others) & set(LABEL_NAMES):
            raise UserError(
                f"{record.place}: the label {spelling!r} is neither private nor public; "
                "correct it, or leave it empty"
            )
        else:
            raise UserError(
                f"{record.place}: the labels {some(spellings, 6)} are ambiguous; "
                f"say which one means private with {flag}"
            )
    return meanings


def part_name(record: Record) -> str:
    """`train`, `validation` or `test`, or nothing if the row names no part."""
    known = not record.split or record.split.casefold() in PART_NAMES
    require(known, f"{record.place}: the split {record.split!r} is not train, validation or test")
    return PART_NAMES.get(record.split.casefold(), "")


def name_key(name: str) -> str:
    """What names of classes that differ only in case or spacing have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
