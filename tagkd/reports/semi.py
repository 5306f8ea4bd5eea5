"""The table and the report of a self-training run."""

import itertools

import numpy as np

from tagkd.core.runs import Row, Run
from tagkd.reports import kd, page
from tagkd.reports.tables import Table, group_by, mean_and_spread

_SCORES = {"f1_private": "F1 private", "f1_private_tuned": "F1 private, tuned"}


def _table(results: Row, score: str) -> Table:
    rows = results["rows"]
    semi = [row for row in rows if row["supervision"] == "semi"]
    full = group_by([row for row in rows if row["supervision"] == "full"], "model")
    rounds, splits = max(row["round"] for row in semi), len({row["split"] for row in rows})
    lines = [
        [
            model,
            _label_count(group),
            *(
                mean_and_spread([r[score] for r in group if r["round"] == n])
                for n in range(rounds + 1)
            ),
            mean_and_spread([row[score] for row in full[model]]) if model in full else "-",
        ]
        for model, own in group_by(semi, "model").items()
        for group in group_by(own, "budget").values()
    ]
    return Table(
        f"{_SCORES[score]} on {results['dataset']}, "
        + ("one split" if splits == 1 else f"mean ± deviation of {splits} splits"),
        ["model", "labels", "teacher", *(f"round {n + 1}" for n in range(rounds)), "all labels"],
        lines,
        f"With {rows[0]['unlabelled']:,} unlabelled photos. Epochs and thresholds are chosen on "
        f"{rows[0]['validation_labels']:,} more labels, of validation.",
    )


def _label_count(rows: list[Row]) -> str:
    """How many labels the rows had; it can differ by a few between splits."""
    return f"{np.mean([row['labels'] for row in rows]):,.0f}"


def _notes(results: Row) -> list[str]:
    return [kd.SAMPLE_NOTE] if results["dataset"] == "sample" else []


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return "\n\n".join([*(_table(results, score).text() for score in _SCORES), *_notes(results)])


def budget_plot(results: Row) -> page.Picture:
    """The scores against the number of labels."""
    figure, plots = page.new_figure(len(_SCORES))
    last = max(row["round"] for row in results["rows"])
    models = zip(group_by(results["rows"], "model").items(), itertools.cycle(page.COLOURS))
    for ((model, rows), colour), (score, plot) in itertools.product(
        models, list(zip(_SCORES, plots, strict=True))
    ):
        for number, style, label in ((last, "o-", model), (0, ".:", None)):
            own = [row for row in rows if row["supervision"] == "semi" and row["round"] == number]
            groups = group_by(own, "budget").values()
            x, y = ([np.mean([row[key] for row in g]) for g in groups] for key in ("labels", score))
            plot.plot(x, y, style, color=colour, label=label if plot is plots[0] else None)
        if full := [row[score] for row in rows if row["supervision"] == "full"]:
            plot.axhline(np.mean(full), color=colour, linestyle="--", linewidth=1)
        plot.set(xscale="log", xlabel="labels", ylabel=_SCORES[score])
        plot.set_xticks(x, [f"{count:,.0f}" for count in x])
        plot.minorticks_off()
    figure.legend(loc="outside right upper", frameon=False)
    caption = "Solid: the last student. Dotted: the first teacher. Dashed: full supervision."
    return page.plot_picture(figure, caption)


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    tables = [_table(results, score) for score in _SCORES]
    section = page.Section(
        "Scores by label budget (the paper's Figure 2)", "", tables, [budget_plot(results)]
    )
    return page.render(run, f"Self-training: {results['dataset']}", _notes(results), [section])
