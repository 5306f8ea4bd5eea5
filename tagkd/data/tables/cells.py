"""Splits a cell into its tags. The way of splitting is chosen once for a whole column."""

import ast
import collections
import contextlib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from tagkd.core.errors import UserError, require
from tagkd.data.context import ReadContext
from tagkd.data.tables import flickr

Splitter = Callable[[str], list[str]]

_SEPARATORS = {",": "commas", ";": "semicolons", "|": "bars", "\n": "line breaks", "\t": "tabs"}
_LIST_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*""")
_WIDE = str.maketrans("，、،；؛｜", ",,,;;|")  # Other scripts' commas and semicolons.
_NAMED = {name.removesuffix("s"): mark for mark, name in (_SEPARATORS | {" ": "spaces"}).items()}


def text(value: Any) -> str:
    """A scalar cell as text. A missing value is empty."""
    if isinstance(value, str) and value.isascii():
        return value.strip()
    if isinstance(value, list | dict | bytes):
        raise UserError(f"expected text, found {str(value)[:40]!r}")
    if value is None or value != value:  # Only NaN differs from itself.
        return ""
    whole = isinstance(value, float) and value.is_integer()
    # JSON can spell half of a surrogate pair, which no encoding can write.
    return str(int(value) if whole else value).strip().encode(errors="replace").decode()


def _narrow(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_WIDE)


def _is_list(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "()", "{}")


def _unquote(item: str) -> str:
    if len(item) < 2 or item[0] not in "'\"" or item[-1] != item[0]:
        return item
    if "\\" in item:
        with contextlib.suppress(ValueError, SyntaxError):
            return text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    return item[1:-1]


def _split_list(cell: str) -> list[str]:
    """Reads JSON's, Python's and NumPy's lists alike; NumPy writes no commas."""
    inside = re.sub(r"""np\.str_\(('.*?'|".*?")\)""", r"\1", cell[1:-1]) if _is_list(cell) else cell
    if not _is_list(cell) or not re.match(r"\s*['\"]", inside):
        return [_unquote(item.strip()) for item in re.split("[,;|]", inside)]
    return [_unquote(item.strip()) for item in _LIST_ITEM.findall(inside)]


def split_anywhere(cell: str) -> list[str]:
    """Splits at every comma, semicolon, bar and hash sign."""
    return re.split(r"[#,;|]", _narrow(cell))


def split_on(separator: str) -> Splitter:
    """Splits at `separator`; at any white space if that is a space, and nowhere if it is empty."""
    if separator in ("", " "):
        return str.split if separator else lambda cell: [cell]
    narrow = _narrow(separator)
    return lambda cell: _narrow(cell).split(narrow)


def _given_splitter(context: ReadContext) -> Splitter:
    given = context.options.tag_separator
    separator = "" if given == "none" else _NAMED.get(given.lower().removesuffix("s"), given)
    require(
        not any(map(str.isalnum, separator)),
        f"{context.advice('tag_separator')} must be punctuation, none, "
        f"or one of {', '.join(_NAMED)}; not {given!r}",
    )
    return split_on(separator)


def _signs(cell: str) -> list[str]:
    """What a cell shows of how it holds its tags."""
    signs = list(filter(_narrow(cell).__contains__, _SEPARATORS))
    if not signs and " " in cell:
        signs.append(" ")
    if _is_list(cell):
        signs.append("list")
    if cell[0] == "#":
        signs.append("hash")
    return signs


def choose_splitter(
    column: Iterable[tuple[int, Any]],
    origin: Callable[[int], str],
    context: ReadContext,
    spaces_may_join: bool,
) -> Splitter:
    """How the text cells of `column` hold their tags, unless that is ambiguous."""
    if context.options.tag_separator:
        return _given_splitter(context)
    filled = 0
    counts: dict[str, int] = collections.defaultdict(int)  # The cells that show each sign.
    first: dict[str, int] = {}  # The first row that does.
    for number, cell in column:
        if isinstance(cell, str) and cell:
            filled += 1
            for sign in _signs(cell):
                counts[sign] += 1
                first.setdefault(sign, number)
        elif isinstance(cell, list | dict):
            spaces_may_join = False  # Beside real lists, a bare text is one tag.
    best, rival = sorted(_SEPARATORS, key=lambda mark: -counts[mark])[:2]
    if counts["list"] > min(filled / 2, max(counts[best] - 1, filled / 50)):
        return _split_list
    if counts["hash"] > filled / 2:
        return split_anywhere
    if not counts[best]:
        return split_on(" " if spaces_may_join else "")
    if spaces_may_join and counts[" "] > 10 * counts[best]:
        rival = " "
    names = {**_SEPARATORS, " ": "spaces"}
    flag = context.advice("tag_separator")
    if counts[rival] > counts[best] / 2:
        raise UserError(
            f"{origin(max(first[best], first[rival]))}: tags may be joined by {names[best]} "
            f"({counts[best]} rows) or by {names[rival]} ({counts[rival]} rows); "
            f"say which with {flag}"
        )
    if counts[rival]:
        context.skipped.doubt(
            f"{origin(first[rival])}: tags are split at {names[best]}, and not at the "
            f"{names[rival]} in {counts[rival]} rows; {flag} overrides that"
        )
    return split_on(best)


def split_tags(cell: Any, splitter: Splitter) -> list[str]:
    """The tags of a cell of any type."""
    if isinstance(cell, list | dict) and isinstance(items := flickr.tag_list(cell), list):
        tags = ["null" if item is None else text(item) for item in items]
    else:
        tags = splitter(text(cell))
    return list(filter(None, map(str.strip, tags)))
