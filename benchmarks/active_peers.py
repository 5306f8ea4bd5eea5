"""`default` beside scikit-activeml's strategies: python -m benchmarks.active_peers

Every method gets the same features, pool, seeds and batch size. A peer's classifier is logistic
regression on unit features, with the C that is best for it on validation photos.
"""

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import skactiveml.pool
from absl import app, flags
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import harness
from tagkd.active import experiment
from tagkd.active.embedding import unit
from tagkd.active.problem import Problem, load_problem
from tagkd.active.settings import Settings
from tagkd.core.settings import from_config
from tagkd.launch import common
from tagkd.reports import active as report
from tagkd.training import runtime

_VARIANT = flags.DEFINE_string("variant", "flickr25", "Of configs/active.py.")
_BUDGET = flags.DEFINE_integer("budget", 200, "The most labels.")
_BATCH = flags.DEFINE_integer("batch_size", 25, "Labels asked for in one round.")
_SEEDS = flags.DEFINE_integer("seeds", 5, "How many seeds.")
_TAGS = flags.DEFINE_list("tags", ["own", "shuffled", "none"], "Values of data.tags for `default`.")
_WRONG = flags.DEFINE_float("wrong_tags", 0.0, "The share of photos with another class's tags.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

# Each peer's class, and whether its query takes a classifier.
PEERS: dict[str, tuple[Callable[..., Any], bool]] = {
    "MaxHerding": (
        lambda **options: skactiveml.pool.MaxHerding(metric_dict={"gamma": 1.0}, **options),
        False,
    ),
    "TypiClust": (skactiveml.pool.TypiClust, False),
    "DropQuery": (skactiveml.pool.DropQuery, True),
    "BADGE": (skactiveml.pool.Badge, True),
}
_COSTS = (1.0, 10.0, 100.0, 1000.0)


def _peer_curve(
    name: str, problem: Problem, settings: Settings, cost: float, seed: int
) -> list[dict]:
    make, takes_classifier = PEERS[name]
    x, truth = unit(problem.features[problem.train]), problem.labels[problem.train]
    test, known = unit(problem.features[problem.test]), np.full(len(x), -1)
    strategy, model = (
        make(missing_label=-1, random_state=seed),
        LogisticRegression(C=cost, max_iter=500),
    )
    classifier = SklearnClassifier(
        model, classes=range(len(problem.classes)), missing_label=-1, random_state=seed
    )
    rows = []
    for target in experiment.table_points(settings)[1:]:
        while (missing := target - (known >= 0).sum()) > 0:
            more = {"clf": classifier} if takes_classifier else {}
            asked = strategy.query(
                x, known, batch_size=int(min(missing, settings.batch_size)), **more
            )
            known[asked] = truth[asked]
        accuracy = model.fit(x[known >= 0], known[known >= 0]).score(
            test, problem.labels[problem.test]
        )
        rows.append({"method": name, "seed": seed, "labels": target, "accuracy": accuracy})
    return rows


def _peer_cost(settings: Settings) -> float:
    """The best C on validation photos, with MaxHerding's queries."""
    problem = load_problem(dataclasses.replace(settings, evaluate_on="validation"))
    curves = [_peer_curve("MaxHerding", problem, settings, cost, seed=0) for cost in _COSTS]
    return _COSTS[int(np.argmax([np.mean([row["accuracy"] for row in rows]) for rows in curves]))]


def _our_rows(problem: Problem, settings: Settings, tags: str, seed: int) -> list[dict]:
    data = dataclasses.replace(settings.data, tags=tags, wrong_tags=_WRONG.value)
    trial = experiment.Trial(problem, dataclasses.replace(settings, data=data), seed)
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
    config = common.load_config("active", f":{_VARIANT.value}")
    settings = dataclasses.replace(
        from_config(Settings, config), budget=_BUDGET.value, batch_size=_BATCH.value, report_at=()
    )
    problem = load_problem(settings)
    cost = _peer_cost(
        dataclasses.replace(settings, data=dataclasses.replace(settings.data, tags="none"))
    )
    (full,) = experiment.Trial(problem, settings, 0).measure("full")
    rows = []
    for seed in range(_SEEDS.value):
        rows += [row for tags in _TAGS.value for row in _our_rows(problem, settings, tags, seed)]
        rows += [row for name in PEERS for row in _peer_curve(name, problem, settings, cost, seed)]
        rows.append({"method": "full", "seed": seed, **full})
    results = {
        "dataset": problem.name,
        "rows": rows,
        "sizes": problem.sizes(),
        "table_points": experiment.table_points(settings),
    }
    print(report.accuracy_table(results).text())
    harness.save(
        _OUTPUT.value,
        batch_size=settings.batch_size,
        wrong_tags=_WRONG.value,
        peer_cost=cost,
        **results,
    )


if __name__ == "__main__":
    app.run(main)
