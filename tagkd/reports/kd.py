"""The tables and the report of a distillation run."""

import itertools

import numpy as np
import sklearn.metrics

from tagkd.core import predictions
from tagkd.core.runs import Row, Run
from tagkd.reports import page
from tagkd.reports.tables import Table, group_by, mean_and_spread

# Table 1 of Zhao and Caragea: the mean and deviation of the private, public and overall F1.
PUBLISHED = {
    "bot": ("0.613 ± 0.020", "0.901 ± 0.004", "0.831 ± 0.005"),
    "tagcnn": ("0.629 ± 0.020", "0.903 ± 0.005", "0.839 ± 0.008"),
    "bert": ("0.664 ± 0.014", "0.906 ± 0.003", "0.849 ± 0.005"),
    "tagcnn_kd": ("0.654 ± 0.017", "0.906 ± 0.004", "0.847 ± 0.007"),
    "bert_kd": ("0.681 ± 0.010", "0.907 ± 0.003", "0.855 ± 0.005"),
}
_SCORES = {
    "f1_private": "F1 private",
    "f1_public": "F1 public",
    "f1_overall": "F1 overall",
    "f1_private_tuned": "F1 private, tuned",
    "average_precision": "avg. precision",
}
SAMPLE_NOTE = (
    "The sample is generated and model-labelled. Its scores show that the code runs, and are not "
    "results. For real data, run:\n  python -m tagkd.launch.kd --config=configs/kd.py:picalert"
)
PICALERT_NOTE = (
    "The paper's figures are not comparable with these: on PicAlert's released user tags even its "
    "baseline scores far lower, so it probably had ImageNet tags too."
)
_DEEP_NOTE = (
    "These are user and ImageNet tags, on fresh splits of the third of PicAlert that has both. "
    "That the paper had such tags is our inference, and these are not its data."
)
NOTES = {"sample": SAMPLE_NOTE, "picalert": PICALERT_NOTE, "picalert_deep": _DEEP_NOTE}


def _scores_table(results: Row) -> Table:
    groups, rows = group_by(results["rows"], "model"), []
    for model, group in groups.items():
        rates = [rate for row in group if (rate := row["train_examples_per_second"])]
        scores = [mean_and_spread([row[score] for row in group]) for score in _SCORES]
        rows.append([model, *scores, f"{np.median(rates):,.0f}" if rates else "-"])
    splits = [row["split"] for row in next(iter(groups.values()))]
    over = f"split {splits[0]}" if len(splits) == 1 else f"mean ± deviation of {len(splits)} splits"
    return Table(
        f"Test scores on {results['dataset']}, {over}",
        ["model", *_SCORES.values(), "photos/s"],
        rows,
        "F1 is at a probability of 0.5; tuned, at the threshold that was best on validation.",
    )


def _differences_table(results: Row) -> Table:
    def interval(row: Row, suffix: str) -> str:
        known = f"low{suffix}" in row
        return f"{row['low' + suffix]:+.3f} to {row['high' + suffix]:+.3f}" if known else "-"

    return Table(
        "Paired differences in tuned F1 private, with 95% intervals",
        ["pair", "mean", "over test photos", "over splits"],
        [
            [
                f"{row['model']} - {row['minus']}",
                f"{row['mean']:+.3f}",
                interval(row, ""),
                interval(row, "_over_splits"),
            ]
            for row in results["differences"]
        ],
    )


def _tables(results: Row) -> list[Table]:
    published = Table(
        "Published on PicAlert by Zhao and Caragea, with BERT-base (Table 1)",
        ["model", *list(_SCORES.values())[:3]],
        [[model, *scores] for model, scores in PUBLISHED.items()],
    )
    tables = [_scores_table(results), _differences_table(results)]
    tables += [published] * (results["dataset"] in ("picalert", "picalert_deep"))
    return [table for table in tables if table.rows]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    parts = [table.text() for table in _tables(results)]
    return "\n\n".join(filter(None, [*parts, NOTES.get(results["dataset"])]))


def _choices_table(results: Row) -> Table:
    known = ("kernel", "cost", "temperature", "best_epoch", "row_length", "photos_cut")
    names = [name for name in known if any(name in row for row in results["rows"])]
    return Table(
        "What validation chose, and how many training photos the rows cut",
        ["model", "split", *(name.replace("_", " ") for name in names)],
        [
            [row["model"], str(row["split"]), *(str(row.get(name, "")) for name in names)]
            for group in group_by(results["rows"], "model").values()
            for row in group
        ],
    )


def _training_curves(run: Run, results: Row, colours: dict[str, str]) -> list[page.Picture]:
    points = run.curves()
    if not points:
        return []
    figure, (losses, scores) = page.new_figure(2)
    for model, group in group_by(results["rows"], "model").items():
        for index, row in enumerate(group):
            keys = [key for key in ("model", "split", "temperature") if key in row]
            curve = [p for p in points if all(p.get(key) == row[key] for key in keys)]
            checked = [point for point in curve if "validation_score" in point]
            style = {"color": colours[model], "linewidth": 1.2, "alpha": 0.8}
            label = model if curve and not index else None
            losses.plot(
                [p["epoch"] for p in curve], [p["loss"] for p in curve], label=label, **style
            )
            epochs, values = ([p[key] for p in checked] for key in ("epoch", "validation_score"))
            scores.plot(epochs, values, marker="o", markersize=3, **style)
    losses.set(xlabel="epoch", ylabel="training loss")
    scores.set(xlabel="epoch", ylabel="validation average precision")
    figure.legend(loc="outside right upper", frameon=False)
    caption = "One line for each split. A student's loss has a soft term, scaled by T²."
    return [page.plot_picture(figure, caption)]


def _precision_recall(run: Run, results: Row, colours: dict[str, str]) -> page.Picture:
    splits = dict.fromkeys(row["split"] for row in results["rows"])
    tested = [predictions.read(run, split).of_part("test") for split in splits]
    private = np.concatenate([labels for labels, _ in tested])
    figure, (plot,) = page.new_figure(height=4.2)
    for model, colour in colours.items():
        scores = np.concatenate([probabilities[model] for _, probabilities in tested])
        precision, recall, _ = sklearn.metrics.precision_recall_curve(private, scores)
        plot.plot(recall, precision, color=colour, label=model, linewidth=1.2)
    plot.axhline(np.mean(private), color="grey", linestyle=":", label="chance")
    plot.set(xlabel="recall of private photos", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside right upper", frameon=False)
    return page.plot_picture(figure, "The test photos of all splits, pooled.")


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    colours = dict(zip(group_by(results["rows"], "model"), itertools.cycle(page.COLOURS)))
    curves = _training_curves(run, results, colours)
    sections = [
        page.Section("Scores", tables=_tables(results)),
        page.Section("Precision and recall", pictures=[_precision_recall(run, results, colours)]),
        page.Section("Training", tables=[_choices_table(results)], pictures=curves),
    ]
    notes = [NOTES[results["dataset"]]] if results["dataset"] in NOTES else []
    return page.render(run, f"Privacy from tags: {results['dataset']}", notes, sections)
