"""Finds the records in a JSON or JSON Lines file."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from tagkd.core.errors import UserError, require, some
from tagkd.data import streams
from tagkd.data.options import TableOptions
from tagkd.data.tables import columns, flickr

MAX_DOCUMENT = 512 << 20  # Characters. JSON Lines is streamed, and has no such limit.

_WHOLE_OBJECT = re.compile(r"""(jsonFlickrApi\()?\{\s*(["'][^"']*["']\s*:.*)?\}(\);?)?""")

Records = Iterator[tuple[int, dict[str, Any]]]


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        repeated = next(
            key for key, kept in zip(keys, [*record, None], strict=False) if key != kept
        )
        raise ValueError(f"an object has the key {repeated!r} twice")
    return record


# Numbers stay text, as they are written: an id or a tag is not a quantity. A bare NaN is how
# Python writes a missing value.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_unique_keys
)


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(flickr.without_callback(text))
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{name}, line {line}: not valid JSON ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UserError(f"{name}, from line {first_line}: {cause}") from error


def _rows_in(item: Any, place: str) -> list[dict[str, Any]]:
    """An object is one row, unless it is an answer from Flickr."""
    try:
        require(isinstance(item, dict), "not a JSON object")
        rows = flickr.photos_in(item)
        require(all(isinstance(row, dict) for row in rows or ()), "a photo is not a JSON object")
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
    return [item] if rows is None else rows


def _lines(stream: IO[bytes], name: str, encoding: str, options: TableOptions) -> Records:
    for number, line in enumerate(streams.lines(stream, name, encoding, options), 1):
        if line.strip():
            try:
                rows = _rows_in(_parse(line.rstrip(), name, number), f"{name}, line {number}")
            except UserError as error:
                options.reject(str(error))
            else:
                yield from ((number, row) for row in rows)


def is_json_lines(stream: IO[bytes], encoding: str) -> bool:
    """Whether the first of several lines is a whole object, or is damaged and the next two are."""
    with streams.open_text(stream, encoding) as text:
        start = text.read(2 * streams.MAX_LINE).lstrip("\ufeff").strip()
    whole = [_WHOLE_OBJECT.fullmatch(line.rstrip()) for line in start.split("\n", 3)[:3]]
    return len(whole) > 1 and bool(whole[0] or all(whole[1:]))


def _unwrap(document: Any, name: str, options: TableOptions) -> list[Any]:
    """The records of a list, a wrapped list, a table of columns, or a mapping from ids."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or _rows_in(document, name) != [document]:
        return [document]
    values = list(document.values())
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    tables = [key for key in lists if columns.roles_named(list(document[key][0]), options) > 1]
    lists = tables or lists
    if not tables and columns.roles_named(list(document), options):
        if all(isinstance(value, dict) for value in values):
            rows = dict.fromkeys(row for value in values for row in value)
            return [{key: value.get(row) for key, value in document.items()} for row in rows]
        if len(values) > 1 and all(isinstance(value, list) for value in values):
            require(len({len(v) for v in values}) == 1, f"{name}: its columns differ in length")
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [document]
    require(len(lists) < 2, f"{name} holds several lists of records ({some(lists)}); keep one")
    if lists:
        return document[lists[0]]
    if all(isinstance(value, dict) for value in values):
        return [{"id": key, **value} for key, value in document.items()]
    if all(isinstance(value, list) for value in values):
        return [{"id": key, "tags": value} for key, value in document.items()]
    return [document]


def open_records(
    stream: IO[bytes], name: str, encoding: str, options: TableOptions
) -> tuple[Callable[[], Records], str]:
    """A function that yields the numbered records, and what the numbers count."""
    if is_json_lines(stream, encoding):
        return functools.partial(_lines, stream, name, encoding, options), "line"
    with streams.open_text(stream, encoding) as text:
        content = text.read(MAX_DOCUMENT + 1).lstrip("\ufeff")
    require(len(content) <= MAX_DOCUMENT, f"{name} is too large for JSON; use JSON Lines")
    if bad := streams.UNDECODED.search(content):
        line = content.count("\n", 0, bad.start()) + 1
        raise UserError(streams.not_valid(name, line, encoding, options))
    records = []
    for number, item in enumerate(_unwrap(_parse(content, name, 1), name, options), 1):
        try:
            records += [(number, row) for row in _rows_in(item, f"{name}, record {number}")]
        except UserError as error:
            options.reject(str(error))
    return lambda: iter(records), "record"
