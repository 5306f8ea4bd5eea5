"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import IO

from tagkd.core.console import printable

_OPERATOR = re.compile(r"[=+@-]")
_INNER_FORMULA = re.compile(r";\s*[=+@-]")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]|'+\s*[=+@-]")


def csv_cell(value: object) -> object:
    """Puts `'` before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def plain_cell(text: str) -> str:
    """Undoes `csv_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def write_rows(output: IO[str], rows: Iterable[Sequence[object]], line_end: str = "\r\n") -> None:
    """Writes rows of such cells, without the control codes that a terminal would obey."""
    plain = csv.writer(output, lineterminator=line_end)
    quoted = csv.writer(output, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        text = " ".join([x for x in row if isinstance(x, str)])
        if text.isprintable() and not _OPERATOR.search(text):  # Most rows are, and this is quick.
            plain.writerow(row)
            continue
        cells = [csv_cell(printable(x)) if isinstance(x, str) else x for x in row]
        # In much of the world a spreadsheet parts cells at semicolons, unless they are in quotes.
        hides_formula = any(isinstance(x, str) and _INNER_FORMULA.search(x) for x in cells)
        (quoted if hides_formula else plain).writerow(cells)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Such a table as text."""
    text = io.StringIO()
    write_rows(text, rows)
    return text.getvalue()
