"""A table as Markdown or as LaTeX. Any text in it stays text."""

import re
from collections.abc import Collection, Sequence

from tagkd.core.console import printable
from tagkd.reports.tables import Table

# An underscore between two letters or digits marks nothing up, and most keys have one.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )")
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # After `\\`, these would start its options.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
    }
)
_NUMBER = re.compile(r"[-+]?\d+\.\d+( ± \d+\.\d+)?")
_INTERVAL = re.compile(r"([-+]\d+\.\d+) to ([-+]\d+\.\d+)")
_SIGN = re.compile(r"(?<!\S)[-+](?=\d)")
_FIRST_OF_TWO_HYPHENS = re.compile("-(?=-)")


def _as_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _as_latex(text: str) -> str:
    escaped = _FIRST_OF_TWO_HYPHENS.sub("-{}", printable(text).translate(_LATEX))
    return _SIGN.sub(r"$\g<0>$", escaped)


def markdown(table: Table, notes: Sequence[str]) -> str:
    """The title, the table, and a paragraph for each note."""
    grid = [[_as_markdown(cell) for cell in row] for row in (table.header, *table.rows)]
    grid.insert(1, [":--"] + ["--:"] * (len(table.header) - 1))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in grid)
    return "\n\n".join([_as_markdown(table.title), lines, *map(_as_markdown, notes)]) + "\n"


def _latex_cell(text: str, is_bold: bool) -> str:
    if interval := _INTERVAL.fullmatch(text):
        return f"$[{interval[1]}, {interval[2]}]$"
    if _NUMBER.fullmatch(text):
        mean, _, spread = text.partition(" ± ")
        mean = rf"\mathbf{{{mean}}}" if is_bold else mean
        return rf"${mean} \pm {spread}$" if spread else f"${mean}$"
    return "--" if text == "-" else _as_latex(text)


def latex(table: Table, notes: Sequence[str], bold: Collection[tuple[int, int]] = ()) -> str:
    """A float with the rules of `booktabs`. The notes are comments, for the author.

    Args:
        table: Its title is the caption.
        notes: They come before it.
        bold: The row and the column of each number to set in bold.
    """
    header = " & ".join(map(_as_latex, table.header))
    rows = [
        " & ".join(_latex_cell(cell, (i, j) in bold) for j, cell in enumerate(row)) + r" \\"
        for i, row in enumerate(table.rows)
    ]
    columns = "".join(
        "r" if any(_NUMBER.match(cell) for cell in column) else "l"
        for column in zip(*table.rows, strict=True)
    )
    lines = [
        *(f"% {printable(note)}" for note in notes),
        r"\begin{table}[t]",
        r"\centering\small",
        rf"\caption{{{_as_latex(table.title)}.}}",
        r"\label{tab:scores}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
