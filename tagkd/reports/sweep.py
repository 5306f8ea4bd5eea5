"""The tables and the report of a sweep. Only its winners' test scores are shown."""

from tagkd.reports import kd, page
from tagkd.reports.tables import Table, group_by, mean_and_spread, setting_text, summary_text
from tagkd.runs.folder import Row, Run

_TEST_SCORES = {
    **{name: kd.SCORES[name] for name in ("f1_private", "f1_private_tuned", "average_precision")},
    "curve_accuracy": "accuracy along the curve",
    "accuracy": "at the budget",
}


def _keys(results: Row) -> list[str]:
    return list(dict.fromkeys(key for row in results["rows"] for key in row["changes"]))


def _settings(row: Row, keys: list[str]) -> list[str]:
    changes = row["changes"]
    return [setting_text(changes[key]) if key in changes else "-" for key in keys]


def _trials_table(results: Row) -> Table:
    keys = _keys(results)
    lines = []
    for model, rows in group_by(results["rows"], "model").items():
        for row in sorted(rows, key=lambda row: -row["validation"]):
            lines.append([model, *_settings(row, keys), f"{row['validation']:.4f}"])
    return Table(
        f"Validation on {results['dataset']}, each model's best trial first",
        ["model", *keys, results["measure"]],
        lines,
    )


def _winners_table(results: Row, scores: list[str]) -> Table:
    keys = _keys(results)
    lines = []
    for model, row in results["best"].items():
        cells = [mean_and_spread(row["test"][name]) for name in scores]
        lines.append([model, *_settings(row, keys), *cells])
    return Table(
        "Test scores of the trials that validation chose",
        ["model", *keys, *(_TEST_SCORES[name] for name in scores)],
        lines,
    )


def tables(results: Row) -> list[Table]:
    """Every trial on validation, and then the winners on test, if they were measured there."""
    shown = [_trials_table(results)]
    winners = results["best"].values()
    if scores := [name for name in _TEST_SCORES if all(name in row["test"] for row in winners)]:
        shown.append(_winners_table(results, scores))
    return shown


def _notes(results: Row) -> list[str]:
    lines = [f"The chosen {model} is in {row['run']}" for model, row in results["best"].items()]
    return [*results["notes"], *lines]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return summary_text(tables(results), _notes(results))


def render(run: Run) -> str:
    """The page `report.html`, from what is in the sweep's folder."""
    results = run.results()
    sections = [page.Section("Trials", tables=tables(results))]
    return page.render(run, f"Sweep: {results['dataset']}", _notes(results), sections)
