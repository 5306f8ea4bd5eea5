"""The table and the report of a self-training run."""

import numpy as np
from matplotlib.axes import Axes

from tagkd.reports import kd, page
from tagkd.reports.tables import Table, group_by, mean_and_spread, summary_text
from tagkd.runs import trainings
from tagkd.runs.folder import Row, Run

_SCORES = {"f1_private": "F1 private", "f1_private_tuned": "F1 private, tuned"}


def _supervised(rows: list[Row], how: str) -> list[Row]:
    """The rows of self-training ("semi"), or of training on every label ("full")."""
    return [row for row in rows if row["supervision"] == how]


def _mean(rows: list[Row], key: str) -> float:
    return float(np.mean([row[key] for row in rows]))


def _cell(rows: list[Row], score: str) -> str:
    return mean_and_spread([row[score] for row in rows]) if rows else "-"


def _table(results: Row, score: str) -> Table:
    rows = results["rows"]
    rounds = max(row["round"] for row in _supervised(rows, "semi"))
    lines = []
    for model, own in group_by(rows, "model").items():
        with_all_labels = _cell(_supervised(own, "full"), score)
        for group in group_by(_supervised(own, "semi"), "budget").values():
            labels = f"{_mean(group, 'labels'):,.0f}"  # It can differ by a few between splits.
            by_round = group_by(group, "round")
            cells = [_cell(by_round[number], score) for number in range(rounds + 1)]
            lines.append([model, labels, *cells, with_all_labels])
    students = [f"round {number}" for number in range(1, rounds + 1)]
    return Table(
        f"{_SCORES[score]} on {results['dataset']}, {trainings.spread_over(rows)}",
        ["model", "labels", "teacher", *students, "all labels"],
        lines,
        f"With {rows[0]['unlabelled']:,} unlabelled photos. Epochs and thresholds are chosen on "
        f"{rows[0]['validation_labels']:,} more labels, of validation.",
    )


def tables(results: Row) -> list[Table]:
    """One for each score, with a line for each model and budget."""
    return [_table(results, score) for score in _SCORES]


def _notes(results: Row) -> list[str]:
    notes = [kd.SAMPLE_NOTE] if results["dataset"] == "sample" else []
    return [*kd.overlap_notes(results), *notes]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return summary_text(tables(results), _notes(results))


def _draw_model(plot: Axes, rows: list[Row], score: str, colour: str, label: str | None) -> None:
    """One model's last student, its first teacher, and its score with every label."""
    by_round = group_by(_supervised(rows, "semi"), "round")
    students = group_by(by_round[max(by_round)], "budget").values()
    teachers = group_by(by_round[0], "budget").values()
    counts = [_mean(group, "labels") for group in teachers]
    plot.plot(counts, [_mean(group, score) for group in students], "o-", color=colour, label=label)
    plot.plot(counts, [_mean(group, score) for group in teachers], ".:", color=colour)
    if full := _supervised(rows, "full"):
        plot.axhline(_mean(full, score), color=colour, linestyle="--", linewidth=1)
    plot.set_xscale("log")
    plot.set_xticks(counts, [f"{count:,.0f}" for count in counts])


def budget_plot(results: Row) -> page.EmbeddedImage:
    """The scores against the number of labels."""
    figure, plots = page.new_figure(len(_SCORES))
    by_model = group_by(results["rows"], "model")
    for plot, score in zip(plots, _SCORES, strict=True):
        for model, colour in page.colours_of(by_model).items():
            label = model if plot is plots[0] else None  # The plots share one legend.
            _draw_model(plot, by_model[model], score, colour, label)
        plot.set(xlabel="labels", ylabel=_SCORES[score])
        plot.minorticks_off()
    figure.legend(loc="outside right upper", frameon=False)
    caption = "Solid: the last student. Dotted: the first teacher. Dashed: full supervision."
    return page.plot_picture(figure, caption)


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    section = page.Section(
        "Scores by label budget (the paper's Figure 2)",
        tables=tables(results),
        pictures=[budget_plot(results)],
    )
    return page.render(run, f"Self-training: {results['dataset']}", _notes(results), [section])
