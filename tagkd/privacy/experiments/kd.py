"""The distillation experiment: baselines, a teacher and its students, on each split."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tagkd.core import files, metrics
from tagkd.core.runs import Row
from tagkd.core.settings import from_config
from tagkd.privacy.experiments.stages import SplitRun
from tagkd.privacy.experiments.study import open_study
from tagkd.privacy.experiments.supervised import train_supervised
from tagkd.privacy.settings import Settings
from tagkd.reports import kd as report
from tagkd.training import distributed


@distributed.together()
def run(config: Any, workdir: files.PathLike) -> Row:
    """Runs or resumes the experiment in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `Settings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
    """
    settings = from_config(Settings, config)
    with open_study("kd", settings, workdir) as study:
        temperatures, rows = dict.fromkeys(settings.models, settings.distill.temperatures), []
        for part in study.parts:
            for model in settings.models:
                details = train_supervised(part, model, temperatures[model])
                rows.append(
                    {"model": model, "split": part.number, **part.test_scores(model), **details}
                )
                if settings.distill.choose_once and "temperature" in details:
                    temperatures[model] = (details["temperature"],)
            part.write_predictions({model: model for model in settings.models})
        differences = _differences(study.parts)
        results = study.run.write_results(study.dataset, rows, differences=differences)
        study.run.write_report(report.render)
    return results


def _differences(parts: Sequence[SplitRun]) -> list[Row]:
    """Each student's `f1_private_tuned` minus its teacher's, and minus its own without one."""
    models, distill = parts[0].settings.models, parts[0].settings.distill
    borrowed = [f"teachers/{name}" for name in distill.teachers if distill.teacher_run]
    pairs = [
        (student, other)
        for student in models
        if student.endswith("_kd")
        for other in dict.fromkeys(
            [*(borrowed or distill.teachers), "ensemble", student.removesuffix("_kd")]
        )
        if other in (*models, *borrowed)
    ]
    tested = np.concatenate([part.split.test for part in parts])
    numbers = np.concatenate([np.full(len(part.split.test), part.number) for part in parts])
    labels = parts[0].photos.labels[tested]

    @functools.cache
    def decisions(model: str) -> np.ndarray:
        scored = [
            (part.log_odds(model, "test").astype(float), part.threshold(model)) for part in parts
        ]
        return np.concatenate([log_odds >= threshold for log_odds, threshold in scored])

    def by_split(model: str) -> np.ndarray:
        splits = (numbers == part.number for part in parts)
        scores = (metrics.f1_scores(labels[at], decisions(model)[at]) for at in splits)
        return np.array([score["f1_private"] for score in scores])

    differences = []
    for student, other in pairs:
        photos = metrics.paired_f1_interval(
            tested, numbers, labels, decisions(student), decisions(other)
        )
        difference = {"model": student, "minus": other, **dataclasses.asdict(photos)}
        if len(parts) > 1:
            over_splits = metrics.t_interval((by_split(student) - by_split(other)).tolist())
            difference |= {"low_over_splits": over_splits.low, "high_over_splits": over_splits.high}
        differences.append(difference)
    return differences
