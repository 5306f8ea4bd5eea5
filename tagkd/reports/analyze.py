"""The tables and the report of the analyses of a distillation run."""

import itertools

import numpy as np

from tagkd.core.runs import Row, Run
from tagkd.reports import kd, page
from tagkd.reports.tables import Table, group_by, mean_and_spread

# Zhao and Caragea's Table 2: ECE in %, before and after scaling.
_ECE = {
    "tagcnn": "2.30, 1.25",
    "tagcnn_kd": "2.19, 0.91",
    "bert": "11.07, 4.39",
    "bert_kd": "8.45, 2.46",
}
# Their Table 3: F1 private under attack.
_ATTACKED = {
    "random": {"tagcnn": "0.958", "tagcnn_kd": "0.966", "bert": "0.976", "bert_kd": "0.996"},
    "synonym": {"tagcnn": "0.875", "tagcnn_kd": "0.902", "bert": "0.939", "bert_kd": "0.962"},
}
# Their Tables 4 and 6: shares in %, of private and of public photos.
_SHARES = {
    "anger": "1.7, 2.4",
    "anticipation": "5.9, 6.4",
    "disgust": "9.0, 5.9",
    "fear": "11.0, 17.0",
    "joy": "25.1, 23.0",
    "sadness": "10.3, 10.0",
    "surprise": "4.7, 6.1",
    "trust": "32.3, 29.4",
    "negative": "39.3, 44.3",
    "positive": "60.7, 55.7",
}


def _rows(results: Row, analysis: str) -> list[Row]:
    return [row for row in results["rows"] if row["analysis"] == analysis]


def _mean(rows: list[Row], key: str, percent: bool = False) -> str:
    values = [row[key] * (100 if percent else 1) for row in rows if row[key] is not None]
    return mean_and_spread(values, 2 if percent else 3) if values else "-"


def _calibration_table(results: Row) -> Table:
    keys = [name + suffix for name in ("ece", "brier", "nll") for suffix in ("", "_scaled")]
    return Table(
        "Calibration on test, before and after temperature scaling",
        ["model", "ECE %", "scaled", "Brier", "scaled", "NLL", "scaled", "paper's ECE"],
        [
            [
                model,
                *(_mean(rows, key, key.startswith("ece")) for key in keys),
                _ECE.get(model, "-"),
            ]
            for model, rows in group_by(_rows(results, "calibration"), "model").items()
        ],
    )


def _attack_table(results: Row) -> Table:
    lines = []
    for attack, own in group_by(_rows(results, "attack"), "attack").items():
        for model, rows in group_by(own, "model").items():
            samples = group_by(rows, "sample")
            f1s = [
                _mean(samples["paper"], f"f1_{name}") for name in ("private", "public", "overall")
            ]
            rates = [
                _mean(samples["large"], f"{x}_rate", True) for x in ("success", "private_to_public")
            ]
            lines.append([f"{attack}: {model}", *f1s, *rates, _ATTACKED[attack].get(model, "")])
    sizes = {row["sample"]: row["photos"] for row in _rows(results, "attack")}
    return Table(
        "Attacks on test photos that every model judged rightly",
        ["", "F1 private", "F1 public", "F1 overall", "flipped %", "private lost %", "paper's F1"],
        lines,
        f"The F1s are of {sizes.get('paper')} photos, and the rates of {sizes.get('large')}.",
    )


def _emotion_table(results: Row, counting: str, with_tags: bool) -> Table:
    rows, lines = [row for row in _rows(results, "emotion") if row["counting"] == counting], []
    for emotion, own in group_by(rows, "emotion").items():
        by_label = {row["label"]: row for row in own}
        shares = [
            "{:.1f} ({:.1f} to {:.1f})".format(
                *(100 * row[key] for key in ("share", "low", "high"))
            )
            if (row := by_label.get(label))
            else "-"
            for label in ("private", "public")
        ]
        tags = "; ".join(
            f"{label}: {row['tags']}" for label, row in by_label.items() if row["tags"]
        )
        lines.append([emotion, *shares, _SHARES[emotion], *[tags] * with_tags])
    how = "each of a word's emotions" if counting == "all" else "only a word's last emotion"
    return Table(
        f"Shares of emotions and of sentiments in %, with 95% intervals, counting {how}",
        ["", "private", "public", "paper's", *["commonest tags"] * with_tags],
        lines,
        ends_in_prose=with_tags,
    )


def _tables(results: Row, with_tags: bool) -> list[Table]:
    emotions = [_emotion_table(results, counting, with_tags) for counting in ("all", "paper")]
    return [t for t in (_calibration_table(results), _attack_table(results), *emotions) if t.rows]


def _notes(results: Row) -> list[str]:
    caveat = kd.NOTES.get(results["dataset"], "The paper's figures are of other data than these.")
    return [*results["notes"], caveat]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return "\n\n".join(
        [*(table.text() for table in _tables(results, False)), "\n".join(_notes(results))]
    )


def reliability_plot(results: Row) -> page.Picture:
    """Accuracy against confidence, before and after scaling."""
    figure, plots = page.new_figure(2, height=4)
    for plot, (scaled, bins) in zip(
        plots, group_by(results["reliability"], "scaled").items(), strict=True
    ):
        for (model, splits), colour in zip(
            group_by(bins, "model").items(), itertools.cycle(page.COLOURS)
        ):
            counts, confidence, correct = (
                np.sum([split[key] for split in splits], axis=0)
                for key in ("counts", "confidence", "correct")
            )
            x, y = (sums[counts > 0] / counts[counts > 0] for sums in (confidence, correct))
            plot.plot(x, y, "o-", markersize=3, color=colour, label=None if scaled else model)
        plot.plot([0.5, 1], [0.5, 1], "k--", linewidth=1)
        plot.set(title="scaled" if scaled else "as trained", xlabel="confidence", ylabel="accuracy")
    figure.legend(loc="outside right upper", frameon=False)
    return page.plot_picture(
        figure, "The test photos of all splits, pooled. The diagonal is perfect."
    )


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    sections = [
        page.Section("Measurements (the paper's Tables 2, 3, 4 and 6)", "", _tables(results, True))
    ]
    if results["reliability"]:
        sections.append(
            page.Section("Reliability (its Figure 3)", pictures=[reliability_plot(results)])
        )
    if results["flips"]:
        keys = ("model", "attack", "label", "old", "new", "tags")
        rows = [[flip[key] for key in keys] for flip in results["flips"]]
        table = Table("One tag replaced, and the decision lost", keys, rows, ends_in_prose=True)
        sections.append(page.Section("Examples of flips", tables=[table]))
    return page.render(run, f"Analyses: {results['dataset']}", _notes(results), sections)
