"""The tables and the report of an active-learning run."""

import base64
import itertools
from collections.abc import Iterable

import matplotlib
import numpy as np

from tagkd.core.runs import Row, Run
from tagkd.reports import page
from tagkd.reports.tables import Table, mean_and_spread

_REFERENCES = {"trust_tags": ":", "full": "--"}  # With their line styles.
_CRITERIA = ("entropy", "margin", "gradient", "least_confident", "variance", "random")
# Table 2 of Abbasnejad et al.: for each count of labels, the accuracy of each of `_CRITERIA`.
PUBLISHED = {
    "cifar10": {
        150: (89.61, 87.17, 89.66, 87.19, 88.04, 88.21),
        600: (90.01, 88.75, 90.07, 88.62, 89.65, 89.25),
        900: (90.19, 89.01, 90.25, 88.71, 90.21, 89.68),
    },
    "caltech101": {
        505: (88.11, 87.19, 87.36, 86.82, 87.10, 84.23),
        2020: (89.42, 88.63, 89.26, 89.35, 88.51, 86.07),
        4040: (89.62, 89.42, 89.40, 89.28, 88.65, 85.76),
        5555: (89.57, 89.37, 89.48, 88.94, 88.92, 87.59),
    },
}


def notes(config: Row) -> list[str]:
    """What a reader must know of a run with this config to judge its figures."""
    data, oracle = config["data"], config["oracle"]
    facts = {
        "The digits' tags are made up: each is a digit's name, and half are wrong.": data["name"]
        == "digits"
        and not data["path"]
        and data["tags"] == "own",
        f"The tags are made from the class names, with noise on {data['noisy_vectors']:.0%} of "
        "their vectors. They leak the labels: compare with 0 labels and with trust_tags.": data[
            "tags"
        ]
        == "class_names",
        "The tags are shuffled between the photos.": data["tags"] == "shuffled",
        "No tags are used.": data["tags"] == "none",
        f"{data['wrong_tags']:.0%} of the photos have another class's tags.": data["wrong_tags"],
        f"{data['missing_tags']:.0%} of the photos have lost their tags.": data["missing_tags"],
        f"{oracle['error_rate']:.0%} of the oracle's answers are wrong.": oracle["error_rate"],
        "Accuracy is agreement with an ImageNet classifier, which is also the oracle.": oracle[
            "kind"
        ]
        == "imagenet",
        "Accuracy is on validation photos, not on test photos.": config["evaluate_on"] != "test",
    }
    return [fact for fact, holds in facts.items() if holds]


def _percent(fractions: Iterable[float]) -> str:
    return mean_and_spread([100 * value for value in fractions], 1, standard_error=True)


def _curves(results: Row) -> dict[str, dict[int, list[float]]]:
    """The accuracy of each seed, by method and count of labels."""
    curves: dict[str, dict[int, list[float]]] = {}
    for row in results["rows"]:
        curves.setdefault(row["method"], {}).setdefault(row["labels"], []).append(row["accuracy"])
    return curves


def accuracy_table(results: Row) -> Table:
    """Each method's accuracy at the counts of labels in `table_points`."""
    curves, sizes = _curves(results), results["sizes"]
    last = max((max(c) for name, c in curves.items() if name not in _REFERENCES), default=0)
    counts = sorted({min(count, last) for count in results["table_points"]})
    columns = counts + [count for count in curves.get("full", ()) if count not in counts]
    seeds = len({row["seed"] for row in results["rows"]})
    return Table(
        f"Accuracy in % on {results['dataset']}, by the number of labels",
        ["method", *map(str, columns)],
        [
            [name, *(_percent(curve[count]) if count in curve else "" for count in columns)]
            for name, curve in curves.items()
        ],
        f"{f'Mean ± standard error of {seeds} seeds' if seeds > 1 else 'One seed'}; "
        f"{sizes['pool']:,} photos in the pool, "
        f"{sizes['held_out']:,} held out, {sizes['classes']} classes.",
    )


def _spaces_table(results: Row) -> Table:
    groups: dict[str, list[Row]] = {}
    for row in results["spaces"]:
        name = (
            f"VAE, d = {row['dimensions']}"
            if "dimensions" in row
            else f"ridge, λ = {row['penalty']:g}"
        )
        groups.setdefault(name, []).append(row)
    keys = ("accuracy_all_labels", "accuracy_no_labels", "accuracy_at_budget")
    return Table(
        "Accuracy in % by semantic space (the paper's Table 1)",
        ["space", "all labels", "no labels", "entropy, at the budget"],
        [
            [name, *(_percent(r[key] for r in group) for key in keys)]
            for name, group in groups.items()
        ],
    )


def _tables(results: Row) -> list[Table]:
    published = PUBLISHED.get(results["dataset"], {})
    theirs = Table(
        "Published by Abbasnejad et al. (Table 2)",
        ["method", *map(str, published)],
        [
            [name, *(f"{row[index]:.1f}" for row in published.values())]
            for index, name in enumerate(_CRITERIA if published else ())
        ],
        "They used other image networks and the original images, so the figures do not compare.",
    )
    return [
        table for table in (accuracy_table(results), theirs, _spaces_table(results)) if table.rows
    ]


def summary(results: Row) -> str:
    """The results as text for a terminal."""
    parts = [table.text() for table in _tables(results)]
    return "\n\n".join(filter(None, [*parts, "\n".join(results["notes"])]))


def _accuracy_plot(results: Row) -> page.Picture:
    figure, (plot,) = page.new_figure(height=4.2)
    for (name, curve), colour in zip(_curves(results).items(), itertools.cycle(page.COLOURS)):
        values = 100 * np.array(list(curve.values()))
        mean, seeds = values.mean(axis=1), values.shape[1]
        if name in _REFERENCES:
            plot.axhline(
                mean[0], color="black", linestyle=_REFERENCES[name], linewidth=1, label=name
            )
            continue
        error = values.std(axis=1, ddof=min(1, seeds - 1)) / np.sqrt(seeds)
        plot.plot(list(curve), mean, color=colour, label=name, linewidth=1.2 + (name == "default"))
        plot.fill_between(list(curve), mean - error, mean + error, color=colour, alpha=0.15, lw=0)
    plot.set(xlabel="labels", ylabel="accuracy, %")
    figure.legend(loc="outside right upper", frameon=False)
    return page.plot_picture(figure, "The mean over seeds, with its standard error shaded.")


def _entropy_plots(run: Run) -> list[page.Picture]:
    by_method: dict[str, dict[int, np.ndarray]] = {}
    for point in run.curves():
        totals = by_method.setdefault(point["method"], {})
        totals[point["labels"]] = totals.get(point["labels"], 0) + np.array(point["entropies"])
    pictures, names = [], list(by_method)
    for start in range(0, len(names), 3):
        figure, plots = page.new_figure(3, height=3)
        for plot, name in itertools.zip_longest(plots, names[start : start + 3]):
            if name is None:
                plot.set_axis_off()
                continue
            counts = sorted(by_method[name])
            for at in np.unique(np.linspace(0, len(counts) - 1, 4).round().astype(int)):
                histogram = by_method[name][counts[at]]
                colour = matplotlib.colormaps["viridis"](0.85 * at / len(counts))
                edges = np.linspace(0, 1, len(histogram) + 1)
                plot.stairs(
                    histogram / histogram.sum(), edges, color=colour, label=f"{counts[at]} labels"
                )
            plot.set(
                title=name, xlabel="entropy, as a share of its maximum", ylabel="share of the pool"
            )
            plot.legend(frameon=False, fontsize="small")
        pictures.append(page.plot_picture(figure, "The entropy of the pool's predictions."))
    return pictures


def _tag_plot(tags: list[list]) -> page.Picture:
    figure, (plot,) = page.new_figure()
    plot.bar(range(len(tags)), [count for _, count in tags], color=page.COLOURS[0])
    names = [name[:20] for name, _ in tags]
    plot.set_xticks(range(len(tags)), names, rotation=60, ha="right", fontsize="small")
    plot.set(ylabel="photos")
    return page.plot_picture(figure, "The pool's most frequent tags.")


def _map_plot(exhibits: Row) -> page.Picture:
    points, members = (np.array(exhibits["map"][key]) for key in ("points", "concepts"))
    figure, (plot,) = page.new_figure(height=6)
    plot.scatter(*points.T, c=matplotlib.colormaps["tab20"](members % 20), s=12, linewidths=0)
    for number in np.argsort(-np.bincount(members))[: min(30, len(set(members)))]:
        name = next(iter(exhibits["concepts"][number]["tags"]), "")[:20]
        x, y = np.median(points[members == number], axis=0)
        plot.text(x, y, f"{number + 1} {name}", ha="center", fontsize="small")
    plot.set(xticks=[], yticks=[])
    return page.plot_picture(figure, "A sample of the pool by t-SNE, coloured by concept.")


def _concept_section(exhibits: Row) -> page.Section:
    numbered = list(enumerate(exhibits["concepts"], 1))
    table = Table(
        "The most frequent tags of each concept (the paper's Table 3)",
        ["concept", "photos", "tags"],
        [[str(number), str(c["size"]), ", ".join(c["tags"])] for number, c in numbered],
        ends_in_prose=True,
    )
    strips = [
        page.embed(base64.b64decode(c["photos"]), "jpeg", f"{number}: {', '.join(c['tags'][:4])}")
        for number, c in numbered
        if c["photos"]
    ]
    return page.Section(
        "The semantic space", "From the first seed.", [table], [_map_plot(exhibits), *strips]
    )


def render(run: Run) -> str:
    """The page `report.html`, from what is in the run's folder."""
    results, exhibits = run.results(), run.stage_result("exhibits")
    sections = [page.Section("Accuracy", "", _tables(results), [_accuracy_plot(results)])]
    if pictures := _entropy_plots(run):
        sections.append(page.Section("Entropy as labels arrive", pictures=pictures))
    if exhibits["tags"]:
        sections.append(page.Section("Tags", pictures=[_tag_plot(exhibits["tags"])]))
    if "concepts" in exhibits:
        sections.append(_concept_section(exhibits))
    return page.render(run, f"Active learning: {results['dataset']}", results["notes"], sections)
