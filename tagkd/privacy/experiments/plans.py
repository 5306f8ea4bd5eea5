"""The work of one split as a flat list of steps, each after those that it needs.

A step's name is that of its stage, and of the model's folder within the split's.
"""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from tagkd.privacy.names import ModelName
from tagkd.privacy.settings import KdSettings
from tagkd.runs.folder import Row


@dataclasses.dataclass(frozen=True)
class Train:
    """Trains, calibrates and saves a model."""

    name: str
    model: ModelName
    settings: KdSettings
    labelled: np.ndarray  # The indices of the photos whose labels it sees.
    pool: np.ndarray | None = None  # Those of further photos, which only its teachers label.
    # What tells its curve and its row from those of the same model's other trainings.
    identity: Row = dataclasses.field(default_factory=dict)
    distillation_temperature: float = 1.0
    temperature_from: int | None = None  # The other split that chose it, if one did.
    teachers: tuple[str, ...] = ()  # These three name earlier steps.
    members: tuple[str, ...] = ()
    warm_start: str | None = None
    hard_labels: bool = False  # The teachers give the pool their decisions, and no probabilities.

    @property
    def needs(self) -> tuple[str, ...]:
        """The earlier steps that it is made from. A warm start is one of its teachers."""
        return self.teachers + self.members


@dataclasses.dataclass(frozen=True)
class Choose:
    """Keeps the student that is best on validation, and removes the folder of the candidates."""

    name: str
    candidates: dict[float, str]  # Earlier steps, by their temperature of distillation.
    folder: str
    needs: tuple[str, ...]  # Those of the candidates, which do not outlast the choice.


@dataclasses.dataclass(frozen=True)
class CopyModel:
    """Saves a model under a second name."""

    name: str
    original: str
    source_run: str = ""  # The run that has the original on the same split, if not this one.

    @property
    def needs(self) -> tuple[str, ...]:
        """The earlier steps that it is made from."""
        return () if self.source_run else (self.original,)


Step = Train | Choose | CopyModel


def without_repeats(steps: Iterable[Step]) -> list[Step]:
    """Each step where it is first needed. Several models may need the same teacher."""
    by_name: dict[str, Step] = {}
    for step in steps:
        by_name.setdefault(step.name, step)
    return list(by_name.values())


def borrowed_name(teacher: ModelName) -> str:
    """The name under which a run keeps a teacher from `distill.teacher_run`."""
    return f"teachers/{teacher}"


def supervised(
    model: ModelName,
    settings: KdSettings,
    labelled: np.ndarray,
    temperatures: Sequence[float],
    prefix: str = "",
) -> list[Step]:
    """The steps that end in `prefix + model`. A student gets the best of `temperatures`."""
    if not model.teachers:
        return [_alone(model, settings, labelled, prefix)]

    steps: list[Step] = []
    for teacher in model.teachers:
        if source_run := settings.distill.teacher_run:
            steps.append(CopyModel(borrowed_name(teacher), str(teacher), source_run))
        else:
            steps.append(_alone(teacher, settings, labelled, prefix))
    teachers = {
        teacher.kind: step.name for teacher, step in zip(model.teachers, steps, strict=True)
    }
    name = f"{prefix}{model}"
    if not model.is_student:
        return [*steps, Train(name, model, settings, labelled, members=tuple(teachers.values()))]

    folder = f"{prefix}candidates/{model}"
    was_chosen = len(temperatures) < len(settings.distill.temperatures)
    candidates = {}
    for temperature in temperatures:
        candidates[temperature] = f"{folder}/T{temperature!r}" if len(temperatures) > 1 else name
        student = Train(
            candidates[temperature],
            model,
            settings.for_students(),
            labelled,
            identity={"temperature": temperature},
            distillation_temperature=temperature,
            temperature_from=settings.splits[0] if was_chosen else None,
            teachers=tuple(teachers.values()),
            warm_start=teachers[model.kind] if model.starts_warm else None,
        )
        steps.append(student)
    if len(candidates) > 1:
        steps.append(Choose(name, candidates, folder, student.needs))
    return steps


def _alone(model: ModelName, settings: KdSettings, labelled: np.ndarray, prefix: str) -> Train:
    """A model that learns from labels. Under `distill.literal`, a teacher does so through T."""
    distill = settings.distill
    temperature = distill.temperatures[0] if model.kind in distill.teachers else 1.0
    name = f"{prefix}{model}"
    return Train(name, model, settings, labelled, distillation_temperature=temperature)
