"""Teachers from another run, which may have a larger encoder, or may serve many students."""

import functools
import hashlib
import json
from collections.abc import Mapping

from tagkd.core import files, predictions
from tagkd.core.errors import require
from tagkd.core.runs import Run, finished_run
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split
from tagkd.privacy.experiments.stages import SplitRun
from tagkd.privacy.settings import Settings


def check(
    settings: Settings, photos: Examples, splits: Mapping[int, Split], digests: Mapping[str, str]
) -> str:
    """Requires finished teachers that saw the same training photos, and returns their digest."""
    run = finished_run(settings.distill.teacher_run, "kd")
    name, stored = f"distill.teacher_run ({run.path})", run.description()
    require(stored["digests"]["data"] == digests["data"], f"{name} learned from other data")
    require(
        not settings.student.warm_start or digests.items() <= stored["digests"].items(),
        f"student.warm_start needs the student's own encoder or vectors in {name}",
    )
    results = []
    for number, split in splits.items():
        for teacher in settings.distill.teachers:
            stage = f"split{number}/{teacher}"
            require(run.has_finished(stage), f"{name} has no finished {teacher} on split {number}")
            results.append(run.stage_result(stage)["validation_average_precision"])
        ours = {(photos.ids[i], x) for x in ("validation", "test") for i in getattr(split, x)}
        theirs = predictions.read(run, number)
        require(
            ours == set(zip(theirs.ids, theirs.parts, strict=True)),
            f"{name} divides split {number} in another way, so its teachers may have seen our "
            "test photos; use the same seed and data settings",
        )
    return hashlib.sha256(json.dumps([stored["digests"], results]).encode()).hexdigest()


def adopt(part: SplitRun, teacher: str) -> str:
    """Copies a teacher into this run, and returns its name here."""
    name, source = f"teachers/{teacher}", Run(files.absolute(part.settings.distill.teacher_run))
    part.stage(name, functools.partial(part.copy, teacher, name, source))
    return name
