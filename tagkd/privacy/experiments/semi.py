"""Self-training: a teacher labels the unlabelled photos, and each student teaches the next."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.core.runs import Row
from tagkd.core.settings import from_config
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split, take_stratified
from tagkd.data.labels import UNLABELLED
from tagkd.privacy.experiments.stages import SplitRun
from tagkd.privacy.experiments.study import open_study
from tagkd.privacy.experiments.supervised import train_supervised
from tagkd.privacy.jobs import Teacher
from tagkd.privacy.model import family_of
from tagkd.privacy.settings import SemiSettings
from tagkd.reports import semi as report
from tagkd.training import distributed


def divide(
    settings: SemiSettings, photos: Examples, split: Split, number: int
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The indices of the unlabelled pool, and of the labelled photos at each budget.

    The pool is the data's own unlabelled rows. If it has none, it is a random half of the training
    part, drawn without a look at the labels. A smaller budget's photos are among a larger one's.
    """
    rng = np.random.default_rng([settings.seed, number, 1])
    pool, rest = np.flatnonzero(photos.labels == UNLABELLED), split.train
    if not len(pool):
        pool = np.sort(rng.permutation(split.train)[: len(split.train) // 2])
        rest = np.setdiff1d(split.train, pool)
    require(
        len(set(photos.labels[rest])) == 2, f"the labelled half of split {number} has one class"
    )
    most = max(settings.budgets)
    require(
        most <= len(rest),
        f"budgets has {most}, and split {number} has {len(rest)} labels to give, "
        f"beside its unlabelled pool of {len(pool)}",
    )
    labelled = {}
    for budget in sorted(settings.budgets, key=lambda budget: budget or math.inf, reverse=True):
        if 0 < budget < len(rest):
            rest, _ = take_stratified(rest, photos.labels, budget, rng)
        labelled[budget] = rest
    return pool, dict(reversed(labelled.items()))


def _self_train(
    part: SplitRun, settings: SemiSettings, model: str, labelled: np.ndarray, pool: np.ndarray
) -> list[tuple[str, Row]]:
    """The name and the details of the labelled-only teacher, and then of each round's student."""
    count, (temperature,) = len(labelled), settings.distill.temperatures
    few, both = part.photos.take(labelled), part.photos.take([*labelled, *pool])
    both = dataclasses.replace(both, labels=np.append(few.labels, np.full(len(pool), UNLABELLED)))

    def inputs(teacher_name: str) -> tuple[Examples, Teacher | None]:
        teacher = part.teacher([teacher_name], "pool", both)
        if settings.pseudo_labels == "soft":
            return both, teacher
        guesses = (teacher(both.tags) >= 0).astype(int)
        return dataclasses.replace(
            both, labels=np.where(both.labels == UNLABELLED, guesses, both.labels)
        ), None

    first = settings.distill.teachers[0] if model.endswith("_kd") else model
    name, identity = f"labels{count}/{first}/round0", {"model": first, "labels": count, "round": 0}
    rounds = [(name, part.fit(name, identity, lambda: (few, None), temperature))]
    pupils = dataclasses.replace(part, settings=settings.for_rounds())
    for number in range(1, settings.rounds + 1):
        taught = functools.partial(inputs, name)
        name, identity = (
            f"labels{count}/{model}/round{number}",
            identity | {"model": model, "round": number},
        )
        rounds.append((name, pupils.fit(name, identity, taught, temperature, is_student=True)))
    return rounds


def _split_rows(part: SplitRun, settings: SemiSettings) -> list[Row]:
    pool, budgets = divide(settings, part.photos, part.split, part.number)
    rows, last = [], {}
    for budget, labelled in budgets.items():
        for model in settings.models:
            for name, details in _self_train(part, settings, model, labelled, pool):
                rows.append(
                    details
                    | {
                        "model": model,
                        "supervision": "semi",
                        "budget": budget,
                        **part.test_scores(name),
                    }
                )
                last[model] = name
    for model, name in last.items():
        part.stage(model, functools.partial(part.copy, name, model))
    part.write_predictions(last)

    # Full supervision needs the pool's labels, which a user's own unlabelled rows do not have.
    if settings.full_supervision and (part.photos.labels[pool] != UNLABELLED).all():
        for model in settings.models:
            details = train_supervised(part, model, settings.distill.temperatures, "full/")
            reference = {"supervision": "full", "labels": len(part.split.train), "round": 0}
            rows.append(details | reference | part.test_scores(f"full/{model}"))
    sizes = {"unlabelled": len(pool), "validation_labels": len(part.split.validation)}
    return [row | sizes for row in rows]


@distributed.together()
def run(config: Any, workdir: files.PathLike) -> Row:
    """Runs or resumes self-training in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `SemiSettings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
    """
    settings = from_config(SemiSettings, config)
    for model in settings.models:
        require(
            family_of(model).distils or settings.pseudo_labels == "hard",
            f"{model} cannot learn from soft labels; set --config.pseudo_labels=hard",
        )
    with open_study("semi", settings, workdir, functools.partial(divide, settings)) as study:
        rows = [row for part in study.parts for row in _split_rows(part, settings)]
        results = study.run.write_results(study.dataset, rows)
        study.run.write_report(report.render)
    return results
