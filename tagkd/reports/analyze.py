"""The tables and the report of the analyses of a distillation run."""

import numpy as np

from tagkd.reports import kd, page, published
from tagkd.reports.tables import Table, group_by, mean_and_spread, summary_text
from tagkd.runs.folder import Row, Run

_LABELS = ("private", "public")
_COUNTINGS = {"all": "each of a word's emotions", "paper": "only a word's last emotion"}


def _rows(results: Row, analysis: str) -> list[Row]:
    return [row for row in results["rows"] if row["analysis"] == analysis]


def _mean(rows: list[Row], key: str, scale: float = 1, digits: int = 3) -> str:
    values = [scale * row[key] for row in rows if row[key] is not None]
    return mean_and_spread(values, digits) if values else "-"


def _percent(rows: list[Row], key: str) -> str:
    return _mean(rows, key, scale=100, digits=2)


def _calibration_table(results: Row) -> Table:
    lines = []
    for model, rows in group_by(_rows(results, "calibration"), "model").items():
        errors = [_percent(rows, key) for key in ("ece", "ece_scaled")]
        losses = [_mean(rows, key) for key in ("brier", "brier_scaled", "nll", "nll_scaled")]
        theirs = ["-", "-"]
        if model in published.CALIBRATION:
            theirs = [f"{error:.2f}" for error in published.CALIBRATION[model]]
        lines.append([model, *errors, *losses, *theirs])
    return Table(
        "Calibration on test, before and after temperature scaling",
        ["model", "ECE %", "scaled", "Brier", "scaled", "NLL", "scaled", "paper's ECE", "scaled"],
        lines,
    )


def _attack_line(attack: str, model: str, rows: list[Row]) -> list[str]:
    samples = group_by(rows, "sample")
    theirs = published.ATTACKED_F1[attack].get(model)
    return [
        f"{attack}: {model}",
        _mean(samples["paper"], "f1_private"),
        _mean(samples["paper"], "f1_public"),
        _mean(samples["paper"], "f1_overall"),
        _percent(samples["large"], "success_rate"),
        _percent(samples["large"], "private_to_public_rate"),
        "" if theirs is None else f"{theirs:.3f}",
    ]


def _attack_table(results: Row) -> Table:
    lines = []
    for attack, own in group_by(_rows(results, "attack"), "attack").items():
        for model, rows in group_by(own, "model").items():
            lines.append(_attack_line(attack, model, rows))
    sizes = {row["sample"]: row["photos"] for row in _rows(results, "attack")}
    return Table(
        "Attacks on test photos that every model judged rightly",
        ["", "F1 private", "F1 public", "F1 overall", "flipped %", "private lost %", "paper's F1"],
        lines,
        f"The F1s are of {sizes.get('paper')} photos, and the rates of {sizes.get('large')}.",
    )


def _share(row: Row | None) -> str:
    if row is None:
        return "-"
    return f"{100 * row['share']:.1f} ({100 * row['low']:.1f} to {100 * row['high']:.1f})"


def _emotion_table(results: Row, counting: str, with_tags: bool) -> Table:
    header = ["", *_LABELS, "paper's private", "paper's public"]
    if with_tags:
        header.append("commonest tags")
    counted = [row for row in _rows(results, "emotion") if row["counting"] == counting]
    lines = []
    for emotion, rows in group_by(counted, "emotion").items():
        by_label = {row["label"]: row for row in rows}
        ours = [_share(by_label.get(label)) for label in _LABELS]
        theirs = [f"{share:.1f}" for share in published.EMOTIONS[emotion]]
        line = [emotion, *ours, *theirs]
        if with_tags:
            line.append("; ".join(f"{row['label']}: {row['tags']}" for row in rows if row["tags"]))
        lines.append(line)
    return Table(
        "Shares of emotions and of sentiments in %, with 95% intervals, "
        f"counting {_COUNTINGS[counting]}",
        header,
        lines,
        ends_in_prose=with_tags,
    )


def tables(results: Row, with_tags: bool = False) -> list[Table]:
    """Those of the analyses that ran. `with_tags` adds a column that is too wide for a terminal."""
    emotions = [_emotion_table(results, counting, with_tags) for counting in _COUNTINGS]
    every = [_calibration_table(results), _attack_table(results), *emotions]
    return [table for table in every if table.rows]


def _notes(results: Row) -> list[str]:
    caveat = kd.NOTES.get(results["dataset"], "The paper's figures are of other data than these.")
    return [*results["notes"], caveat]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return summary_text(tables(results), _notes(results))


def _bin_means(splits: list[Row], key: str) -> np.ndarray:
    """The mean of `key` in each bin that has photos, with the splits pooled."""
    counts = np.sum([split["counts"] for split in splits], axis=0)
    sums = np.sum([split[key] for split in splits], axis=0)
    return sums[counts > 0] / counts[counts > 0]


def reliability_plot(results: Row) -> page.EmbeddedImage:
    """Accuracy against confidence, before and after scaling."""
    figure, plots = page.new_figure(2, height=4)
    by_scaling = group_by(results["reliability"], "scaled")
    for plot, (scaled, rows) in zip(plots, by_scaling.items(), strict=True):
        by_model = group_by(rows, "model")
        for model, colour in page.colours_of(by_model).items():
            confidence = _bin_means(by_model[model], "confidence")
            accuracy = _bin_means(by_model[model], "correct")
            label = None if scaled else model  # The plots share one legend.
            plot.plot(confidence, accuracy, "o-", markersize=3, color=colour, label=label)
        plot.plot([0.5, 1], [0.5, 1], "k--", linewidth=1)
        plot.set(title="scaled" if scaled else "as trained", xlabel="confidence", ylabel="accuracy")
    figure.legend(loc="outside right upper", frameon=False)
    caption = "The test photos of all splits, pooled. The diagonal is perfect."
    return page.plot_picture(figure, caption)


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    measured = tables(results, with_tags=True)
    sections = [page.Section("Measurements (the paper's Tables 2, 3, 4 and 6)", tables=measured)]
    if results["reliability"]:
        picture = reliability_plot(results)
        sections.append(page.Section("Reliability (its Figure 3)", pictures=[picture]))
    if results["flips"]:
        keys = ("model", "attack", "label", "old", "new", "tags")
        rows = [[flip[key] for key in keys] for flip in results["flips"]]
        table = Table("One tag replaced, and the decision lost", keys, rows, ends_in_prose=True)
        sections.append(page.Section("Examples of flips", tables=[table]))
    return page.render(run, f"Analyses: {results['dataset']}", _notes(results), sections)
