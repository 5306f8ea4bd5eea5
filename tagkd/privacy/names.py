"""What the name of a model means. No other module takes one apart."""

import dataclasses

from tagkd.core.errors import look_up, require_choice
from tagkd.privacy.families import family_of, kinds
from tagkd.privacy.jobs import Family
from tagkd.privacy.settings import KdSettings


@dataclasses.dataclass(frozen=True)
class ModelName:
    """An entry of the config's `models`, such as `bert` or its student `bert_kd`."""

    kind: str  # Its family's name.
    is_student: bool = False
    teachers: tuple["ModelName", ...] = ()  # Those that it learns from, or is made of.
    starts_warm: bool = False  # From the parameters of the teacher of its own family.

    def __str__(self) -> str:
        return f"{self.kind}_kd" if self.is_student else self.kind

    @property
    def family(self) -> Family:
        """How it is trained and stored."""
        return family_of(self.kind)


def parse_models(settings: KdSettings) -> list[ModelName]:
    """The config's models, in its order."""
    alone = [ModelName(kind) for kind in kinds()]
    students = [ModelName(model.kind, is_student=True) for model in alone if model.family.distils]
    known = {str(model): model for model in alone + students}
    can_teach = [model.kind for model in alone if not model.family.joins_teachers]

    models = []
    for name in settings.models:
        model = look_up("model", name, known)
        if model.is_student or model.family.joins_teachers:
            for teacher in settings.distill.teachers:
                require_choice("teacher", teacher, can_teach)
            teachers = tuple(known[teacher] for teacher in settings.distill.teachers)
            model = dataclasses.replace(model, teachers=teachers)
        if model.is_student and model.family.warm_starts:
            model = dataclasses.replace(model, starts_warm=settings.student.warm_start)
        models.append(model)
    return models
