"""Whether `default` gains from labels, and finds wrong tags: python -m benchmarks.active_labels

The peer for wrong tags is cleanlab, which takes each photo's tag for its label, and gets the
probabilities of cross-validated logistic regression on the same features.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import cleanlab.rank
import numpy as np
import sklearn.metrics
from absl import app, flags
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks import hard_classes, harness
from benchmarks.word_cache import remembering_words
from tagkd.active.embedding import Embedding
from tagkd.active.learner import Learner
from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation import references, scores
from tagkd.active.simulation.problem import Problem, load_problem
from tagkd.active.simulation.trial import SeedRun, table_points
from tagkd.core.settings import from_config
from tagkd.launch import configs
from tagkd.runs.folder import Row
from tagkd.training import runtime

# Each is a variant of configs/active.py, and changes to its `data`.
TASKS: dict[str, tuple[str, dict[str, Any]]] = {
    "flickr25": ("flickr25", {}),
    "flickr25, no tags": ("flickr25", {"tags": "none"}),
    "flickr25, tags shuffled": ("flickr25", {"tags": "shuffled"}),
    "SigLIP 2": ("flickr25_siglip", {}),
    "SigLIP 2, no tags": ("flickr25_siglip", {"tags": "none"}),
    "personal names": ("flickr25_names", {}),
    "mostly outside": ("flickr25_outside", {}),
    "cifar10": ("cifar10", {}),
    "cifar10, 40% wrong": ("cifar10", {"wrong_tags": 0.4}),
    "a rare class": ("cifar10_rare", {}),
    "digits": ("digits", {}),
}
_WRONG = {"tags": "class_names", "wrong_tags": 0.2, "noisy_vectors": 0.0}
_COSTS = (1.0, 10.0, 100.0)

_TASKS = flags.DEFINE_multi_enum("task", list(TASKS), list(TASKS), "Those to measure.")
_SEEDS = flags.DEFINE_integer("seeds", 5, "How many seeds.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _load(variant: str, changes: dict[str, Any]) -> tuple[ActiveSettings, Problem]:
    settings = from_config(ActiveSettings, configs.load_config("active", f":{variant}"))
    data = dataclasses.replace(settings.data, **changes)
    settings = dataclasses.replace(settings, data=data, budget=200, batch_size=25, report_at=())
    return settings, remembering_words(load_problem(settings))


def _curve_rows(task: str) -> list[Row]:
    """The curve of each seed. The last rows have every label: `default`'s, and `full`."""
    settings, problem = _load(*TASKS[task])
    rows = []
    for seed in range(_SEEDS.value):
        trial = SeedRun(problem, settings, seed)
        curve = trial.curve("default", trial.frozen)
        for point, logits in zip(curve.points, curve.logits, strict=True):
            if point["labels"] in table_points(settings):
                del point["entropies"]
                point |= hard_classes.score(logits.argmax(axis=1), settings, problem)
                rows.append({"task": task, "method": "default", "seed": seed} | point)
    context, held_out = trial.frozen
    learner = Learner(context.pool, problem.classes)
    names = [problem.classes[answer] for answer in trial.answers]
    learner.tell(dict(zip(context.pool.ids, names, strict=True)))
    found = scores.of_probabilities(learner.classifier().probabilities(held_out), trial.truth)
    rows.append({"task": task, "method": "default", "labels": len(problem.train)} | found)
    return [*rows, {"task": task, "method": "full"} | trial.measure("full")[0]]


def _summary(task: str, rows: Sequence[Row]) -> Row:
    is_uneven = task in ("mostly outside", "a rare class")
    score = "balanced_accuracy" if is_uneven else "accuracy"
    counts = sorted({row["labels"] for row in rows if "seed" in row})
    seeded = [[row for row in rows if "seed" in row and row["labels"] == x] for x in counts]
    curve = np.array([np.mean([row[score] for row in own]) for own in seeded])
    best = max(row[score] for row in rows if "seed" not in row)
    return {
        "task": task,
        **{str(count): float(value) for count, value in zip(counts, curve, strict=True)},
        "all": best,
        "gap closed": float((curve[-1] - curve[0]) / (best - curve[0])),
        "deepest dip": float((np.maximum.accumulate(curve) - curve).max()),
        "highest ECE": max(float(np.mean([row["ece"] for row in own])) for own in seeded[1:]),
    }


def _cleanlab_ranking(features: np.ndarray, tagged_as: np.ndarray) -> np.ndarray:
    """Higher is likelier wrong. C is chosen by the held-out likelihood of the tags."""
    x = Embedding.fit(features)(features)
    models = (LogisticRegression(C=cost, max_iter=300) for cost in _COSTS)
    tried = [cross_val_predict(model, x, tagged_as, method="predict_proba") for model in models]
    best = min(tried, key=lambda p: sklearn.metrics.log_loss(tagged_as, p))
    return -cleanlab.rank.get_label_quality_scores(tagged_as, best)


def _mistake_rows(variant: str) -> list[Row]:
    settings, problem = _load(variant, _WRONG)
    rows = []
    for seed in range(_SEEDS.value):
        pool = problem.pool(settings.data, seed)
        tagged_as = references.labels_from_tags(pool, problem.classes)
        chances = {x.photo: x.chance for x in Learner(pool, problem.classes).mistakes(0)}
        rankings = {
            "default": [chances.get(photo, 0) for photo in pool.ids],
            "cleanlab": _cleanlab_ranking(pool.features, tagged_as),
        }
        is_wrong = tagged_as != problem.labels[problem.train]
        for method, ranking in rankings.items():
            precision = float(sklearn.metrics.average_precision_score(is_wrong, ranking))
            rows.append({"data": variant, "method": method, "seed": seed, "precision": precision})
    return rows


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    runtime.prepare()
    curves = {task: _curve_rows(task) for task in _TASKS.value}
    summaries = [_summary(task, rows) for task, rows in curves.items()]
    print(harness.table("Accuracy by the number of labels", summaries))
    variants = [x for x in ("flickr25", "cifar10") if x in _TASKS.value]
    mistakes = [row for variant in variants for row in _mistake_rows(variant)]
    if mistakes:
        print(harness.table("Average precision in finding the 20% of wrong tags", mistakes))
    rows = [row for own in curves.values() for row in own]
    harness.save(_OUTPUT.value, summaries=summaries, rows=rows, mistakes=mistakes)


if __name__ == "__main__":
    app.run(main)
