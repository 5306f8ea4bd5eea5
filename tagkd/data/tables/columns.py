"""Finds the header of a table, and the columns that hold ids, tags, labels and splits."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from tagkd.core.errors import UserError, require, some
from tagkd.data.context import ReadContext
from tagkd.data.options import TableOptions

# For each role, groups of names in order of preference.
NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    "id": (
        ("id",),
        ("photoid", "imageid"),
        ("sourcefile",),
        ("filename",),
        ("file", "path", "filepath", "imagepath"),
        ("photo", "image"),
    ),
    "tags": (
        ("tags", "usertags", "taglist"),
        ("keywords", "subject", "xpkeywords", "hierarchicalsubject"),
        ("hashtags", "tag", "keyword", "deeptags"),
    ),
    "label": (
        ("label", "privacy", "isprivate", "ispublic"),
        ("private", "public", "class", "labels"),
    ),
    "split": (("split",), ("part", "partition", "subset")),
    "group": (("group", "groupid"),),
}
_TEXT_NAMES = (("text",), ("sentence", "caption", "description", "title"))
TEXT_NAMES = frozenset(name for group in _TEXT_NAMES for name in group)
_HEADER_ROLES = ("id", "tags", "label", "split")  # By these, a header is told from a photo's row.
TAG_NAMES = frozenset(name for group in NAMES["tags"] for name in group)


def simplify(name: Any) -> str:
    """A column's name without case, spaces, punctuation or exiftool's group prefix."""
    text = unicodedata.normalize("NFKC", str(name)).casefold().strip()
    return re.sub(r"^(xmp|iptc|exif|ifd0|xmp-dc|xmp-lr|xmp-pdf|dc):|[\W_]+", "", text)


def _groups(role: str, options: TableOptions) -> tuple[tuple[str, ...], ...]:
    given = getattr(options, f"{role}_column")
    if given:
        return ((simplify(given),),)
    return _TEXT_NAMES + NAMES[role] if role == "tags" and options.as_text else NAMES[role]


def looks_like_id(cell: Any) -> bool:
    """Whether a cell is one word with a digit in it, or a file's name."""
    return bool(re.fullmatch(r"(?=\S*\d)\S+|.+\.[A-Za-z]{3,4}", str(cell).strip()))


def header_score(row: Sequence[Any], options: TableOptions) -> int:
    """How many roles `row` names. A row that starts with an id is data, whatever its tags are."""
    if not row or (looks_like_id(row[0]) and not roles_named(row[:1], options)):
        return 0
    return roles_named(row, options)


def roles_named(row: Sequence[Any], options: TableOptions) -> int:
    """How many roles have their name in `row`."""
    names = [simplify(cell) for cell in row]
    known = [{name for group in _groups(role, options) for name in group} for role in _HEADER_ROLES]
    return sum(not group.isdisjoint(names) for group in known)


def surely_names_tags(row: Sequence[Any], options: TableOptions) -> bool:
    """Whether `row` has a name of the tag column that is unlikely to be a tag itself."""
    names = {name for group in _groups("tags", options) for name in group}
    return not (names - {"tag", "keyword"}).isdisjoint(map(simplify, row))


def file_column(header: Sequence[str]) -> str:
    """The name of the column that holds file names, or nothing."""
    names = {simplify(name): name for name in header}
    return next((names[n] for group in NAMES["id"][2:] for n in group if n in names), "")


def holds_tags(value: Any) -> bool:
    """Whether a nested JSON value has tags anywhere within it."""
    if isinstance(value, dict):
        named = any(member and simplify(key) in TAG_NAMES for key, member in value.items())
        return named or any(map(holds_tags, value.values()))
    return isinstance(value, list) and any(map(holds_tags, value))


def find(header: Sequence[str], role: str, source: str, context: ReadContext) -> list[int]:
    """The columns that have `role`. Only tags can have several."""
    names = [simplify(name) for name in header]
    options = context.options
    if given := getattr(options, f"{role}_column"):
        exact = [index for index, name in enumerate(header) if name.strip() == given]
        if len(exact) == 1:
            return exact
        require(simplify(given) in names, f"{source} has no column {given!r}: {some(header, 12)}")
    for group in _groups(role, options):
        found = [index for index, name in enumerate(names) if name in group]
        # Photo tools keep keywords in two places, and a spreadsheet may repeat a tag column.
        if len(found) > 1 and not (role == "tags" and "tags" not in group):
            raise UserError(
                f"{source} has several {role} columns ({some(header[i] for i in found)}); "
                f"choose one with {context.advice(f'{role}_column')}"
            )
        if found:
            return _with_extra_tags(found, names) if role == "tags" else found
    return _with_extra_tags([], names) if role == "tags" else []


def _with_extra_tags(found: list[int], names: Sequence[str]) -> list[int]:
    """Adds `tag2` and the like, and the nameless columns that "Text to Columns" leaves."""
    columns: list[int] = []
    for index, name in enumerate(names):
        continues = not name and index - 1 in columns
        if index in found or continues or re.fullmatch(r"(tags?|keywords?)\d+", name):
            columns.append(index)
    return columns
