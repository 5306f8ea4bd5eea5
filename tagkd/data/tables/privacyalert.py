"""Recognises the tables of PrivacyAlert (Zhao et al., 2022), which have no header."""

from collections.abc import Sequence

from tagkd.data.labels import LABEL_NAMES

HEADER = ("index", "label", "id", "tags")

_SHORTEST_ID = 5


def has_shape(row: Sequence[str]) -> bool:
    """Whether a row is a number, a label, a photo's id, and then any tags."""
    return len(row) > 2 and row[0].isdecimal() and _is_label(row[1]) and _is_id(row[2])


def _is_label(cell: str) -> bool:
    return (cell.isdecimal() and len(cell) == 1) or cell.casefold().endswith(LABEL_NAMES)


def _is_id(cell: str) -> bool:
    stem = cell.partition(".")[0]
    return stem.isdecimal() and len(stem) >= _SHORTEST_ID
