"""Workbooks and Parquet files."""

import contextlib
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from tagkd.core.errors import UserError, first_line, from_extra, require, some
from tagkd.data.context import ReadContext
from tagkd.data.tables.table import Rows, SourceTable, find_header, from_grid, trimmed


@contextlib.contextmanager
def _library_errors(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Parsers of binary formats raise many types on damaged files.
        raise UserError(f"cannot read {name} as {kind}: {first_line(error)}") from error


def _spreadsheet_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def read_xlsx(stream: IO[bytes], name: str, context: ReadContext) -> SourceTable:
    """The one sheet that holds a table, or the one that the user has named."""
    import openpyxl

    options = context.options
    grids = {}
    with _library_errors(name, "an xlsx workbook"):
        size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        require(size <= 1 << 30, f"{name} unpacks to more than 1 GB; save it as CSV")
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some writers store wrong ones, which would hide rows.
            values = ([_spreadsheet_text(cell) for cell in row] for row in sheet.values)
            grids[sheet.title] = list(trimmed(enumerate(values, 1)))
    filled = [title for title, grid in grids.items() if grid]
    if options.sheet:
        require(options.sheet in grids, f"{name} has no sheet {options.sheet!r}: {some(grids, 9)}")
        titles = [options.sheet]
    else:
        titles = [title for title in filled if find_header(iter(grids[title]), options).roles]
        titles = titles or filled
    require(titles, f"{name} is empty")
    require(
        len(titles) == 1,
        f"{name} has several tables ({some(titles)}); choose one with {context.advice('sheet')}",
    )
    if unread := [title for title in filled if title not in titles]:
        context.skipped.doubt(
            f"{name}: only {titles[0]!r} is read, and not the sheet {some(unread)}"
        )
    return from_grid(name, lambda: iter(grids[titles[0]]), context, "row")


def read_parquet(stream: IO[bytes], name: str, context: ReadContext) -> SourceTable:
    """The table in a Parquet file, a batch at a time."""
    with from_extra("parquet", f"{name} is a Parquet file, which"):
        import pyarrow.parquet

    with _library_errors(name, "a Parquet file"):
        file = pyarrow.parquet.ParquetFile(stream)

    def rows() -> Rows:
        with _library_errors(name, "a Parquet file"):
            records = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
            yield from enumerate((list(record.values()) for record in records), 1)

    return SourceTable(name, file.schema_arrow.names, rows, "row", has_lists=True)
