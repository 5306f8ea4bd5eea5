"""Runs side by side: for a terminal, a spreadsheet, a page or a paper."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.core import spreadsheets
from tagkd.core.metrics import Interval
from tagkd.reports import markup
from tagkd.reports.tables import Table, mean_and_spread, setting_text, summary_text
from tagkd.runs.folder import Row


@dataclasses.dataclass(frozen=True)
class ComparisonRow:
    """One model of one run."""

    run: str
    model: str
    settings: Row  # Its values of the keys in which the runs differ.
    validation: float | None
    scores: Mapping[str, Sequence[float]]  # One for each split or seed.
    minus: str = ""  # The model from which `difference` is taken.
    difference: Interval | None = None


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` gives. A notebook shows it as a table."""

    datasets: Sequence[str]
    keys: Sequence[str]
    scores: Mapping[str, str]  # The headings of those to show, by their names.
    lines: Sequence[ComparisonRow]
    notes: Sequence[str]
    names_runs: bool = True  # The name of a sweep's trial only repeats its settings.

    def rows(self) -> list[Row]:
        """A dict for each line, with unrounded numbers, and None for what it lacks."""
        rows = []
        for line in self.lines:
            row: Row = {"run": line.run, "model": line.model}
            row |= {key: line.settings.get(key) for key in self.keys}
            row["validation"] = line.validation
            for name in self.scores:
                values = line.scores.get(name, ())
                row[name] = float(np.mean(values)) if values else None
                row[f"{name}_deviation"] = float(np.std(values, ddof=1)) if values[1:] else None
            row |= dict.fromkeys(("minus", "difference", "low", "high"))
            if found := line.difference:
                row.update(minus=line.minus, difference=found.mean, low=found.low, high=found.high)
            rows.append(row)
        return rows

    def csv(self) -> str:
        """`rows` as CSV, without the notes."""
        rows = self.rows()
        lines = [list(rows[0])]
        for row in rows:
            lines.append(
                [setting_text(x) if isinstance(x, tuple | list) else x for x in row.values()]
            )
        return spreadsheets.csv_text(lines).replace("\r\n", "\n")

    def text(self) -> str:
        """In aligned columns."""
        return summary_text([self._table()], self.notes) + "\n"

    def markdown(self) -> str:
        """As a table of GitHub's Markdown."""
        return markup.markdown(self._table(), self.notes)

    def latex(self) -> str:
        """As a `table`, for a document that uses `booktabs`."""
        return markup.latex(self._table(), self.notes)

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def _table(self) -> Table:
        cells = [self._cells(line) for line in self.lines]
        header = [heading for heading in cells[0] if any(line[heading] for line in cells)]
        lines = [[line[heading] or "-" for heading in header] for line in cells]
        title = f"Scores on {', '.join(self.datasets)}"
        if any(values[1:] for line in self.lines for values in line.scores.values()):
            title += ", mean ± deviation over splits or seeds"
        return Table(title, header, lines)

    def _cells(self, line: ComparisonRow) -> dict[str, str]:
        """By their headings. A column that is empty in every line is left out."""
        cells = {"run": line.run if self.names_runs else "", "model": line.model}
        for key in self.keys:
            cells[key] = setting_text(line.settings[key]) if key in line.settings else ""
        cells["validation"] = "" if line.validation is None else f"{line.validation:.3f}"
        for name, heading in self.scores.items():
            cells[heading] = mean_and_spread(line.scores[name]) if name in line.scores else ""
        found = line.difference
        cells["minus"] = line.minus if found else ""
        cells["difference"] = f"{found.mean:+.3f}" if found else ""
        cells["95% interval"] = f"{found.low:+.3f} to {found.high:+.3f}" if found else ""
        return cells
