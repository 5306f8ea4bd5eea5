"""What `default` loses by asking from shortlists: python -m benchmarks.active_shortlists

CIFAR-10's own pool is too small to have them, so it is enlarged in two ways. The held-out photos
are always real.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from absl import app, flags

from benchmarks import harness
from tagkd.active.methods.evidence import NONE_NAME
from tagkd.active.settings import ActiveSettings, DefaultSettings
from tagkd.active.simulation import holdout
from tagkd.active.simulation.problem import Problem, load_problem
from tagkd.active.simulation.trial import SeedRun
from tagkd.core.settings import from_config
from tagkd.data.records import Photo
from tagkd.launch import configs
from tagkd.reports import active as report
from tagkd.runs.folder import Row
from tagkd.training import runtime

_BLENDED_PHOTOS = 60_000
_RARE_SHARE = 0.005
_WRONG_TAGS = 0.3
_POINTS = [0, 25, 50, 100, 200]

_SIZES = flags.DEFINE_list("sizes", ["0", str(DefaultSettings.shortlist)], "Of shortlists.")
_POOLS = flags.DEFINE_list("pools", ["among others", "blended, one rare"], "Of these.")
_TAGS = flags.DEFINE_list("tags", ["class_names", "none"], "Values of data.tags.")
_SEEDS = flags.DEFINE_integer("seeds", 4, "How many seeds.")
_EVALUATE_ON = flags.DEFINE_string("evaluate_on", "test", "Or validation, to choose a size.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _settings(variant: str) -> ActiveSettings:
    settings = from_config(ActiveSettings, configs.load_config("active", f":{variant}"))
    return dataclasses.replace(
        settings, budget=_POINTS[-1], batch_size=25, report_at=(), evaluate_on=_EVALUATE_ON.value
    )


def _with_pool(problem: Problem, features: np.ndarray, labels: np.ndarray) -> Problem:
    """`problem` with another pool, and its own held-out photos."""
    count = len(labels) + len(problem.test)
    return dataclasses.replace(
        problem,
        photos=[Photo(str(index), None) for index in range(count)],
        features=np.concatenate([features, problem.features[problem.test]]),
        labels=np.concatenate([labels, problem.labels[problem.test]]),
        train=np.arange(len(labels)),
        test=np.arange(len(labels), count),
    )


def _among_others(problem: Problem) -> Problem:
    """Real photos alone: Caltech-101's pool joins, as the class "none of these"."""
    others = load_problem(_settings("caltech101"))
    features = np.concatenate([problem.features[problem.train], others.features[others.train]])
    rest = np.full(len(others.train), len(problem.classes))
    joined = _with_pool(problem, features, np.concatenate([problem.labels[problem.train], rest]))
    return dataclasses.replace(joined, classes=(*problem.classes, NONE_NAME))


def _blended(problem: Problem) -> Problem:
    """Made-up photos, each from two of a class, in a way that keeps its mean and covariance."""
    rng = np.random.default_rng(0)
    each = _BLENDED_PHOTOS // len(problem.classes)
    features = []
    for label in range(len(problem.classes)):
        own = problem.features[problem.train[problem.labels[problem.train] == label]]
        mean = own.mean(axis=0)
        first, second = rng.choice(own - mean, (2, each))
        angle = rng.uniform(0, np.pi / 2, (each, 1)).astype(np.float32)
        features.append(mean + np.cos(angle) * first + np.sin(angle) * second)
    return _with_pool(problem, np.concatenate(features), np.arange(len(features)).repeat(each))


def _one_rare(problem: Problem) -> Problem:
    blended = _blended(problem)
    horses = blended.labels == problem.classes.index("horse")
    split = holdout.make_rare(holdout.Holdout(blended.train, blended.test), horses, _RARE_SHARE)
    return dataclasses.replace(blended, train=split.pool)


_ENLARGEMENTS = {"among others": _among_others, "blended, one rare": _one_rare}


def _rows(problem: Problem, settings: ActiveSettings, tags: str) -> list[Row]:
    data = dataclasses.replace(settings.data, tags=tags, wrong_tags=_WRONG_TAGS)
    rows = []
    for seed in range(_SEEDS.value):
        trial = SeedRun(problem, dataclasses.replace(settings, data=data), seed)
        for size in map(int, _SIZES.value):
            own = dataclasses.replace(settings, default=DefaultSettings(shortlist=size))
            context = dataclasses.replace(trial.frozen.context, settings=own)
            for point in trial.curve("default", trial.frozen._replace(context=context)).points:
                if point["labels"] in _POINTS:
                    del point["entropies"]
                    rows.append({"method": f"tags={tags}, shortlist={size}", "seed": seed} | point)
    return rows


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    runtime.prepare()
    settings = _settings("cifar10")
    cifar = load_problem(settings)
    found = []
    for name in _POOLS.value:
        problem = _ENLARGEMENTS[name](cifar)
        results = {
            "dataset": f"cifar10, {name}",
            "rows": [row for tags in _TAGS.value for row in _rows(problem, settings, tags)],
            "sizes": problem.sizes(),
            "table_points": _POINTS,
        }
        print(report.score_table(results).text(), flush=True)
        found.append(results)
    harness.save(_OUTPUT.value, evaluate_on=_EVALUATE_ON.value, pools=found)


if __name__ == "__main__":
    app.run(main)
