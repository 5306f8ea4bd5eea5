"""The tables and the report of a distillation run."""

from typing import Any

import numpy as np
import sklearn.metrics
from matplotlib.axes import Axes

from tagkd.reports import page, published
from tagkd.reports.tables import Table, group_by, mean_and_spread, summary_text
from tagkd.runs import predictions, trainings
from tagkd.runs.folder import Row, Run

SCORES = {
    "f1_private": "F1 private",
    "f1_public": "F1 public",
    "f1_overall": "F1 overall",
    "f1_macro": "F1 macro",
    "f1_private_tuned": "F1 private, tuned",
    "average_precision": "avg. precision",
}
# By the ends of their keys in `differences`. Those with the noise of training come first.
_INTERVALS = {
    "_over_splits": "over splits",
    "_over_seeds": "over seeds and photos",
    "": "over test photos",
}
SAMPLE_NOTE = (
    "The sample is generated and model-labelled. Its scores show that the code runs, and are not "
    "results. For real data, run:\n  python -m tagkd.launch.kd --config=configs/kd.py:picalert"
)
_PICALERT_NOTE = (
    "The paper's figures are not comparable with these: on PicAlert's released user tags even its "
    "baseline scores far lower, so it probably had ImageNet tags too."
)
_DEEP_NOTE = (
    "These are user and ImageNet tags, on fresh splits of the third of PicAlert that has both. "
    "That the paper had such tags is our inference, and these are not its data."
)
NOTES = {"sample": SAMPLE_NOTE, "picalert": _PICALERT_NOTE, "picalert_deep": _DEEP_NOTE}


def _scores_table(results: Row) -> Table:
    groups = group_by(results["rows"], "model")
    lines = []
    for model, group in groups.items():
        rates = [rate for row in group if (rate := row["train_examples_per_second"])]
        scores = [mean_and_spread([row[score] for row in group]) for score in SCORES]
        lines.append([model, *scores, f"{np.median(rates):,.0f}" if rates else "-"])
    return Table(
        f"Test scores on {results['dataset']}, {trainings.spread_over(results['rows'])}",
        ["model", *SCORES.values(), "photos/s"],
        lines,
        "F1 is at a probability of 0.5; tuned, at the threshold that was best on validation.",
    )


def _differences_table(results: Row) -> Table:
    rows = results["differences"]
    intervals = {suffix: name for suffix, name in _INTERVALS.items() if f"low{suffix}" in rows[0]}
    lines = []
    for row in rows:
        cells = [f"{row[f'low{x}']:+.3f} to {row[f'high{x}']:+.3f}" for x in intervals]
        lines.append([f"{row['model']} - {row['minus']}", f"{row['mean']:+.3f}", *cells])
    advice = "" if len(intervals) > 1 else "; several splits or seeds would measure it"
    return Table(
        "Paired differences in tuned F1 private, with 95% intervals",
        ["pair", "mean", *intervals.values()],
        lines,
        f"An interval over test photos alone leaves out the noise of training{advice}.",
    )


def _published_table() -> Table:
    return Table(
        "Published on PicAlert by Zhao and Caragea, with BERT-base (Table 1)",
        ["model", "F1 private", "F1 public", "F1 overall"],
        [[model, *scores] for model, scores in published.SCORES.items()],
    )


def tables(results: Row) -> list[Table]:
    """The scores, the differences if there are pairs to compare, and on PicAlert the paper's."""
    shown = [_scores_table(results)]
    if results["differences"]:
        shown.append(_differences_table(results))
    if results["dataset"] in ("picalert", "picalert_deep"):
        shown.append(_published_table())
    return shown


def overlap_notes(results: Row) -> list[str]:
    """How many test photos have a twin in training, if any has."""
    shares = results.get("overlap", {})
    if not any(shares.values()):
        return []
    listed = ", ".join(f"{share:.1%} in split {split}" for split, share in shares.items())
    return [f"Test photos with the group or the tags of a training photo: {listed}."]


def _notes(results: Row) -> list[str]:
    notes = [NOTES[results["dataset"]]] if results["dataset"] in NOTES else []
    return [*overlap_notes(results), *notes]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return summary_text(tables(results), _notes(results))


def choices_table(results: Row) -> Table:
    """What was chosen for each model on each split."""
    known = ("seed", "kernel", "cost", "temperature", "best_epoch", "row_length", "photos_cut")
    names = [name for name in known if any(name in row for row in results["rows"])]
    lines = []
    for model, rows in group_by(results["rows"], "model").items():
        for row in rows:
            lines.append([model, str(row["split"]), *(str(row.get(name, "")) for name in names)])
    return Table(
        "What validation chose, and how many training photos the rows cut",
        ["model", "split", *(name.replace("_", " ") for name in names)],
        lines,
    )


def _curve_of(row: Row, points: list[Row]) -> list[Row]:
    """The points of the training that a results row reports, and not those of other candidates."""
    keys = [key for key in ("model", "split", "seed", "temperature") if key in row]
    return [point for point in points if all(point.get(key) == row[key] for key in keys)]


def _draw_curve(plot: Axes, curve: list[Row], key: str, **style: Any) -> None:
    points = [point for point in curve if key in point]
    epochs = [point["epoch"] for point in points]
    plot.plot(epochs, [point[key] for point in points], linewidth=1.2, alpha=0.8, **style)


def _training_curves(run: Run, results: Row, colours: dict[str, str]) -> list[page.EmbeddedImage]:
    points = run.curves()
    if not points:
        return []
    figure, (losses, scores) = page.new_figure(2)
    for model, rows in group_by(results["rows"], "model").items():
        colour = colours[model]
        for row in rows:
            curve = _curve_of(row, points)
            label = model if curve and row is rows[0] else None
            _draw_curve(losses, curve, "loss", color=colour, label=label)
            _draw_curve(scores, curve, "validation_score", color=colour, marker="o", markersize=3)
    losses.set(xlabel="epoch", ylabel="training loss")
    scores.set(xlabel="epoch", ylabel="validation average precision")
    figure.legend(loc="outside right upper", frameon=False)
    caption = "One line for each split and seed. A student's loss has a soft term, scaled by T²."
    return [page.plot_picture(figure, caption)]


def _precision_recall(run: Run, results: Row, colours: dict[str, str]) -> page.EmbeddedImage:
    folders = [training.folder for training in trainings.of_rows(results["rows"])]
    tested = [predictions.read(run, folder).of_part("test") for folder in folders]
    private = np.concatenate([split.private for split in tested])
    figure, (plot,) = page.new_figure(height=4.2)
    for model, colour in colours.items():
        scores = np.concatenate([split.probabilities[model] for split in tested])
        precision, recall, _ = sklearn.metrics.precision_recall_curve(private, scores)
        plot.plot(recall, precision, color=colour, label=model, linewidth=1.2)
    plot.axhline(np.mean(private), color="grey", linestyle=":", label="chance")
    plot.set(xlabel="recall of private photos", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside right upper", frameon=False)
    return page.plot_picture(figure, "The test photos of all splits, pooled.")


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    colours = page.colours_of(group_by(results["rows"], "model"))
    curves = _training_curves(run, results, colours)
    sections = [
        page.Section("Scores", tables=tables(results)),
        page.Section("Precision and recall", pictures=[_precision_recall(run, results, colours)]),
        page.Section("Training", tables=[choices_table(results)], pictures=curves),
    ]
    return page.render(run, f"Privacy from tags: {results['dataset']}", _notes(results), sections)
