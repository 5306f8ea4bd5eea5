"""What distillation gains: each student's `f1_private_tuned` minus that of its rivals."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tagkd.core import metrics
from tagkd.privacy.experiments.plans import borrowed_name
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.privacy.names import ModelName
from tagkd.privacy.settings import KdSettings
from tagkd.runs.folder import Row


def paired_differences(
    settings: KdSettings, models: Sequence[ModelName], split_runs: Sequence[SplitRun]
) -> list[Row]:
    """A row for each student and rival, with intervals over photos and over splits."""
    rows = []
    for model in models:
        if model.is_student:
            for rival in _rivals(model, models, is_borrowing=bool(settings.distill.teacher_run)):
                rows.append(_difference(str(model), rival, split_runs))
    return rows


def _rivals(student: ModelName, models: Sequence[ModelName], is_borrowing: bool) -> list[str]:
    """Its teachers, their ensemble and its own family untaught, where the run has scored them."""
    if is_borrowing:
        rivals = [borrowed_name(teacher) for teacher in student.teachers]
    else:
        rivals = [str(teacher) for teacher in student.teachers if teacher in models]
    rivals += [str(model) for model in models if model.family.joins_teachers]
    if ModelName(student.kind) in models:
        rivals.append(student.kind)
    return list(dict.fromkeys(rivals))


def _decisions(split_run: SplitRun, name: str) -> np.ndarray:
    return split_run.log_odds(name, "test").astype(float) >= split_run.threshold(name)


def _difference(student: str, rival: str, split_runs: Sequence[SplitRun]) -> Row:
    tested = [split_run.split.test for split_run in split_runs]
    numbers = [np.full(len(split_run.split.test), split_run.number) for split_run in split_runs]
    labels = [split_run.labels("test") for split_run in split_runs]
    ours = [_decisions(split_run, student) for split_run in split_runs]
    theirs = [_decisions(split_run, rival) for split_run in split_runs]
    over_photos = metrics.paired_f1_interval(
        np.concatenate(tested),
        np.concatenate(numbers),
        np.concatenate(labels),
        np.concatenate(ours),
        np.concatenate(theirs),
    )
    row = {"model": student, "minus": rival, **dataclasses.asdict(over_photos)}
    if len(split_runs) > 1:
        over_splits = metrics.t_interval(list(map(_gain, labels, ours, theirs)))
        row |= {"low_over_splits": over_splits.low, "high_over_splits": over_splits.high}
    return row


def _gain(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    ours_f1 = metrics.f1_scores(labels, ours)["f1_private"]
    return ours_f1 - metrics.f1_scores(labels, theirs)["f1_private"]
