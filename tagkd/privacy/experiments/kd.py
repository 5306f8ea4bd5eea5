"""The distillation experiment: baselines, a teacher and its students, on each split."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tagkd.core import files
from tagkd.core.settings import from_config
from tagkd.privacy.experiments import plans
from tagkd.privacy.experiments.differences import paired_differences
from tagkd.privacy.experiments.study import open_study
from tagkd.privacy.names import ModelName, parse_models
from tagkd.privacy.settings import KdSettings
from tagkd.reports import kd as report
from tagkd.runs.folder import Row
from tagkd.training import distributed


def plan(
    settings: KdSettings,
    models: Sequence[ModelName],
    labelled: np.ndarray,
    chosen: Mapping[ModelName, float],
) -> list[plans.Step]:
    """The steps of one split. A student tries every temperature, unless one is `chosen` for it."""
    steps = []
    for model in models:
        temperatures = (chosen[model],) if model in chosen else settings.distill.temperatures
        steps += plans.supervised(model, settings, labelled, temperatures)
    return plans.without_repeats(steps)


@distributed.together()
def run(config: Any, workdir: files.PathLike, *, follow_loss: bool = False) -> Row:
    """Runs or resumes the experiment in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `KdSettings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
        follow_loss: Train the students again if their own loss was edited, and do not refuse.
    """
    settings = from_config(KdSettings, config)
    models = parse_models(settings)
    with open_study("kd", settings, models, workdir, follow_loss=follow_loss) as study:
        rows = []
        chosen_by_seed: dict[int | None, dict[ModelName, float]] = {}
        for split_run in study.split_runs:
            training = split_run.training
            chosen = chosen_by_seed.setdefault(training.seed, {})
            details = split_run.carry_out(plan(settings, models, split_run.split.train, chosen))
            for model in models:
                name = str(model)
                scores = split_run.test_scores(name)
                rows.append({"model": name, **training.identity, **scores, **details[name]})
                if model.is_student and settings.distill.choose_once:
                    chosen[model] = details[name]["temperature"]
            split_run.write_predictions({name: name for name in settings.models})
        differences = paired_differences(settings, models, study.split_runs)
        results = study.write_results(rows, differences=differences)
        study.run.write_report(report.render)
    return results
