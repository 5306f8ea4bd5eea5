"""Teachers from another run, which may have a larger encoder, or may serve many students."""

import functools
import hashlib
import json
from collections.abc import Mapping

import numpy as np

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.core.runs import Run
from tagkd.core.settings import from_config
from tagkd.data import datasets
from tagkd.data.splits import Split
from tagkd.privacy.settings import Settings
from tagkd.privacy.stages import SplitRun


def check(settings: Settings, dataset: datasets.Dataset, splits: Mapping[int, Split]) -> str:
    """Requires finished teachers that saw the same training photos, and returns their digest."""
    run = Run(files.absolute(settings.distill.teacher_run))
    name = f"distill.teacher_run ({run.path})"
    stored = run.description() if files.exists(run.path / "config.json") else {}
    require(stored.get("experiment") == "kd", f"{name} is not the folder of a kd run")
    theirs, results = from_config(Settings, stored["config"]), []
    require(stored["digests"]["data"] == dataset.photos.digest(), f"{name} learned from other data")
    for number, split in splits.items():
        for teacher in settings.distill.teachers:
            stage = f"split{number}/{teacher}"
            require(run.has_finished(stage), f"{name} has no finished {teacher} on split {number}")
            results.append(run.stage_result(stage)["validation_average_precision"])
        other = datasets.make_split(dataset, number, theirs.data, theirs.seed)
        require(
            theirs.data.fresh_splits == settings.data.fresh_splits
            and np.array_equal(other.train, split.train)
            and np.array_equal(other.test, split.test),
            f"{name} divides split {number} in another way, so its teachers may have seen our "
            "test photos; use the same seed and data settings",
        )
    return hashlib.sha256(json.dumps([stored["digests"], results]).encode()).hexdigest()


def adopt(part: SplitRun, teacher: str) -> str:
    """Copies a teacher into this run, and returns its name here."""
    name, source = f"teachers/{teacher}", Run(files.absolute(part.settings.distill.teacher_run))
    part.stage(name, functools.partial(part.copy, teacher, name, source))
    return name
