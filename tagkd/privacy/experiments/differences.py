"""What distillation gains: each student's `f1_private_tuned` minus that of its rivals."""

from collections.abc import Sequence

from tagkd.core import paired
from tagkd.privacy.experiments.plans import borrowed_name
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.privacy.names import ModelName
from tagkd.privacy.settings import KdSettings
from tagkd.runs.folder import Row


def paired_differences(
    settings: KdSettings, models: Sequence[ModelName], split_runs: Sequence[SplitRun]
) -> list[Row]:
    """A row for each student and rival, with intervals over photos, and over splits or seeds."""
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


def _tested(split_run: SplitRun, name: str) -> paired.Tested:
    log_odds = split_run.log_odds(name, "test").astype(float)
    tuned = log_odds >= split_run.threshold(name)
    score = paired.privacy_scorer(split_run.labels("test"), log_odds, tuned)
    return paired.Tested(split_run.number, split_run.split.test, score, split_run.training.seed)


def _difference(student: str, rival: str, split_runs: Sequence[SplitRun]) -> Row:
    ours, theirs = ([_tested(x, name) for x in split_runs] for name in (student, rival))
    found = paired.difference("f1_private_tuned", ours, theirs)
    row = {"model": student, "minus": rival, "mean": found.mean}
    intervals = {
        "": found.over_photos,
        "_over_splits": found.over_splits,
        "_over_seeds": found.over_seeds,
    }
    for suffix, interval in intervals.items():
        if interval:
            row |= {f"low{suffix}": interval.low, f"high{suffix}": interval.high}
    return row
