"""Reads CSV, TSV, JSON, JSON Lines, xlsx, Parquet and YFCC100M. Content decides, not the name."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import IO

from tagkd.core.errors import require
from tagkd.data import streams
from tagkd.data.context import ReadContext
from tagkd.data.records import Photo
from tagkd.data.tables import binary, delimited, json_records, rows, yfcc
from tagkd.data.tables.table import SourceTable
from tagkd.data.text import Text

# Binary formats, by the bytes that they start with.
BINARY_FORMATS: dict[bytes, Callable[[IO[bytes], str, ReadContext], SourceTable]] = {
    b"PK\x03\x04": binary.read_xlsx,
    b"PAR1": binary.read_parquet,
}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@contextlib.contextmanager
def open_table(file: IO[bytes], name: str, context: ReadContext) -> Iterator[SourceTable]:
    """The header and the rows of `file`."""
    with streams.unpacked(file, name) as stream:
        magic = streams.head(stream, 4)
        require(magic != _OLD_EXCEL, f"{name} is an old Excel file; save it as xlsx or CSV")
        if magic in BINARY_FORMATS:
            yield BINARY_FORMATS[magic](stream, name, context)
        else:
            text = Text.of(stream, name, context)
            table = json_records.read(text) if json_records.is_json(text) else delimited.read(text)
            yield dataclasses.replace(table, is_encoding_guessed=text.is_guessed)


def read_table(source: streams.Source, context: ReadContext) -> Iterator[Photo]:
    """A photo for each row. Without an id column, rows are numbered from 1."""
    name = streams.display_name(source)
    with streams.open_seekable(source) as file:
        if not context.options.headerless and yfcc.recognises(file, name):
            has_enough = set(context.required) <= {"id", "tags"}
            require(has_enough, f"{name} is YFCC100M's, which has no labels")
            yield from yfcc.photos(file, name, context.skipped)
        else:
            with open_table(file, name, context) as table:
                for photo in rows.photos(table, context):
                    photo.is_encoding_guessed = table.is_encoding_guessed
                    yield photo
