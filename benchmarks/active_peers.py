"""scikit-activeml's strategies on our tasks: python -m benchmarks.active_peers

They get the features, pool and batch size that `default` has in `active_labels`. A peer's
classifier is logistic regression on unit features, and validation photos choose each peer's C, and
MaxHerding's kernel. With a text tower, `zero_shot` and label propagation take part too.
"""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import skactiveml.pool
from absl import app, flags
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import active_propagation, hard_classes, harness
from tagkd.active.embedding import unit
from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation import scores
from tagkd.active.simulation.problem import Problem, load_problem
from tagkd.active.simulation.trial import SeedRun, table_points
from tagkd.core.settings import from_config
from tagkd.launch import configs
from tagkd.reports import active as report
from tagkd.runs.folder import Row
from tagkd.training import runtime


@dataclasses.dataclass(frozen=True)
class Peer:
    """A strategy, and the options of its own that validation chooses among."""

    make: Callable[..., Any]
    takes_classifier: bool
    options: Sequence[dict[str, Any]] = ({},)


class Tuned(NamedTuple):
    """What validation chose for a peer."""

    options: dict[str, Any]
    cost: float


_KERNELS = [{"metric_dict": {"gamma": gamma}} for gamma in (0.25, 1.0, 3.0)]
PEERS = {
    "MaxHerding": Peer(skactiveml.pool.MaxHerding, False, _KERNELS),
    "TypiClust": Peer(skactiveml.pool.TypiClust, False),
    "DropQuery": Peer(skactiveml.pool.DropQuery, True),
    "BADGE": Peer(skactiveml.pool.Badge, True),
    "Margin": Peer(functools.partial(skactiveml.pool.UncertaintySampling, "margin_sampling"), True),
}
_COSTS = (1.0, 10.0, 100.0, 1000.0)

_VARIANT = flags.DEFINE_string("variant", "flickr25", "Of configs/active.py.")
_BUDGET = flags.DEFINE_integer("budget", 200, "The most labels.")
_BATCH = flags.DEFINE_integer("batch_size", 25, "Labels asked for in one round.")
_SEEDS = flags.DEFINE_integer("seeds", 5, "How many seeds.")
_WRONG = flags.DEFINE_float("wrong_tags", 0.0, "The share of photos with another class's tags.")
_PEERS = flags.DEFINE_list("peers", list(PEERS), "Those to measure.")
_BALANCED = flags.DEFINE_bool(
    "balanced", False, "Judge by the classes' mean accuracy, and let peers weigh classes equally."
)
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _main_score() -> str:
    return "balanced_accuracy" if _BALANCED.value else "accuracy"


def _peer_curves(
    peer: Peer,
    options: dict[str, Any],
    costs: Sequence[float],
    problem: Problem,
    settings: ActiveSettings,
    seed: int,
) -> dict[float, list[Row]]:
    """Each cost's rows, from one sequence of queries, which are made with the first cost."""
    x = unit(problem.features[problem.train])
    test = unit(problem.features[problem.test])
    known = np.full(len(x), -1)
    shared = {"missing_label": -1, "random_state": seed}

    def classifier(cost: float) -> SklearnClassifier:
        weights = "balanced" if _BALANCED.value else None
        model = LogisticRegression(C=cost, max_iter=500, class_weight=weights)
        return SklearnClassifier(model, classes=range(len(problem.classes)), **shared)

    strategy = peer.make(**options, **shared)
    more = {"clf": classifier(costs[0])} if peer.takes_classifier else {}
    curves: dict[float, list[Row]] = {cost: [] for cost in costs}
    for target in table_points(settings)[1:]:
        while (missing := target - (known >= 0).sum()) > 0:
            size = int(min(missing, settings.batch_size))
            asked = strategy.query(x, known, batch_size=size, **more)
            known[asked] = problem.labels[problem.train][asked]
        for cost, rows in curves.items():
            predictions = classifier(cost).fit(x, known).predict(test)
            measured = scores.of_predictions(predictions, problem.labels[problem.test])
            rows.append(
                {"labels": target} | measured | hard_classes.score(predictions, settings, problem)
            )
    return curves


def _tune(peer: Peer, validation: Problem, settings: ActiveSettings) -> Tuned:
    """The peer's options and C with the best mean score on validation photos."""
    groups = [(cost,) for cost in _COSTS] if peer.takes_classifier else [_COSTS]
    tried = []
    means = []
    for options, costs in itertools.product(peer.options, groups):
        for cost, rows in _peer_curves(peer, options, costs, validation, settings, seed=0).items():
            tried.append(Tuned(options, cost))
            means.append(np.mean([row[_main_score()] for row in rows]))
    return tried[np.argmax(means)]


def _references(problem: Problem, settings: ActiveSettings, seed: int) -> dict[str, list[Row]]:
    """Those that ask for no label, as far as the problem has tags or a text tower."""
    trial = SeedRun(problem, settings, seed)
    names = ["zero_shot"] if problem.texts else []
    names += [] if settings.data.tags == "none" else ["trust_tags"]
    return {name: trial.measure(name) for name in names}


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    runtime.prepare()
    warnings.simplefilter("ignore")  # The peers warn in every round in which a class has no label.
    config = configs.load_config("active", f":{_VARIANT.value}")
    config.data.wrong_tags = _WRONG.value
    settings = dataclasses.replace(
        from_config(ActiveSettings, config),
        budget=_BUDGET.value,
        batch_size=_BATCH.value,
        report_at=(),
    )
    problem = load_problem(settings)
    untagged = dataclasses.replace(settings.data, tags="none")
    validation = load_problem(
        dataclasses.replace(settings, data=untagged, evaluate_on="validation")
    )
    tuned = {name: _tune(PEERS[name], validation, settings) for name in _PEERS.value}
    chosen: dict[str, Any] = dict(tuned)
    unseeded = {"full": SeedRun(problem, settings, 0).measure("full")}
    if problem.texts:
        chosen["propagation"] = active_propagation.tune(validation)
        predictions = active_propagation.predictions(problem, chosen["propagation"])
        measured = scores.of_predictions(predictions, problem.labels[problem.test])
        unseeded["propagation"] = [{"labels": 0} | measured]
    rows = []
    for seed in range(_SEEDS.value):
        found = _references(problem, settings, seed)
        for name, (options, cost) in tuned.items():
            found[name] = _peer_curves(PEERS[name], options, [cost], problem, settings, seed)[cost]
        for name, points in (found | unseeded).items():
            rows += [{"method": name, "seed": seed} | point for point in points]
    results = {
        "dataset": problem.name,
        "rows": rows,
        "sizes": problem.sizes(),
        "table_points": table_points(settings),
    }
    print(report.score_table(results, _main_score()).text())
    harness.save(
        _OUTPUT.value,
        variant=_VARIANT.value,
        score=_main_score(),
        batch_size=settings.batch_size,
        wrong_tags=_WRONG.value,
        peer_settings=chosen,
        **results,
    )


if __name__ == "__main__":
    app.run(main)
