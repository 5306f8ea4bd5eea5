"""Every rule of `student.warm_start`, by which a student starts from the teacher of its family."""

from collections.abc import Mapping, Sequence
from typing import Any

from flax import traverse_util

from tagkd.core.errors import require
from tagkd.privacy.jobs import Classifier
from tagkd.privacy.settings import KdSettings
from tagkd.runs.folder import finished_run

_STARTING_POINTS = {"encoder", "file of word vectors"}  # A student may add synonyms or lessons.


def check(settings: KdSettings, kinds: Sequence[str], digests: Mapping[str, str]) -> None:
    """Before a run: each of `kinds` has its teacher, which began from inputs with our `digests`."""
    for kind in kinds:
        require(
            kind in settings.distill.teachers,
            f"student.warm_start needs {kind} among distill.teachers",
        )
    if settings.student.warm_start and settings.distill.teacher_run:
        run = finished_run(settings.distill.teacher_run, "kd")
        theirs = run.description()["digests"]
        require(
            all(theirs.get(name) == digests[name] for name in digests.keys() & _STARTING_POINTS),
            "student.warm_start needs the student's own encoder or vectors in "
            f"distill.teacher_run ({run.path})",
        )


def parameters_for(student: Classifier, teacher: Classifier) -> dict[str, Any]:
    """The teacher's parameters, if they fit. That shows only once the student is built."""
    ours = student.to_files()
    theirs = teacher.to_files()
    same_shape = ours.settings["architecture"] == theirs.settings["architecture"]
    require(
        same_shape and ours.texts == theirs.texts,
        f"student.warm_start needs a {ours.kind} teacher with the student's shape and vocabulary",
    )
    return traverse_util.unflatten_dict(dict(theirs.arrays), sep="/")
