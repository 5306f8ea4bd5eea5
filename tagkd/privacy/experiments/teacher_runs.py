"""Teachers from another run, which may have a larger encoder, or may serve many students."""

import hashlib
import json
from collections.abc import Mapping

from tagkd.core.console import printable
from tagkd.core.errors import require
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split
from tagkd.privacy.settings import KdSettings
from tagkd.runs import predictions, trainings
from tagkd.runs.folder import Run, finished_run
from tagkd.runs.trainings import Training


def lender(run: Run, ours: Training) -> Training:
    """The training of `run` that teaches ours: that of the same seed, or else its first."""
    seeds = run.description()["config"].get("seeds", ())
    theirs = trainings.planned([ours.split], seeds)
    return next((training for training in theirs if training.seed == ours.seed), theirs[0])


def check(
    settings: KdSettings, photos: Examples, splits: Mapping[int, Split], data_digest: str
) -> str:
    """Requires finished teachers that saw the same training photos, and returns their digest."""
    run = finished_run(settings.distill.teacher_run, "kd")
    name = f"distill.teacher_run ({run.path})"
    digests = run.description()["digests"]
    require(digests["data"] == data_digest, f"{name} learned from other data")
    results = []
    for ours in trainings.planned(splits, settings.seeds):
        theirs = lender(run, ours)
        for teacher in settings.distill.teachers:
            stage = f"{theirs.folder}/{teacher}"
            require(run.has_finished(stage), f"{name} has no finished {teacher} on {theirs}")
            results.append(run.stage_result(stage)["validation_average_precision"])
        require(
            _holds_out_the_same(run, theirs, photos, splits[ours.split]),
            f"{name} divides split {ours.split} in another way, so its teachers may have seen our "
            "test photos; use the same seed and data settings",
        )
    return hashlib.sha256(json.dumps([digests, results]).encode()).hexdigest()


def _holds_out_the_same(run: Run, training: Training, photos: Examples, split: Split) -> bool:
    ours = {printable(photos.ids[index]): "validation" for index in split.validation}
    ours |= {printable(photos.ids[index]): "test" for index in split.test}
    theirs = predictions.read(run, training.folder)
    return ours == dict(zip(map(printable, theirs.ids), theirs.parts, strict=True))
