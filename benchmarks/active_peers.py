"""`default` beside scikit-activeml's strategies: python -m benchmarks.active_peers

Every method gets the same features, pool, seeds and batch size. A peer's classifier is logistic
regression on unit features, and validation photos choose each peer's C, and MaxHerding's kernel.
With a text tower, `zero_shot` and label propagation take part too.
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

from benchmarks import active_propagation, harness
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
_TAGS = flags.DEFINE_list("tags", ["own", "shuffled", "none"], "Values of data.tags for `default`.")
_WRONG = flags.DEFINE_float("wrong_tags", 0.0, "The share of photos with another class's tags.")
_PEERS = flags.DEFINE_list("peers", list(PEERS), "Those to measure.")
_BALANCED = flags.DEFINE_bool(
    "balanced", False, "Judge by the classes' mean accuracy, and let peers weigh classes equally."
)
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _main_score() -> str:
    return "balanced_accuracy" if _BALANCED.value else "accuracy"


def _hard_classes(settings: ActiveSettings, problem: Problem) -> list[int]:
    """The classes that the variant renames, or makes rare."""
    data = settings.data
    given = data.classes or problem.classes
    names = zip(given, data.class_names or given, strict=True)
    return [at for at, (own, name) in enumerate(names) if own != name or own == data.rare_class]


def _hard_score(predictions: np.ndarray, settings: ActiveSettings, problem: Problem) -> Row:
    truth = problem.labels[problem.test]
    hard = np.isin(truth, _hard_classes(settings, problem))
    return {"hard_accuracy": float(np.mean(predictions[hard] == truth[hard]))} if hard.any() else {}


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
            rows.append({"labels": target} | measured | _hard_score(predictions, settings, problem))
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


def _our_rows(problem: Problem, settings: ActiveSettings, seed: int) -> dict[str, list[Row]]:
    """By title: `default` with each kind of tags, and the references that suit the first."""
    found = {}
    for tags in _TAGS.value:
        data = dataclasses.replace(settings.data, tags=tags, wrong_tags=_WRONG.value)
        trial = SeedRun(problem, dataclasses.replace(settings, data=data), seed)
        titles = {"default": f"default, tags: {tags}"}
        if tags == _TAGS.value[0] and problem.texts:
            titles["uherding"] = "uherding"
            found["zero_shot"] = trial.measure("zero_shot")
        if tags == _TAGS.value[0] != "none":
            found["trust_tags"] = trial.measure("trust_tags")
        for name, title in titles.items():
            curve = trial.curve(name, trial.frozen)
            found[title] = []
            for point, logits in zip(curve.points, curve.logits, strict=True):
                del point["entropies"]
                found[title].append(point | _hard_score(logits.argmax(axis=1), settings, problem))
    return found


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    runtime.prepare()
    warnings.simplefilter("ignore")  # The peers warn in every round in which a class has no label.
    config = configs.load_config("active", f":{_VARIANT.value}")
    settings = dataclasses.replace(
        from_config(ActiveSettings, config),
        budget=_BUDGET.value,
        batch_size=_BATCH.value,
        report_at=(),
    )
    problem = load_problem(settings)
    if {"own", "shuffled"} & set(_TAGS.value) and not any(photo.tags for photo in problem.photos):
        raise app.UsageError("these photos have no tags of their own; set --tags=class_names")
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
        found = _our_rows(problem, settings, seed)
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
