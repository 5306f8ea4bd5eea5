"""Writes predictions as they come: a table for people, or JSON Lines or CSV for programs."""

import io
import itertools
import json
import shutil
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from tagkd.core import spreadsheets
from tagkd.core.console import printable

Rows = Iterable[Sequence[Any]]  # Cells are text, a probability, None or a list of tags.
_GAP = "  "


def _shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return "-" if cell is None else printable(", ".join(cell) if isinstance(cell, list) else cell)


def _table(header: Sequence[str], rows: Rows, output: IO[str]) -> None:
    """In a terminal, long cells are wrapped so that each row fits its width."""
    lines = (list(map(_shown, row)) for row in itertools.chain([header], rows))
    first = list(itertools.islice(lines, 1000))  # They set the widths.
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    if not output.isatty():
        widths = [min(width, 60) for width in widths]
        for line in itertools.chain(first, lines):
            output.write(_GAP.join(map(str.ljust, line, widths)).rstrip() + "\n")
        return
    room = shutil.get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
    while sum(widths) > max(room, len(widths)):
        widths[widths.index(max(widths))] -= 1
    for line in itertools.chain(first, lines):
        cells = [textwrap.wrap(cell, width) for cell, width in zip(line, widths, strict=True)]
        for part in itertools.zip_longest(*cells, fillvalue=""):
            output.write(_GAP.join(map(str.ljust, part, widths)).rstrip() + "\n")


def _json_lines(header: Sequence[str], rows: Rows, output: IO[str]) -> None:
    # Escapes keep it valid in any terminal's encoding, and keep control codes out of it.
    output.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _csv(header: Sequence[str], rows: Rows, output: IO[str]) -> None:
    if isinstance(output, io.TextIOWrapper) and not output.isatty():
        output.reconfigure(encoding="utf-8")  # Windows would write a file in its own code page.
    lines = ([";".join(x) if isinstance(x, list) else x for x in row] for row in rows)
    first = list(itertools.islice(lines, 1))  # A source that is refused leaves no header behind.
    spreadsheets.write_rows(output, itertools.chain([header], first, lines), line_end="\n")


FORMATS: dict[str, Callable[[Sequence[str], Rows, IO[str]], None]] = {
    "table": _table,
    "jsonl": _json_lines,
    "csv": _csv,
}
