"""The tables and the report of an evaluation."""

from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.reports import kd, page
from tagkd.reports.tables import Table, summary_text
from tagkd.runs.folder import Row, Run

IMAGE_SCORES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "mean accuracy of the classes",
    "ece": "calibration error",
}
_SHARES = {
    "private_called_public": "private photos called public",
    "private_not_called_private": "private photos that pass --fail_on_private",
    "public_called_private": "public photos called private",
    "left_to_a_person": "photos left to a person: review or unknown",
}
_CALIBRATION = {
    "ece": "expected calibration error",
    "brier": "Brier score",
    "nll": "negative log-likelihood",
    "mean_p_private": "mean probability of private",
    "share_private": "share that is private",
}


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _interval(ends: Sequence[float] | None, form: str) -> str:
    return f"{ends[0]:{form}} to {ends[1]:{form}}" if ends else "-"


def _share_cells(share: Row) -> list[str]:
    return [_number(share["share"], ".1%"), _interval(share["interval"], ".1%")]


def _scores_table(results: Row, names: Mapping[str, str], note: str) -> Table:
    (row,) = results["rows"]
    lines = []
    for key, name in names.items():
        lines.append(
            [name, _number(row[key], ".3f"), _interval(results["intervals"].get(key), ".3f")]
        )
    title = f"Scores of {row['model']} on {results['dataset']}"
    return Table(title, ["score", "value", "95% interval"], lines, note)


def _decisions_table(results: Row, command: str = "predict") -> Table:
    (row,) = results["rows"]
    by_label = results["decisions"]
    lines = [[label, *(f"{x:,}" for x in counts.values())] for label, counts in by_label.items()]
    return Table(
        f"What {command} says of the {row['photos']:,} photos of {results['dataset']}",
        ["label", *(f"called {decision}" for decision in by_label["private"])],
        lines,
    )


def _shares_table(results: Row) -> Table:
    lines = []
    for key, name in _SHARES.items():
        share = results["shares"][key]
        lines.append([name, f"{share['count']:,}", f"{share['of']:,}", *_share_cells(share)])
    return Table("What that costs", ["", "photos", "of", "share", "95% interval"], lines)


def _calibration_table(results: Row) -> Table:
    lines = [[name, f"{results['calibration'][key]:.3f}"] for key, name in _CALIBRATION.items()]
    return Table("Calibration of p_private", ["measure", "value"], lines)


def _classes_table(results: Row) -> Table:
    lines = []
    for row in results["classes"]:
        recall = row["recall"]
        precision = _number(row["precision"]["share"], ".1%")
        mistake = next(filter(None, row["taken_for"]), "-")
        lines.append([row["class"], f"{recall['of']:,}", *_share_cells(recall), precision, mistake])
    header = ["class", "photos", "recall", "95% interval", "precision", "most often taken for"]
    return Table("Each class", header, lines)


def _scan_tables(results: Row) -> list[Table]:
    kinds = [
        [
            row["kind"],
            *_share_cells(row["private"]),
            f"{row['private_by_it_alone']:,}",
            *_share_cells(row["public"]),
            f"{row['public_by_it_alone']:,}",
        ]
        for row in results["kinds"]
    ]
    columns = ["95% interval", "by it alone"]
    header = ["kind", "private photos flagged", *columns, "public photos flagged", *columns]
    folders = [
        [row["folder"], f"{row['flagged']['of']:,}", *_share_cells(row["flagged"])]
        for row in results["folders"]
    ]
    found = [
        _decisions_table(results, "scan"),
        _shares_table(results),
        _scores_table(results, {"auc": "AUC of p_private"}, ""),
        Table("Each kind", header, kinds),
    ]
    if len(folders) > 2:
        found.append(
            Table("Each folder", ["folder", "photos", "not public", "95% interval"], folders)
        )
    return found


def tables(results: Row) -> list[Table]:
    """An image classifier's, or a privacy model's, with its gravest mistakes first."""
    if "kinds" in results:
        return _scan_tables(results)
    if "classes" in results:
        return [_scores_table(results, IMAGE_SCORES, ""), _classes_table(results)]
    note = "F1 is at a probability of 0.5; tuned, at the threshold that was saved with the model."
    return [
        _decisions_table(results),
        _shares_table(results),
        _scores_table(results, kd.SCORES, note),
        _calibration_table(results),
    ]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return summary_text(tables(results), results["notes"])


def _reliability_plot(bins: Row) -> page.EmbeddedImage:
    counts = np.array(bins["counts"])
    filled = counts > 0
    confidence = np.array(bins["confidence"])[filled] / counts[filled]
    accuracy = np.array(bins["correct"])[filled] / counts[filled]
    figure, (plot,) = page.new_figure(height=4)
    plot.plot(confidence, accuracy, "o-", color=page.COLOURS[0])
    plot.plot([0.5, 1], [0.5, 1], "k--", linewidth=1)
    plot.set(xlabel="confidence", ylabel="accuracy")
    return page.plot_picture(figure, "The diagonal is perfect.")


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    sections = [page.Section("Results", tables=tables(results))]
    if "calibration" in results:
        picture = _reliability_plot(results["calibration"]["reliability"])
        sections.append(page.Section("Reliability", pictures=[picture]))
    return page.render(run, f"Evaluation on {results['dataset']}", results["notes"], sections)
