"""Finds the records in a JSON or JSON Lines file."""

import functools
import json
from collections.abc import Callable, Iterator
from typing import IO, Any

from tagkd.core.errors import UserError, require, some
from tagkd.data import columns, streams
from tagkd.data.options import TableOptions

MAX_DOCUMENT = 512 << 20  # Characters. JSON Lines is streamed, and has no such limit.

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
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{name}, line {line}: not valid JSON ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UserError(f"{name}, from line {first_line}: {cause}") from error


def _lines(stream: IO[bytes], name: str, encoding: str) -> Records:
    for number, line in enumerate(streams.lines(stream, name, encoding), 1):
        if line.strip():
            record = _parse(line.rstrip(), name, number)
            require(isinstance(record, dict), f"{name}, line {number}: not a JSON object")
            yield number, record


def _is_json_lines(stream: IO[bytes], encoding: str) -> bool:
    with streams.open_text(stream, encoding) as text:
        start = text.read(2 * streams.MAX_LINE).lstrip("\ufeff").strip()
    first, _, rest = start.partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and bool(rest)


def _unwrap(document: Any, name: str, options: TableOptions) -> list[Any]:
    """The records of a list, a wrapped list, a table of columns, or a mapping from ids."""
    if isinstance(document, list):
        return document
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
    if _is_json_lines(stream, encoding):
        return functools.partial(_lines, stream, name, encoding), "line"
    with streams.open_text(stream, encoding) as text:
        content = text.read(MAX_DOCUMENT + 1).lstrip("\ufeff")
    require(len(content) <= MAX_DOCUMENT, f"{name} is too large for JSON; use JSON Lines")
    records = _unwrap(_parse(content, name, 1), name, options)
    for number, record in enumerate(records, 1):
        require(isinstance(record, dict), f"{name}, record {number}: not a JSON object")
    return lambda: enumerate(records, 1), "record"
