"""Teachers from another run, which may have a larger encoder, or may serve many students."""

import csv
import functools
import hashlib
import io
import json
from collections.abc import Mapping

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.core.runs import Run
from tagkd.data.photos import Photos
from tagkd.data.splits import Split
from tagkd.privacy.settings import Settings
from tagkd.privacy.stages import SplitRun


def _held_out(run: Run, number: int) -> set[tuple[str, str]]:
    """The ids that a run kept out of training, each with its part."""
    text = files.read(run.path / f"split{number}" / "predictions.csv").decode()
    return {(files.plain_cell(row["id"]), row["part"]) for row in csv.DictReader(io.StringIO(text))}


def check(
    settings: Settings, photos: Photos, splits: Mapping[int, Split], digests: Mapping[str, str]
) -> str:
    """Requires finished teachers that saw the same training photos, and returns their digest."""
    run = Run(files.absolute(settings.distill.teacher_run))
    name = f"distill.teacher_run ({run.path})"
    stored = run.description() if files.exists(run.path / "config.json") else {}
    require(stored.get("experiment") == "kd", f"{name} is not the folder of a kd run")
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
        require(
            ours == _held_out(run, number),
            f"{name} divides split {number} in another way, so its teachers may have seen our "
            "test photos; use the same seed and data settings",
        )
    return hashlib.sha256(json.dumps([stored["digests"], results]).encode()).hexdigest()


def adopt(part: SplitRun, teacher: str) -> str:
    """Copies a teacher into this run, and returns its name here."""
    name, source = f"teachers/{teacher}", Run(files.absolute(part.settings.distill.teacher_run))
    part.stage(name, functools.partial(part.copy, teacher, name, source))
    return name
