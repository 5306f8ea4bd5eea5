"""Draws the manual's plots from `results/`: python -m tools.draw_figures"""

import base64
import json
import pathlib

import numpy as np
from matplotlib.figure import Figure

from tagkd.reports import analyze, page, semi
from tagkd.reports.tables import group_by
from tagkd.runs.folder import Row

_ROOT = pathlib.Path(__file__).parents[1]
_PRIVACY = {
    "SVM": ("kd_picalert", "bot"),
    "TagCNN": ("kd_picalert", "tagcnn"),
    "n-grams": ("kd_picalert", "ngram"),
    "BERT": ("kd_picalert", "bert"),
    "distilled from BERT": ("kd_picalert", "bert_kd"),
    "distilled, our recipe": ("kd_best", "bert_kd"),
}
_ACTIVE = {
    "ours, on SigLIP 2 (rest: DINOv2)": ("active_labels", "SigLIP 2"),
    "ours, with tags": ("active_labels", "flickr25"),
    "ours, without tags": ("active_labels", "flickr25, no tags"),
    "MaxHerding": ("peers_flickr25", "MaxHerding"),
    "the paper's with our step, by entropy": ("active_flickr25", "entropy"),
}


def _results(name: str) -> Row:
    return json.loads((_ROOT / "results" / f"{name}.json").read_text())


def _overview() -> page.EmbeddedImage:
    figure, (left, right) = page.new_figure(2, height=3.2)
    for name, (file, model) in _PRIVACY.items():
        scores = [x["f1_private_tuned"] for x in _results(file)["rows"] if x["model"] == model]
        left.plot(scores, [name] * len(scores), ".", color="#999999")
        left.plot(np.mean(scores), name, "o", color=page.COLOURS[0])
    left.set(
        title="Privacy from user tags (PicAlert)", xlabel="tuned F1: five splits, and the mean"
    )
    for (name, (file, method)), colour in zip(_ACTIVE.items(), page.COLOURS, strict=False):
        rows = [x for x in _results(file)["rows"] if x.get("task", x["method"]) == method]
        rows = [row for row in rows if "seed" in row]  # The others have every label.
        curve = {
            n: np.mean([x["accuracy"] for x in g]) for n, g in group_by(rows, "labels").items()
        }
        right.plot(list(curve), list(curve.values()), ".-", color=colour, label=name)
    right.set(title="Active learning (25 Flickr classes)", xlabel="labels", ylabel="accuracy")
    right.set_ylim(0.45, 0.95)
    right.legend(frameon=False, loc="lower right", fontsize="small")
    return page.plot_picture(figure, "")


def _breeds() -> page.EmbeddedImage:
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    plots = figure.subplots(2, 3, sharex=True, sharey=True)
    for row, breeds in zip(plots, (5, 9), strict=True):
        for plot, dimensions in zip(row, (60, 120, 1000), strict=True):
            name = f"active_breeds{breeds}_printed" + (f"_d{dimensions}" if dimensions > 60 else "")
            methods = group_by(_results(name)["rows"], "method")
            plot.axhline(methods.pop("full")[0]["accuracy"], color="grey", linestyle="--")
            for (method, rows), colour in zip(methods.items(), page.COLOURS, strict=False):
                points = group_by(rows, "labels")
                means = [np.mean([x["accuracy"] for x in own]) for own in points.values()]
                label = method if plot is plots[0, 0] else None
                plot.plot(list(points), means, color=colour, label=label)
            plot.set(title=f"{breeds} breeds, d = {dimensions}", xlabel="labels", ylabel="accuracy")
            plot.label_outer()
    figure.legend(loc="outside right upper", frameon=False)
    return page.plot_picture(figure, "")


def main() -> None:
    """Writes each plot as a PNG file in `docs/results/`."""
    pictures = {
        "overview": _overview(),
        "breeds": _breeds(),
        "self_training": semi.budget_plot(_results("semi_picalert")),
        "reliability": analyze.reliability_plot(_results("analyze_picalert")),
    }
    for name, picture in pictures.items():
        content = base64.b64decode(picture.source.partition(",")[2])
        (_ROOT / "docs" / "results" / f"{name}.png").write_bytes(content)


if __name__ == "__main__":
    main()
