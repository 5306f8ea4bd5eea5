"""The tables and the report of an active-learning run."""

import base64
from collections.abc import Iterable

from tagkd.reports import active_plots, page, published
from tagkd.reports.tables import Table, mean_and_spread, summary_text
from tagkd.runs.folder import Row, Run

SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Mean accuracy of the classes",
    "ece": "Expected calibration error",
}
_SPACE_SCORES = {
    "accuracy_all_labels": "all labels",
    "accuracy_no_labels": "no labels",
    "accuracy_at_budget": "entropy, at the budget",
}


def notes(config: Row) -> list[str]:
    """What a reader must know of a run with this config to judge its figures."""
    data = config["data"]
    oracle = config["oracle"]
    facts = []
    if data["tags"] == "own" and data["name"] == "digits" and not data["path"]:
        facts.append("The digits' tags are made up: each is a digit's name, and half are wrong.")
    elif data["tags"] == "class_names":
        facts.append(
            f"The tags are made from the class names, with noise on {data['noisy_vectors']:.0%} of "
            "their vectors. They leak the labels: compare with 0 labels and with trust_tags."
        )
    elif data["tags"] == "shuffled":
        facts.append("The tags are shuffled between the photos.")
    elif data["tags"] == "none":
        facts.append("No tags are used.")
    if data["wrong_tags"]:
        facts.append(f"{data['wrong_tags']:.0%} of the photos have another class's tags.")
    if data["missing_tags"]:
        facts.append(f"{data['missing_tags']:.0%} of the photos have lost their tags.")
    if data.get("rare_class"):
        facts.append(f"The class {data['rare_class']} is {data['rare_share']:.1%} of the pool.")
    if data.get("keep_others"):
        facts.append("The photos outside the chosen classes are one more class: none of these.")
    if oracle["error_rate"]:
        facts.append(f"{oracle['error_rate']:.0%} of the oracle's answers are wrong.")
    if oracle["kind"] == "imagenet":
        facts.append("Accuracy is agreement with an ImageNet classifier, which is also the oracle.")
    if set(config["methods"]) & {*published.CRITERIA, "expected_entropy"}:
        facts.append(_step_note(config["paper"], config["batch_size"]))
    if config["evaluate_on"] != "test":
        facts.append("Accuracy is on validation photos, not on test photos.")
    return facts


def _step_note(step: Row, batch_size: int) -> str:
    is_printed = step["update"] == "linearised" and not step["max_step"]
    whose = "Eq. 4 as printed" if is_printed else "our step in the place of Eq. 4"
    cap = f"a cap of {step['max_step']:g}" if step["max_step"] else "no cap"
    return (
        f"The paper's criteria learn with {whose}: ε = {step['epsilon']:g}, {cap}, "
        f"and queries of {batch_size} at a time."
    )


def _percent(fractions: Iterable[float]) -> str:
    return mean_and_spread([100 * value for value in fractions], 1, standard_error=True)


def _curves(results: Row, score: str = "accuracy") -> active_plots.Curves:
    curves: active_plots.Curves = {}
    for row in results["rows"]:
        curve = curves.setdefault(row["method"], {})
        curve.setdefault(row["labels"], []).append(row[score])
    return curves


def _label_counts(curves: active_plots.Curves, wanted: Iterable[int]) -> list[int]:
    """The `wanted` counts, as far as a method got before the pool ran out, and that of `full`."""
    asking = [curve for name, curve in curves.items() if name not in active_plots.REFERENCE_STYLES]
    last = max((max(curve) for curve in asking), default=0)
    counts = sorted({min(count, last) for count in wanted})
    return counts + [count for count in curves.get("full", ()) if count not in counts]


def score_table(results: Row, score: str = "accuracy") -> Table:
    """Each method's `score`, a key of `SCORES`, at the counts of labels in `table_points`."""
    curves = _curves(results, score)
    counts = _label_counts(curves, results["table_points"])
    lines = []
    for name, curve in curves.items():
        cells = [_percent(curve[count]) if count in curve else "" for count in counts]
        lines.append([name, *cells])
    seeds = len({row["seed"] for row in results["rows"]})
    spread = f"Mean ± standard error of {seeds} seeds" if seeds > 1 else "One seed"
    sizes = results["sizes"]
    return Table(
        f"{SCORES[score]} in % on {results['dataset']}, by the number of labels",
        ["method", *map(str, counts)],
        lines,
        f"{spread}; {sizes['pool']:,} photos in the pool, {sizes['held_out']:,} held out, "
        f"{sizes['classes']} classes.",
    )


def _published_table(dataset: str) -> Table:
    accuracies = published.ACCURACY[dataset]
    lines = []
    for index, name in enumerate(published.CRITERIA):
        lines.append([name, *(f"{row[index]:.1f}" for row in accuracies.values())])
    return Table(
        "Published by Abbasnejad et al. (Table 2)",
        ["method", *map(str, accuracies)],
        lines,
        "They used other image networks and the original images, so the figures do not compare.",
    )


def _space_name(row: Row) -> str:
    if "dimensions" in row:
        return f"VAE, d = {row['dimensions']}"
    return f"ridge, λ = {row['penalty']:g}"


def _spaces_table(results: Row) -> Table:
    groups: dict[str, list[Row]] = {}
    for row in results["spaces"]:
        groups.setdefault(_space_name(row), []).append(row)
    lines = []
    for name, rows in groups.items():
        cells = [_percent(row[score] for row in rows) for score in _SPACE_SCORES]
        lines.append([name, *cells])
    return Table(
        "Accuracy in % by semantic space (the paper's Table 1)",
        ["space", *_SPACE_SCORES.values()],
        lines,
    )


def tables(results: Row) -> list[Table]:
    """Our accuracies, the paper's if it has the data set, and the sweep's if there was one."""
    shown = [score_table(results)]
    if results["dataset"] in published.ACCURACY:
        shown.append(_published_table(results["dataset"]))
    if results["spaces"]:
        shown.append(_spaces_table(results))
    return shown


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    return summary_text(tables(results), results["notes"])


def _concept_section(figures: Row) -> page.Section:
    lines = []
    pictures = [active_plots.map_plot(figures)]
    for number, concept in enumerate(figures["concepts"], 1):
        lines.append([str(number), str(concept["size"]), ", ".join(concept["tags"])])
        if concept["photos"]:
            caption = f"{number}: {', '.join(concept['tags'][:4])}"
            pictures.append(page.embed(base64.b64decode(concept["photos"]), "jpeg", caption))
    table = Table(
        "The most frequent tags of each concept (the paper's Table 3)",
        ["concept", "photos", "tags"],
        lines,
        ends_in_prose=True,
    )
    return page.Section("The semantic space", "From the first seed.", [table], pictures)


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results = run.results()
    figures = run.stage_result("exhibits")
    accuracy = active_plots.accuracy_plot(_curves(results))
    sections = [page.Section("Accuracy", tables=tables(results), pictures=[accuracy])]
    # A run that an earlier version began lacks these scores for some seeds, or for all.
    learners = [
        row for row in results["rows"] if row["method"] not in active_plots.REFERENCE_STYLES
    ]
    if learners and all("ece" in row for row in learners):
        others = [
            score_table(results | {"rows": learners}, x) for x in ("balanced_accuracy", "ece")
        ]
        sections.append(page.Section("Small classes and calibration", tables=others))
    if entropies := active_plots.entropy_plots(run.curves()):
        sections.append(page.Section("Entropy as labels arrive", pictures=entropies))
    if counts := dict(figures["tags"]):
        sections.append(page.Section("Tags", pictures=[active_plots.tag_plot(counts)]))
    if "concepts" in figures:
        sections.append(_concept_section(figures))
    return page.render(run, f"Active learning: {results['dataset']}", results["notes"], sections)
