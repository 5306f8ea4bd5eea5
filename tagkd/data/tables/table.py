"""One kind of table for every format, and the search for its header."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tagkd.core.console import report_count
from tagkd.core.errors import require, some
from tagkd.data.context import ReadContext
from tagkd.data.options import TableOptions
from tagkd.data.tables import columns, privacyalert, yfcc

Rows = Iterator[tuple[int, list[Any]]]  # Each row's line number and cells.

HEADER_WITHIN = 50  # Rows that are not blank.


@dataclasses.dataclass(frozen=True)
class SourceTable:
    """Cells are text, or in JSON and Parquet whatever the file holds."""

    name: str
    header: list[str] | None  # None for rows of the form `id,tag,tag,...`.
    rows: Callable[[], Rows]  # Each call starts again at the first row under the header.
    unit: str = "line"
    has_lists: bool = False  # Whether the format can hold a list in a cell.
    is_encoding_guessed: bool = False

    def origin(self, number: int) -> str:
        """How messages refer to a row."""
        return f"{self.name}, {self.unit} {number}"


class Header(NamedTuple):
    """A row that may name the columns."""

    roles: int = 0  # How many it names.
    line: int = 0
    cells: Sequence[str] = ()


def trimmed(rows: Iterable[tuple[int, Sequence[str]]]) -> Rows:
    """Drops blank rows, and the empty cells that spreadsheets add on the right."""
    for number, row in rows:
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def find_header(rows: Rows, options: TableOptions) -> Header:
    """The likeliest header. It names no role if there is none."""
    best = Header()
    for number, row in itertools.islice(rows, HEADER_WITHIN):
        roles = columns.header_score(row, options)
        # A title may read "Tags", but a photo's tags do not displace the header above them.
        is_wider = best.roles == 1 and len(row) > len(best.cells)
        displaces = is_wider and columns.surely_names_tags(row, options)
        if roles > best.roles and (not best.roles or displaces):
            best = Header(roles, number, row)
    return best


def from_grid(name: str, grid: Callable[[], Rows], context: ReadContext, unit: str) -> SourceTable:
    """The table in rows of text, which may have titles above their header, or no header."""
    options = context.options
    sample = [row for _, row in itertools.islice(grid(), HEADER_WITHIN)]
    require(sample, f"{name} is empty")
    fits = [privacyalert.has_shape(row) for row in sample]
    # One odd row must not turn the labels of all the others into tags.
    if 2 * sum(fits) > len(fits) and (fits[0] or not find_header(grid(), options).roles):
        return SourceTable(name, list(privacyalert.HEADER), grid, unit)
    if options.headerless:
        return SourceTable(name, None, grid, unit)
    header = find_header(grid(), options)
    if not header.roles and _is_ragged(sample, options):
        require(
            not yfcc.has_shape(sample),
            f"{name} looks like YFCC100M after a spreadsheet has saved it; give the original, "
            f"or set {context.advice('headerless')} for rows of id,tag,tag",
        )
        return SourceTable(name, None, grid, unit)
    if not header.roles:
        header = Header(0, *next(grid()))
    above = [row for _, row in itertools.takewhile(lambda row: row[0] < header.line, grid())]
    _account_for(above, header, f"above the header in {unit} {header.line}", name, context)
    return SourceTable(
        name, list(header.cells), lambda: (x for x in grid() if x[0] > header.line), unit
    )


def _is_ragged(sample: Sequence[list[str]], options: TableOptions) -> bool:
    is_uneven = len({len(row) for row in sample}) > 1
    all_have_ids = all(columns.looks_like_id(row[0]) for row in sample)
    return all_have_ids and (is_uneven or not columns.roles_named(sample[0], options))


def _account_for(
    above: Sequence[list[str]], header: Header, where: str, name: str, context: ReadContext
) -> None:
    """Titles are only mentioned. Rows that are shaped like photos make the header doubtful."""
    titles: list[str] = []
    photos: list[str] = []
    for row in above:
        starts_with_id = len(row) > 1 and columns.looks_like_id(row[0])
        is_as_wide = len(row) >= len(header.cells)
        (photos if starts_with_id or is_as_wide else titles).append(" ".join(row))
    report_count(f"{name}: rows passed over {where}", titles)
    if photos:
        context.skipped.doubt(
            f"{name}: {len(photos)} rows {where} may be photos, and are not read ({some(photos)}); "
            f"remove them, or set {context.advice('headerless')} for rows of id,tag,tag"
        )
