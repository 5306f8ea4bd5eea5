"""How far `default` is from the best other method, in results/: python -m benchmarks.active_margins

It measures nothing. A reference that asks for no label is a rival at every count of labels.
"""

import json
import pathlib
from typing import NamedTuple

import numpy as np

from tagkd.reports.tables import Table, group_by
from tagkd.runs.folder import Row

_RESULTS = pathlib.Path(__file__).parents[1] / "results"


class Contest(NamedTuple):
    """Every other method in the file is a rival, but for `full` and those `ignored`."""

    file: str
    ours: str
    score: str = "accuracy"
    ignored: tuple[str, ...] = ()


_OWN = "default, tags: own"
_NONE = "default, tags: none"
CONTESTS = (
    Contest("peers_flickr25_siglip", _OWN),
    Contest("peers_flickr25", _OWN),
    Contest("active_flickr25", "default"),
    Contest("active_cifar10", "default"),
    Contest("peers_flickr25_names", _OWN, "hard_accuracy"),
    Contest("peers_flickr25_outside", _OWN, "balanced_accuracy", ignored=(_NONE,)),
    Contest("peers_cifar10_rare", _NONE, "balanced_accuracy"),
)


def _means(rows: list[Row], score: str) -> dict[str, dict[int, float]]:
    """In percent, by method and count of labels."""
    curves = {}
    for method, own in group_by([row for row in rows if score in row], "method").items():
        points = group_by(own, "labels").items()
        curves[method] = {
            count: 100 * float(np.mean([x[score] for x in at])) for count, at in points
        }
    return curves


def margins(contest: Contest) -> Table:
    """At each count of labels in the file's table."""
    results = json.loads((_RESULTS / f"{contest.file}.json").read_text())
    curves = _means(results["rows"], contest.score)
    ours = curves.pop(contest.ours)
    errors = _means(results["rows"], "ece")[contest.ours]
    lines = []
    for count in results["table_points"]:
        rivals = {}
        for name, curve in curves.items():
            at = 0 if list(curve) == [0] else count
            if at in curve and name not in ("full", *contest.ignored):
                rivals[name] = curve[at]
        if rivals:
            best = max(rivals, key=rivals.__getitem__)
            figures = (ours[count], rivals[best], ours[count] - rivals[best], errors[count])
            lines.append([best, str(count), *(f"{figure:.1f}" for figure in figures)])
    heads = ["best rival", "labels", "ours", "theirs", "margin", "our ECE"]
    return Table(f"{contest.file}: {contest.score}, in %", heads, lines)


if __name__ == "__main__":
    print("\n\n".join(margins(contest).text() for contest in CONTESTS))
