"""The plots of an active-learning run."""

from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from tagkd.reports import page
from tagkd.runs.folder import Row

# The accuracy of each seed, by method and count of labels.
Curves = dict[str, dict[int, list[float]]]

# They ask nothing, so each is a level line.
REFERENCE_STYLES = {"trust_tags": ":", "zero_shot": "-.", "full": "--"}
_PLOTS_IN_A_ROW = 3
_LONGEST_TAG = 20


def accuracy_plot(curves: Curves) -> page.EmbeddedImage:
    """Each method's accuracy against the number of labels."""
    figure, (plot,) = page.new_figure(height=4.2)
    for name, colour in page.colours_of(curves).items():
        counts = list(curves[name])
        values = 100 * np.array(list(curves[name].values()))  # [counts, seeds]
        mean = values.mean(axis=1)
        if name in REFERENCE_STYLES:
            style = REFERENCE_STYLES[name]
            plot.axhline(mean[0], color="black", linestyle=style, linewidth=1, label=name)
            continue
        seeds = values.shape[1]
        error = values.std(axis=1, ddof=1) / np.sqrt(seeds) if seeds > 1 else 0
        width = 2.2 if name == "default" else 1.2
        plot.plot(counts, mean, color=colour, label=name, linewidth=width)
        plot.fill_between(counts, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
    plot.set(xlabel="labels", ylabel="accuracy, %")
    figure.legend(loc="outside right upper", frameon=False)
    return page.plot_picture(figure, "The mean over seeds, with its standard error shaded.")


def entropy_plots(points: Sequence[Row]) -> list[page.EmbeddedImage]:
    """For each method, how the pool's entropies change. `points` are those of `metrics.jsonl`."""
    histograms: dict[str, dict[int, np.ndarray]] = {}  # By method and count, summed over seeds.
    for point in points:
        totals = histograms.setdefault(point["method"], {})
        totals[point["labels"]] = totals.get(point["labels"], 0) + np.array(point["entropies"])
    names = list(histograms)
    pictures = []
    for start in range(0, len(names), _PLOTS_IN_A_ROW):
        figure, plots = page.new_figure(_PLOTS_IN_A_ROW, height=3)
        shown = names[start : start + _PLOTS_IN_A_ROW]
        for plot, name in zip(plots, shown, strict=False):
            _draw_entropies(plot, name, histograms[name])
        for plot in plots[len(shown) :]:
            plot.set_axis_off()
        pictures.append(page.plot_picture(figure, "The entropy of the pool's predictions."))
    return pictures


def _draw_entropies(plot: Axes, name: str, histograms: Mapping[int, np.ndarray]) -> None:
    """The histograms at up to four counts of labels, from the first to the last."""
    counts = sorted(histograms)
    for index in np.unique(np.linspace(0, len(counts) - 1, 4).round().astype(int)):
        histogram = histograms[counts[index]]
        plot.stairs(
            histogram / histogram.sum(),
            np.linspace(0, 1, len(histogram) + 1),
            color=matplotlib.colormaps["viridis"](0.85 * index / len(counts)),
            label=f"{counts[index]} labels",
        )
    plot.set(title=name, xlabel="entropy, as a share of its maximum", ylabel="share of the pool")
    plot.legend(frameon=False, fontsize="small")


def tag_plot(counts: Mapping[str, int]) -> page.EmbeddedImage:
    """How many photos have each tag."""
    figure, (plot,) = page.new_figure()
    plot.bar(range(len(counts)), list(counts.values()), color=page.COLOURS[0])
    names = [name[:_LONGEST_TAG] for name in counts]
    plot.set_xticks(range(len(counts)), names, rotation=60, ha="right", fontsize="small")
    plot.set(ylabel="photos")
    return page.plot_picture(figure, "The pool's most frequent tags.")


def map_plot(figures: Row) -> page.EmbeddedImage:
    """The semantic space in two dimensions, with the largest concepts named."""
    points = np.array(figures["map"]["points"])
    members = np.array(figures["map"]["concepts"])
    figure, (plot,) = page.new_figure(height=6)
    colours = matplotlib.colormaps["tab20"](members % 20)
    plot.scatter(points[:, 0], points[:, 1], c=colours, s=12, linewidths=0)
    for number in np.argsort(-np.bincount(members))[: min(30, len(set(members)))]:
        tags = figures["concepts"][number]["tags"]
        name = tags[0][:_LONGEST_TAG] if tags else ""
        x, y = np.median(points[members == number], axis=0)
        plot.text(x, y, f"{number + 1} {name}", ha="center", fontsize="small")
    plot.set(xticks=[], yticks=[])
    return page.plot_picture(figure, "A sample of the pool by t-SNE, coloured by concept.")
