"""Runs side by side: for a terminal, a spreadsheet, a page or a paper."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.core import spreadsheets
from tagkd.core.metrics import Interval
from tagkd.core.paired import Difference
from tagkd.reports import markup
from tagkd.reports.tables import Table, mean_and_spread, setting_text, summary_text
from tagkd.runs.folder import Row

_OF_A_DIFFERENCE = ("minus", "difference", "low", "high", "low_over_photos", "high_over_photos")
_MOST_KEYS_ON_A_PAGE = 2  # With more, the names of the runs tell them apart.
_LOWER_IS_BETTER = ("private_called_public", "ece")


@dataclasses.dataclass(frozen=True)
class ComparisonRow:
    """One model of one run."""

    run: str
    model: str
    settings: Row  # Its values of the keys in which the runs differ.
    validation: float | None
    scores: Mapping[str, Sequence[float]]  # One for each split or seed.
    minus: str = ""  # The model from which `difference` is taken.
    difference: Difference | None = None


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` gives. A notebook shows it as a table."""

    datasets: Sequence[str]
    keys: Sequence[str]
    scores: Mapping[str, str]  # The headings of those to show, by their names.
    lines: Sequence[ComparisonRow]
    compared: str  # The heading of the score in which differences are taken.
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
            row |= dict.fromkeys(_OF_A_DIFFERENCE)
            if found := line.difference:
                row.update(minus=line.minus, difference=found.mean)
                if first := found.with_training or found.over_photos:
                    row.update(low=first.low, high=first.high)
                if photos := found.over_photos:
                    row.update(low_over_photos=photos.low, high_over_photos=photos.high)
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
        """As a `table` for a paper that uses `booktabs`, with each score's best in bold."""
        table = self._table(for_paper=True)
        best = set()
        for name, heading in self.scores.items():
            means = {
                i: np.mean(x.scores[name]) for i, x in enumerate(self.lines) if name in x.scores
            }
            if len(means) > 1:
                top = (min if name in _LOWER_IS_BETTER else max)(means.values())
                column = list(table.header).index(heading)
                best |= {(i, column) for i, mean in means.items() if f"{mean:.3f}" == f"{top:.3f}"}
        header = [x if x in self.keys else x[0].upper() + x[1:] for x in table.header]
        return markup.latex(dataclasses.replace(table, header=header), self.notes, best)

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def _table(self, for_paper: bool = False) -> Table:
        cells = [self._cells(line) for line in self.lines]
        header = [heading for heading in cells[0] if any(line[heading] for line in cells)]
        if for_paper:
            header = self._fitted_to_a_page(header, cells)
        lines = [[line[heading] or "-" for heading in header] for line in cells]
        title = f"Scores on {', '.join(self.datasets)}"
        if any(values[1:] for line in self.lines for values in line.scores.values()):
            title += ", mean ± deviation over splits or seeds"
        if for_paper and "difference" in header:
            rivals = ", ".join(dict.fromkeys(x.minus for x in self.lines if x.difference))
            title += f". Differences are in {self.compared}, from {rivals}"
            title += " in the row without one" if len({x.run for x in self.lines}) > 1 else ""
        return Table(title, header, lines)

    def _fitted_to_a_page(self, header: list[str], cells: list[dict[str, str]]) -> list[str]:
        """Without the columns that only repeat others, or that the caption makes needless."""
        spare = {"validation", "minus"}
        if all(line["95% interval"] for line in cells if line["difference"]):
            spare.add("95% over photos")
        settings = [tuple(line[key] for key in ("model", *self.keys)) for line in cells]
        if "run" in header and len(self.keys) > _MOST_KEYS_ON_A_PAGE:
            spare.update(self.keys)
        elif len(set(settings)) == len(cells):
            spare.add("run")
        return [heading for heading in header if heading not in spare]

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
        cells["95% interval"] = _interval_text(found.with_training if found else None)
        cells["95% over photos"] = _interval_text(found.over_photos if found else None)
        return cells


def _interval_text(interval: Interval | None) -> str:
    return f"{interval.low:+.3f} to {interval.high:+.3f}" if interval else ""
