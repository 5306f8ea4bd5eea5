"""`default` beside scikit-activeml's strategies: python -m benchmarks.active_peers

Every method gets the same features, pool, seeds and batch size. A peer's classifier is logistic
regression on unit features, and validation photos choose each peer's C, and MaxHerding's kernel.
"""

import dataclasses
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import skactiveml.pool
from absl import app, flags
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import harness
from tagkd.active.embedding import unit
from tagkd.active.settings import Settings
from tagkd.active.simulation.problem import Problem, load_problem
from tagkd.active.simulation.trial import Trial, table_points
from tagkd.core.settings import from_config
from tagkd.launch import configs
from tagkd.reports import active as report
from tagkd.training import runtime

_VARIANT = flags.DEFINE_string("variant", "flickr25", "Of configs/active.py.")
_BUDGET = flags.DEFINE_integer("budget", 200, "The most labels.")
_BATCH = flags.DEFINE_integer("batch_size", 25, "Labels asked for in one round.")
_SEEDS = flags.DEFINE_integer("seeds", 5, "How many seeds.")
_TAGS = flags.DEFINE_list("tags", ["own", "shuffled", "none"], "Values of data.tags for `default`.")
_WRONG = flags.DEFINE_float("wrong_tags", 0.0, "The share of photos with another class's tags.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


@dataclasses.dataclass(frozen=True)
class Peer:
    """A strategy, and the options of its own that validation chooses among."""

    make: Callable[..., Any]
    takes_classifier: bool
    options: Sequence[dict[str, Any]] = ({},)


_KERNELS = [{"metric_dict": {"gamma": gamma}} for gamma in (0.25, 1.0, 3.0)]
PEERS = {
    "MaxHerding": Peer(skactiveml.pool.MaxHerding, False, _KERNELS),
    "TypiClust": Peer(skactiveml.pool.TypiClust, False),
    "DropQuery": Peer(skactiveml.pool.DropQuery, True),
    "BADGE": Peer(skactiveml.pool.Badge, True),
}
_COSTS = (1.0, 10.0, 100.0, 1000.0)


def _peer_accuracies(
    peer: Peer,
    options: dict[str, Any],
    costs: Sequence[float],
    problem: Problem,
    settings: Settings,
    seed: int,
) -> np.ndarray:
    """[counts of labels, costs], from one sequence of queries, made with the first cost."""
    x, truth = unit(problem.features[problem.train]), problem.labels[problem.train]
    test, known = unit(problem.features[problem.test]), np.full(len(x), -1)
    shared = {"missing_label": -1, "random_state": seed}
    models = [LogisticRegression(C=cost, max_iter=500) for cost in costs]
    classifier = SklearnClassifier(models[0], classes=range(len(problem.classes)), **shared)
    strategy, more = (
        peer.make(**options, **shared),
        {"clf": classifier} if peer.takes_classifier else {},
    )
    accuracies = []
    for target in table_points(settings)[1:]:
        while (missing := target - (known >= 0).sum()) > 0:
            asked = strategy.query(
                x, known, batch_size=int(min(missing, settings.batch_size)), **more
            )
            known[asked] = truth[asked]
        fitted = [model.fit(x[known >= 0], known[known >= 0]) for model in models]
        accuracies.append([model.score(test, problem.labels[problem.test]) for model in fitted])
    return np.array(accuracies)


def _tune(peer: Peer, validation: Problem, settings: Settings) -> tuple[dict[str, Any], float]:
    """The peer's options and C with the best mean accuracy on validation photos."""
    groups = [(cost,) for cost in _COSTS] if peer.takes_classifier else [_COSTS]
    tried = []
    for options, costs in itertools.product(peer.options, groups):
        means = _peer_accuracies(peer, options, costs, validation, settings, seed=0).mean(axis=0)
        tried.append((means.max(), options, costs[means.argmax()]))
    return max(tried, key=lambda trial: trial[0])[1:]


def _our_rows(problem: Problem, settings: Settings, tags: str, seed: int) -> list[dict]:
    data = dataclasses.replace(settings.data, tags=tags, wrong_tags=_WRONG.value)
    trial = Trial(problem, dataclasses.replace(settings, data=data), seed)
    names = {"default": f"default, tags: {tags}"}
    if tags == _TAGS.value[0]:
        names["trust_tags"] = "trust_tags"
    return [
        {"method": title, "seed": seed, "labels": row["labels"], "accuracy": row["accuracy"]}
        for name, title in names.items()
        for row in trial.measure(name)
    ]


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    runtime.prepare()
    warnings.simplefilter("ignore")  # The peers warn in every round in which a class has no label.
    config = configs.load_config("active", f":{_VARIANT.value}")
    settings = dataclasses.replace(
        from_config(Settings, config), budget=_BUDGET.value, batch_size=_BATCH.value, report_at=()
    )
    problem = load_problem(settings)
    if {"own", "shuffled"} & set(_TAGS.value) and not any(photo.tags for photo in problem.photos):
        raise app.UsageError("these photos have no tags of their own; set --tags=class_names")
    untagged = dataclasses.replace(settings.data, tags="none")
    validation = load_problem(
        dataclasses.replace(settings, data=untagged, evaluate_on="validation")
    )
    tuned = {name: _tune(peer, validation, settings) for name, peer in PEERS.items()}
    (full,) = Trial(problem, settings, 0).measure("full")
    rows = []
    for seed in range(_SEEDS.value):
        rows += [row for tags in _TAGS.value for row in _our_rows(problem, settings, tags, seed)]
        for name, (options, cost) in tuned.items():
            curve = _peer_accuracies(PEERS[name], options, [cost], problem, settings, seed)[:, 0]
            for count, accuracy in zip(table_points(settings)[1:], curve, strict=True):
                rows.append({"method": name, "seed": seed, "labels": count, "accuracy": accuracy})
        rows.append({"method": "full", "seed": seed, **full})
    results = {
        "dataset": problem.name,
        "rows": rows,
        "sizes": problem.sizes(),
        "table_points": table_points(settings),
    }
    print(report.score_table(results).text())
    harness.save(
        _OUTPUT.value,
        batch_size=settings.batch_size,
        wrong_tags=_WRONG.value,
        peer_settings=tuned,
        **results,
    )


if __name__ == "__main__":
    app.run(main)
