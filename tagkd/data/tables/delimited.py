"""CSV and TSV, with whichever delimiter, quoting and titles a spreadsheet gave them."""

import collections
import csv
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tagkd.core.errors import require
from tagkd.data.streams import MAX_LINE
from tagkd.data.tables.table import (
    HEADER_WITHIN,
    Rows,
    SourceTable,
    find_header,
    from_grid,
    trimmed,
)
from tagkd.data.text import Text

_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=([^\n"])')


class _DelimiterScore(NamedTuple):
    """What speaks for a delimiter, the weightiest first."""

    names_two_roles: int = 0  # 0, 1 or 2.
    height: int = 0  # The higher of two headers wins: the other is a photo with the tag "photo".
    roles: int = 0
    width: int = 0
    follows_id: int = 0  # In how many lines it is the first delimiter. It counts without a header.


def read(text: Text) -> SourceTable:
    """The table in `text`."""
    options = text.context.options
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    start = list(itertools.islice((line for line in text.lines() if line.strip()), HEADER_WITHIN))
    require(start, f"{text.name} is empty")

    def evidence(delimiter: str) -> _DelimiterScore:
        header = find_header(trimmed(_loose_rows(text, delimiter)), options)
        if header.roles and not options.headerless:
            return _DelimiterScore(
                min(header.roles, 2), -header.line, header.roles, len(header.cells)
            )
        firsts = (re.search(f"[{_DELIMITERS}]", line) for line in start)
        return _DelimiterScore(follows_id=sum(first[0] == delimiter for first in firsts if first))

    declared = _SEPARATOR_LINE.match(start[0])
    delimiter = declared[1] if declared else max(_DELIMITERS, key=evidence)
    has_one_column = not declared and evidence(delimiter).width == 1

    def quoted() -> Rows:
        return trimmed(_strict_rows(text, delimiter))

    grid: Callable[[], Rows] = quoted
    if delimiter == "\t" and len({line.count("\t") for line in text.lines() if line.strip()}) == 1:
        grid = functools.partial(_tab_separated, text)
    elif has_one_column and any(len(row) > 1 for _, row in quoted()):
        grid = functools.partial(_whole_lines, text)  # Any delimiter is then part of the cell.
    return from_grid(text.name, grid, text.context, "line")


def _data_of(line: str) -> str:
    """A `sep=` line, and Excel's stray spaces after a closing quote, carry none."""
    return "\n" if "=" in line and _SEPARATOR_LINE.match(line) else line.rstrip(" \n") + "\n"


def _loose_rows(text: Text, delimiter: str) -> Rows:
    """Rows under a delimiter that may be the wrong one, so that no fault is reported."""
    reader = csv.reader(map(_data_of, text.lines()), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error:
        return


def _strict_rows(text: Text, delimiter: str) -> Rows:
    """A row with a stray quote is rejected, and its next line starts a row."""
    source = text.lines()
    skipped = text.context.skipped
    start = 1
    taken: list[str] = []  # The lines of the row that is being read.
    again: collections.deque[str] = collections.deque()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(source, None)) is not None:
            taken.append(line)
            yield _data_of(line)

    while True:
        try:
            for row in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if len(taken) > 1 and any(delimiter in cell.partition("\n")[2] for cell in row):
                    skipped.doubt(
                        f"{text.name}, line {start}: a quoted cell runs over {len(taken)} lines; "
                        "if its quote is a stray one, they are photos that are not read"
                    )
                yield start, row
                start += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            skipped.reject(
                f"{text.name}, line {start}: a quote is misplaced or never closed ({error})"
            )
        again.extendleft(reversed(taken[1:]))
        taken.clear()
        start += 1


def _tab_separated(text: Text) -> Rows:
    """Rows that each fill one line. Such files are often unquoted, so `12"` opens no quote."""

    def unquoted(cell: str) -> str:
        whole = re.fullmatch(r'\s*"((?:[^"]|"")*)"\s*', cell)
        return whole[1].replace('""', '"') if whole else cell

    rows = ([unquoted(cell) for cell in line.split("\t")] for line in text.lines())
    return trimmed(enumerate(rows, 1))


def _whole_lines(text: Text) -> Rows:
    return trimmed(enumerate(([line.strip(' \n",;')] for line in text.lines()), 1))
