"""Finds the records in a JSON or JSON Lines file."""

import collections
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from tagkd.core.errors import UserError, require, some
from tagkd.data.context import ReadContext
from tagkd.data.streams import MAX_LINE
from tagkd.data.tables import columns, flickr
from tagkd.data.tables.table import Rows, SourceTable
from tagkd.data.text import UNDECODED, Text

MAX_DOCUMENT = 512 << 20  # Characters. JSON Lines is streamed, and has no such limit.

# A comment or a code fence above JSON is an error in JSON, and is reported as one.
_START = re.compile(r"""\s*(?:(?://|#|```).*\n\s*)?(?:\{\s*["}']|\[\s*[\[{\]"]|jsonFlickrApi\()""")
_WHOLE_OBJECT = re.compile(r"""(jsonFlickrApi\()?\{\s*(["'][^"']*["']\s*:.*)?\}(\);?)?""")

Records = Iterator[tuple[int, dict[str, Any]]]


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(repeated, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {repeated!r} twice")
    return record


# Numbers stay text, as they are written: an id or a tag is not a quantity. A bare NaN is how
# Python writes a missing value.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_unique_keys
)


def parse(text: str, name: str, first_line: int = 1) -> Any:
    """The value in `text`, which starts at `first_line` of the file `name`."""
    try:
        return _DECODER.decode(flickr.without_callback(text))
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{name}, line {line}: not valid JSON ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UserError(f"{name}, from line {first_line}: {cause}") from error


def _rows_in(item: Any, origin: str) -> list[dict[str, Any]]:
    """An object is one row, unless it is an answer from Flickr."""
    try:
        require(isinstance(item, dict), "not a JSON object")
        rows = flickr.photos_in(item)
        require(all(isinstance(row, dict) for row in rows or ()), "a photo is not a JSON object")
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None
    return [item] if rows is None else rows


def _lines(text: Text) -> Records:
    for number, line in enumerate(text.lines(), 1):
        if line.strip():
            origin = f"{text.name}, line {number}"
            try:
                rows = _rows_in(parse(line.rstrip(), text.name, number), origin)
            except UserError as error:
                text.context.skipped.reject(str(error))
            else:
                yield from ((number, row) for row in rows)


def _is_json_lines(text: Text) -> bool:
    """Whether the first of several lines is a whole object, or is damaged and the next two are."""
    start = text.read(2 * MAX_LINE).strip()
    whole = [_WHOLE_OBJECT.fullmatch(line.rstrip()) for line in start.split("\n", 3)[:3]]
    return len(whole) > 1 and bool(whole[0] or all(whole[1:]))


def is_json(text: Text) -> bool:
    """Whether `text` is meant to be JSON or JSON Lines."""
    return bool(_START.match(text.read(4096))) or _is_json_lines(text)


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _from_columns(document: dict[str, Any], name: str) -> list[Any]:
    """The records of an object whose keys name roles: a table by columns, or one record."""
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        rows = dict.fromkeys(row for value in values for row in value)
        return [{key: value.get(row) for key, value in document.items()} for row in rows]
    if len(values) > 1 and all(isinstance(value, list) for value in values):
        require(len({len(value) for value in values}) == 1, f"{name}: its columns differ in length")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _unwrap(document: Any, name: str, context: ReadContext) -> list[Any]:
    """The records of a list, a wrapped list, a table of columns, or a mapping from ids."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or _rows_in(document, name) != [document]:
        return [document]
    options = context.options
    lists = [key for key, value in document.items() if _is_list_of_records(value)]
    tables = [key for key in lists if columns.roles_named(list(document[key][0]), options) > 1]
    if not tables and columns.roles_named(list(document), options):
        return _from_columns(document, name)
    if chosen := tables or lists:
        require(
            len(chosen) == 1, f"{name} holds several lists of records ({some(chosen)}); keep one"
        )
        unread = [key for key in document if key in lists or columns.holds_tags(document[key])]
        if unread := [key for key in unread if key not in chosen]:
            context.skipped.doubt(f"{name}: only {chosen[0]!r} is read, and not {some(unread)}")
        return document[chosen[0]]
    if all(isinstance(value, dict) for value in document.values()):
        return [{"id": key, **value} for key, value in document.items()]
    if all(isinstance(value, list) for value in document.values()):
        return [{"id": key, "tags": value} for key, value in document.items()]
    return [document]


def _document(text: Text) -> list[tuple[int, dict[str, Any]]]:
    name = text.name
    content = text.read(MAX_DOCUMENT + 1)
    require(len(content) <= MAX_DOCUMENT, f"{name} is too large for JSON; use JSON Lines")
    if bad := UNDECODED.search(content):
        raise UserError(text.not_valid(content.count("\n", 0, bad.start()) + 1))
    records = []
    for number, item in enumerate(_unwrap(parse(content, name), name, text.context), 1):
        try:
            records += [(number, row) for row in _rows_in(item, f"{name}, record {number}")]
        except UserError as error:
            text.context.skipped.reject(str(error))
    return records


def read(text: Text) -> SourceTable:
    """The table in `text`. Keys that differ only in case or spacing are one column."""
    records: Callable[[], Records]
    if _is_json_lines(text):
        records = functools.partial(_lines, text)
        unit = "line"
    else:
        records = functools.partial(iter, _document(text))
        unit = "record"
    simplify = functools.cache(columns.simplify)
    keys = {simplify(key): key for _, record in records() for key in record}
    require(keys, f"{text.name} is empty")

    def rows() -> Rows:
        for number, record in records():
            cells = {simplify(key): value for key, value in record.items()}
            if len(cells) < len(record):  # Such as `IPTC:Keywords` beside `XMP:Keywords`.
                for column in columns.TAG_NAMES & cells.keys():
                    own = [value for key, value in record.items() if simplify(key) == column]
                    lists = (value if isinstance(value, list) else [value] for value in own)
                    cells[column] = list(itertools.chain(*lists)) if len(own) > 1 else own[0]
            yield number, [cells.get(key) for key in keys]

    return SourceTable(text.name, list(keys.values()), rows, unit, has_lists=True)
