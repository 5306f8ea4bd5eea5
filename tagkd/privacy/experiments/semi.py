"""Self-training: a teacher labels the unlabelled photos, and each student teaches the next."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.core.settings import from_config
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split, take_stratified
from tagkd.data.labels import UNLABELLED
from tagkd.privacy.experiments import plans
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.privacy.experiments.study import open_study
from tagkd.privacy.names import ModelName, parse_models
from tagkd.privacy.settings import SemiSettings
from tagkd.reports import semi as report
from tagkd.runs.folder import Row
from tagkd.training import distributed

_FULL = "full/"  # The folder of the references, which train on every label.


class SemiSplit(NamedTuple):
    """The indices of the photos that self-training uses."""

    pool: np.ndarray  # Their labels, if they have any, are hidden.
    labelled: dict[int, np.ndarray]  # By budget, from the smallest.


def divide(settings: SemiSettings, photos: Examples, split: Split, number: int) -> SemiSplit:
    """The unlabelled pool, and the labelled photos at each budget.

    The pool is the data's own unlabelled rows. If it has none, it is a random half of the training
    part, drawn without a look at the labels. A smaller budget's photos are among a larger one's.
    """
    rng = np.random.default_rng([settings.seed, number, 1])
    pool = np.flatnonzero(photos.labels == UNLABELLED)
    rest = split.train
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
    return SemiSplit(pool, dict(reversed(labelled.items())))


def rounds(
    model: ModelName, settings: SemiSettings, labelled: np.ndarray, pool: np.ndarray
) -> list[plans.Train]:
    """A teacher of the labelled photos alone, and then each round's student of the one before."""
    count = len(labelled)
    (temperature,) = settings.distill.temperatures
    first = model.teachers[0] if model.is_student else model
    teacher = plans.Train(
        f"labels{count}/{first}/round0",
        first,
        settings,
        labelled,
        identity={"labels": count, "round": 0},
        distillation_temperature=temperature,
    )
    steps = [teacher]
    for number in range(1, settings.rounds + 1):
        student = plans.Train(
            f"labels{count}/{model}/round{number}",
            model,
            settings.for_rounds().for_students(),
            labelled,
            pool,
            identity={"labels": count, "round": number},
            distillation_temperature=temperature,
            teachers=(steps[-1].name,),
            hard_labels=settings.pseudo_labels == "hard",
        )
        steps.append(student)
    return steps


@dataclasses.dataclass(frozen=True)
class _Chain:
    """The rounds of one model at one budget."""

    model: str
    budget: int
    steps: list[plans.Train]


def _run_split(
    split_run: SplitRun, settings: SemiSettings, models: Sequence[ModelName]
) -> list[Row]:
    split = split_run.split
    pool, budgets = divide(settings, split_run.photos, split, split_run.number)
    chains = []
    for budget, labelled in budgets.items():
        for model in models:
            chains.append(_Chain(str(model), budget, rounds(model, settings, labelled, pool)))
    # The model that the run keeps is the last student of the largest budget.
    kept = {chain.model: chain.steps[-1].name for chain in chains}
    # Full supervision needs the pool's labels, which a user's own unlabelled rows do not have.
    pool_has_labels = (split_run.photos.labels[pool] != UNLABELLED).all()
    references = models if settings.full_supervision and pool_has_labels else []

    plan: list[plans.Step] = [step for chain in chains for step in chain.steps]
    plan += [plans.CopyModel(model, name) for model, name in kept.items()]
    for model in references:
        plan += plans.supervised(model, settings, split.train, settings.distill.temperatures, _FULL)
    details = split_run.carry_out(plans.without_repeats(plan))
    split_run.write_predictions(kept)

    sizes = {"unlabelled": len(pool), "validation_labels": len(split.validation)}

    def row(name: str, **more: Any) -> Row:
        return details[name] | more | split_run.test_scores(name) | sizes

    rows = []
    for chain in chains:
        for step in chain.steps:
            rows.append(row(step.name, model=chain.model, supervision="semi", budget=chain.budget))
    for model in references:
        rows.append(row(f"{_FULL}{model}", supervision="full", labels=len(split.train), round=0))
    return rows


def checked_models(settings: SemiSettings) -> list[ModelName]:
    """The config's models, if self-training can train them all."""
    models = parse_models(settings)
    for model in models:
        require(not model.family.joins_teachers, "self-training cannot train an ensemble")
        require(
            model.family.distils or settings.pseudo_labels == "hard",
            f"{model} cannot learn from soft labels; set --config.pseudo_labels=hard",
        )
    return models


@distributed.together()
def run(config: Any, workdir: files.PathLike, *, follow_loss: bool = False) -> Row:
    """Runs or resumes self-training in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `SemiSettings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
        follow_loss: Train the students again if their own loss was edited, and do not refuse.
    """
    settings = from_config(SemiSettings, config)
    models = checked_models(settings)
    check_split = functools.partial(divide, settings)
    with open_study("semi", settings, models, workdir, check_split, follow_loss) as study:
        rows = []
        for split_run in study.split_runs:
            rows += _run_split(split_run, settings, models)
        results = study.write_results(rows)
        study.run.write_report(report.render)
    return results
