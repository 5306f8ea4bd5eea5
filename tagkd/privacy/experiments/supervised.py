"""Training on all of a split's labels: a model alone, or a student under its teachers."""

from tagkd.core.runs import Row
from tagkd.data.datasets.examples import Examples
from tagkd.privacy.experiments import teacher_runs
from tagkd.privacy.experiments.stages import SplitRun
from tagkd.privacy.jobs import Teacher
from tagkd.privacy.settings import NETWORKS


def train_supervised(
    part: SplitRun, model: str, temperatures: tuple[float, ...], prefix: str = ""
) -> Row:
    """Trains `model` as `prefix + model`; a student at the best of `temperatures` on validation."""
    photos, distill = part.photos.take(part.split.train), part.settings.distill

    def teachers() -> list[str]:
        if distill.teacher_run:
            return [teacher_runs.adopt(part, teacher) for teacher in distill.teachers]
        for teacher in distill.teachers:
            train_supervised(part, teacher, distill.temperatures, prefix)
        return [prefix + name for name in distill.teachers]

    if model == "ensemble":
        return part.fit(prefix + model, {"model": model}, lambda: (photos, None), 1.0, teachers())
    if not model.endswith("_kd"):
        temperature = temperatures[0] if model in distill.teachers else 1.0
        return part.fit(prefix + model, {"model": model}, lambda: (photos, None), temperature)

    def inputs() -> tuple[Examples, Teacher]:
        return photos, part.teacher(teachers(), "train", photos)

    def student(name: str, temperature: float) -> Row:
        identity, kind = {"model": model, "temperature": temperature}, model.removesuffix("_kd")
        warm = part.settings.student.warm_start and kind in NETWORKS
        start = [teachers()[distill.teachers.index(kind)]] if warm else []
        return part.fit(name, identity, inputs, temperature, start, is_student=True)

    if len(temperatures) == 1:
        return student(prefix + model, temperatures[0])
    candidates, measure = f"{prefix}candidates/{model}", "validation_average_precision"

    def choose() -> Row:
        tried = {t: student(f"{candidates}/T{t!r}", t) for t in temperatures}
        best = max(tried, key=lambda temperature: tried[temperature][measure])
        part.copy(f"{candidates}/T{best!r}", prefix + model)
        return tried[best] | {f"{measure}_T{t:g}": row[measure] for t, row in tried.items()}

    details = part.stage(prefix + model, choose)
    part.run.remove_scratch(f"{part.folder}/{candidates}")
    return details
