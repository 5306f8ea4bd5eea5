"""Opens CSV, TSV, JSON, JSON Lines, xlsx and Parquet files as one kind of table."""

import collections
import contextlib
import csv
import dataclasses
import functools
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from tagkd.core.console import report_count
from tagkd.core.errors import UserError, first_line, require, some
from tagkd.data import streams
from tagkd.data.options import TableOptions
from tagkd.data.tables import columns, json_records, yfcc

Rows = Iterator[tuple[int, list[Any]]]  # Each row's line number and cells.

# A comment or a code fence above JSON is an error in JSON, and is reported as one.
_JSON_START = re.compile(
    r"""[\ufeff\s]*(?:(?://|#|```).*\n\s*)?(?:\{\s*["}']|\[\s*[\[{\]"]|jsonFlickrApi\()"""
)
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=([^\n"])')
_HEADER_WITHIN = 50  # Rows that are not blank.


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells are text, or in JSON and Parquet whatever the file holds."""

    name: str
    header: list[str] | None  # None for rows of the form `id,tag,tag,...`.
    rows: Callable[[], Rows]  # Each call starts again at the first row under the header.
    unit: str = "line"
    has_lists: bool = False  # Whether the format can hold a list in a cell.

    def place(self, number: int) -> str:
        """How messages refer to a row."""
        return f"{self.name}, {self.unit} {number}"


def _trimmed(rows: Iterable[tuple[int, Sequence[str]]]) -> Rows:
    """Drops blank rows, and the empty cells that spreadsheets add on the right."""
    for number, row in rows:
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _find_header(rows: Rows, options: TableOptions) -> tuple[int, int, int, list[str]]:
    """The likeliest header: its score, width, negated line number and cells."""
    best: tuple[int, int, int, list[str]] = (0, 0, 0, [])
    for number, row in itertools.islice(rows, _HEADER_WITHIN):
        score = columns.header_score(row, options)
        # A title may read "Tags", but a photo's tags do not displace the header above them.
        displaces = best[0] == 1 and len(row) > best[1] and columns.surely_names_tags(row, options)
        if score > best[0] and (not best[0] or displaces):
            best = (score, len(row), -number, row)
    return best


def _from_grid(name: str, grid: Callable[[], Rows], options: TableOptions, unit: str) -> Table:
    sample = [row for _, row in itertools.islice(grid(), _HEADER_WITHIN)]
    require(sample, f"{name} is empty")
    score, _, line, header = _find_header(grid(), options)
    uneven = len({len(row) for row in sample}) > 1
    ragged = all(columns.looks_like_id(row[0]) for row in sample) and (
        uneven or not columns.roles_named(sample[0], options)
    )
    if ragged and not score and not options.headerless:
        require(
            not yfcc.has_shape(sample),
            f"{name} looks like YFCC100M after a spreadsheet has saved it; give the original, "
            f"or set {options.flag('headerless')} for rows of id,tag,tag",
        )
    if options.headerless or (ragged and not score):
        return Table(name, None, grid, unit)
    if not score:
        line, header = -next(grid())[0], sample[0]
    above = [" ".join(row) for _, row in itertools.takewhile(lambda row: row[0] < -line, grid())]
    report_count(f"{name}: rows passed over above the header in {unit} {-line}", above)
    return Table(name, header, lambda: (row for row in grid() if row[0] > -line), unit)


def _delimited(
    lines: Callable[[], Iterator[str]], name: str, delimiter: str, options: TableOptions | None
) -> Rows:
    """With `options`, a row with a stray quote is rejected, and its next line starts a row."""

    def rows() -> Iterator[tuple[int, list[str]]]:
        source, start, taken = lines(), 1, list[str]()
        again: collections.deque[str] = collections.deque()

        def feed() -> Iterator[str]:
            while (line := again.popleft() if again else next(source, None)) is not None:
                taken.append(line)
                # A `sep=` line and Excel's stray spaces after a closing quote carry no data.
                yield "\n" if _SEPARATOR_LINE.match(line) else line.rstrip(" \n") + "\n"

        while True:
            reader = csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=True, strict=bool(options)
            )
            try:
                for row in reader:
                    yield start, row
                    start += len(taken)
                    taken.clear()
                return
            except csv.Error as error:
                if not options:
                    return
                options.reject(
                    f"{name}, line {start}: a quote is misplaced or never closed ({error})"
                )
            again.extendleft(reversed(taken[1:]))
            taken.clear()
            start += 1

    return _trimmed(rows())


def _read_delimited(stream: IO[bytes], name: str, encoding: str, options: TableOptions) -> Table:
    lines = functools.partial(streams.lines, stream, name, encoding, options)
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_LINE))
    start = list(itertools.islice((line for line in lines() if line.strip()), _HEADER_WITHIN))
    require(start, f"{name} is empty")

    def evidence(delimiter: str) -> tuple[int, ...]:
        score, width, line, _ = _find_header(_delimited(lines, name, delimiter, None), options)
        # Without a header, the delimiter is whatever follows the id.
        first = sum(re.findall("[,;\t|]", text)[:1] == [delimiter] for text in start)
        # The higher of two headers wins: the other is a photo with tags such as "photo".
        ranks = (min(score, 2), line, score, width, 0 if score else first)
        return (first,) if options.headerless else ranks

    declared = _SEPARATOR_LINE.match(start[0])
    delimiter = declared[1] if declared else max(",;\t|", key=evidence)
    grid = functools.partial(_delimited, lines, name, delimiter, options)
    if delimiter == "\t" and len({line.count("\t") for line in lines() if line.strip()}) == 1:
        grid = functools.partial(_tab_separated, lines)
    elif not declared and not options.headerless and evidence(delimiter)[2:4] == (1, 1):
        # With one column, any delimiter in a row is part of its cell.
        grid = functools.partial(_whole_lines, lines, grid)
    return _from_grid(name, grid, options, "line")


def _tab_separated(lines: Callable[[], Iterator[str]]) -> Rows:
    """Rows that each fill one line. Such files are often unquoted, so `12"` opens no quote."""

    def unquoted(cell: str) -> str:
        whole = re.fullmatch(r'\s*"((?:[^"]|"")*)"\s*', cell)
        return whole[1].replace('""', '"') if whole else cell

    return _trimmed((n, [*map(unquoted, x.split("\t"))]) for n, x in enumerate(lines(), 1))


def _whole_lines(lines: Callable[[], Iterator[str]], grid: Callable[[], Rows]) -> Rows:
    if all(len(row) == 1 for _, row in grid()):
        return grid()
    return _trimmed((n, [line.strip(' \n",;')]) for n, line in enumerate(lines(), 1))


def _spreadsheet_text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if whole else value)


def _read_xlsx(stream: IO[bytes], name: str, options: TableOptions) -> Table:
    import openpyxl

    grids = {}
    with _library_errors(name, "an xlsx workbook"):
        size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        require(size <= 1 << 30, f"{name} unpacks to more than 1 GB; save it as CSV")
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some writers store wrong ones, which would hide rows.
            values = ([_spreadsheet_text(cell) for cell in row] for row in sheet.values)
            grids[sheet.title] = list(_trimmed(enumerate(values, 1)))
    if options.sheet:
        require(options.sheet in grids, f"{name} has no sheet {options.sheet!r}: {some(grids, 9)}")
        titles = [options.sheet]
    else:
        titles = [title for title, grid in grids.items() if _find_header(iter(grid), options)[0]]
        titles = titles or [title for title, grid in grids.items() if grid]
    require(titles, f"{name} is empty")
    require(
        len(titles) == 1,
        f"{name} has several tables ({some(titles)}); choose one with {options.flag('sheet')}",
    )
    return _from_grid(name, lambda: iter(grids[titles[0]]), options, "row")


def _read_parquet(stream: IO[bytes], name: str, options: TableOptions) -> Table:
    import pyarrow.parquet

    with _library_errors(name, "a Parquet file"):
        file = pyarrow.parquet.ParquetFile(stream)
    header = file.schema_arrow.names

    def rows() -> Rows:
        with _library_errors(name, "a Parquet file"):
            records = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
            yield from enumerate((list(record.values()) for record in records), 1)

    return Table(name, header, rows, "row", has_lists=True)


def _read_json(stream: IO[bytes], name: str, encoding: str, options: TableOptions) -> Table:
    records, unit = json_records.open_records(stream, name, encoding, options)
    # Keys that differ only in case or spacing are one column.
    simplify = functools.cache(columns.simplify)
    keys = {simplify(key): key for _, record in records() for key in record}
    require(keys, f"{name} is empty")

    def rows() -> Rows:
        for number, record in records():
            cells = {simplify(key): value for key, value in record.items()}
            if len(cells) < len(record):  # Such as `IPTC:Keywords` beside `XMP:Keywords`.
                for column in columns.TAG_NAMES & cells.keys():
                    own = [value for key, value in record.items() if simplify(key) == column]
                    lists = (value if isinstance(value, list) else [value] for value in own)
                    cells[column] = list(itertools.chain(*lists)) if own[1:] else own[0]
            yield number, [cells.get(key) for key in keys]

    return Table(name, list(keys.values()), rows, unit, has_lists=True)


@contextlib.contextmanager
def _library_errors(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Parsers of binary formats raise many types on damaged files.
        raise UserError(f"cannot read {name} as {kind}: {first_line(error)}") from error


# Binary formats, by the bytes that they start with.
BINARY_FORMATS: dict[bytes, Callable[[IO[bytes], str, TableOptions], Table]] = {
    b"PK\x03\x04": _read_xlsx,
    b"PAR1": _read_parquet,
}


@contextlib.contextmanager
def open_table(file: IO[bytes], name: str, options: TableOptions) -> Iterator[Table]:
    """Opens a table. Its content decides its format, not its name."""
    with streams.unpacked(file, name) as stream:
        magic = streams.head(stream, 4)
        require(
            magic != b"\xd0\xcf\x11\xe0", f"{name} is an old Excel file; save it as xlsx or CSV"
        )
        if magic in BINARY_FORMATS:
            yield BINARY_FORMATS[magic](stream, name, options)
            return
        encoding = streams.find_encoding(stream, name, options)
        with streams.open_text(stream, encoding) as text:
            is_json = bool(_JSON_START.match(text.read(4096)))
        is_json = is_json or json_records.is_json_lines(stream, encoding)
        yield (_read_json if is_json else _read_delimited)(stream, name, encoding, options)
