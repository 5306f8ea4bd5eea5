"""Opens an experiment that trains privacy models: checks every input, then takes the folder."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tagkd.core import files
from tagkd.core.console import log
from tagkd.data import catalogue
from tagkd.data.datasets.dataset import make_split
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split, near_overlap, overlap
from tagkd.data.inputs import Inputs
from tagkd.privacy import warm_start
from tagkd.privacy.experiments import teacher_runs
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.privacy.families import FAMILIES, code_digests, require_inputs
from tagkd.privacy.jobs import PretrainedModels
from tagkd.privacy.names import ModelName
from tagkd.privacy.own_losses import own_loss
from tagkd.privacy.settings import KdSettings
from tagkd.runs import doubts, trainings
from tagkd.runs.folder import Row, Run, described, open_run
from tagkd.runs.upgrade import lacks_groups
from tagkd.training import parallel

_DATA_PATHS = (
    "path", "validation_path", "test_path", "labels_path", "more_tags", "scores_path",
    "features_path",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Study:
    """An open run."""

    run: Run
    dataset: str
    split_runs: list[SplitRun]

    def write_results(self, rows: Sequence[Row], **more: Any) -> Row:
        """Writes `results.json`, with each split's overlap and any reasons for doubt."""
        photos = self.split_runs[0].photos
        groups = photos.group_numbers()
        splits = {str(x.number): x.split for x in self.split_runs}
        shares = {number: overlap(split, groups) for number, split in splits.items()}
        doubted = doubts.of_splits(self.run, [x.training for x in self.split_runs], shares)
        for number, split in splits.items():
            found = doubts.of_groups(groups[split.test])
            found += doubts.of_near_overlap(near_overlap(split, photos.tags) - shares[number])
            doubted += [f"split {number}: {doubt}" for doubt in found]
        return self.run.write_results(self.dataset, rows, doubted, overlap=shares, **more)


def _prepare(models: Sequence[ModelName], pretrained: PretrainedModels) -> dict[str, str]:
    """Has each model that is trained here load and check what it needs. Returns the digests."""
    trained_here = list(models)
    if not pretrained.settings.distill.teacher_run:
        trained_here += [teacher for model in models for teacher in model.teachers]
    digests = {"data": pretrained.photos.digest()}
    for model in dict.fromkeys(trained_here):
        require_inputs(model.kind, model.family.needs, pretrained.photos.inputs)
        digests |= model.family.prepare(pretrained, model.is_student)
    return dict(sorted(digests.items()))  # They are digested in turn, so their order must not vary.


def _warn_of_unread_inputs(models: Sequence[ModelName], inputs: Inputs) -> None:
    """A family of the user's own may read anything."""
    kinds = {used.kind for model in models for used in (model, *model.teachers)}
    has_more = inputs.scores is not None or inputs.features is not None
    if has_more and kinds <= FAMILIES.keys() - {"fusion"}:
        log.warning("these models read only tags; add fusion to use the scores or features")


def _loss_key(settings: KdSettings) -> str:
    return f"code of the loss {settings.distill.loss}"


def _keeping_splits(settings: KdSettings, workdir: files.PathLike) -> KdSettings:
    """A run that drew its splits photo by photo keeps them, and so do its teachers' students."""
    folders = filter(None, (workdir, settings.distill.teacher_run))
    if not any(map(lacks_groups, filter(None, map(described, folders)))):
        return settings
    return dataclasses.replace(settings, data=dataclasses.replace(settings.data, grouped=False))


def _own_code(settings: KdSettings, models: Sequence[ModelName]) -> dict[str, str]:
    """The digests of the user's loss and families, of which the config has only the names."""
    digests = {}
    if loss := own_loss(settings.distill.loss):
        digests[_loss_key(settings)] = loss.digest
    for kind in sorted({used.kind for model in models for used in (model, *model.teachers)}):
        digests |= code_digests(kind)
    return digests


@contextlib.contextmanager
def open_study(
    experiment: str,
    settings: KdSettings,
    models: Sequence[ModelName],
    workdir: files.PathLike,
    check_split: Callable[[Examples, Split, int], object] = lambda photos, split, number: None,
    follow_loss: bool = False,
) -> Iterator[Study]:
    """Creates or resumes a run. Nothing is written until every input has passed its checks.

    If the user's loss has been edited since, the folder is refused, or with `follow_loss` its
    students are trained again.
    """
    settings = _keeping_splits(settings, workdir)
    code = _own_code(settings, models)
    dataset = catalogue.load_dataset(settings.data)
    photos = dataset.photos
    settings = dataclasses.replace(
        settings,
        data=files.with_absolute_paths(settings.data, *_DATA_PATHS),
        distill=files.with_absolute_paths(settings.distill, "teacher_run"),
    )
    splits = {}
    for number in settings.splits:
        splits[number] = make_split(dataset, number, settings.data, settings.seed)
        check_split(photos, splits[number], number)
    pretrained = PretrainedModels(settings, photos)
    own_digests = _prepare(models, pretrained)
    digests = own_digests | code
    if settings.distill.teacher_run:
        digests["teacher run"] = teacher_runs.check(settings, photos, splits, digests["data"])
    warm_start.check(settings, [model.kind for model in models if model.starts_warm], own_digests)

    followed = _loss_key(settings) if follow_loss else ""
    devices = parallel.describe_devices()
    with open_run(workdir, experiment, settings, digests, devices, followed) as run:
        log.info("%s", dataset.describe())
        _warn_of_unread_inputs(models, photos.inputs)
        split_runs = [
            SplitRun(run, training, photos, splits[training.split], pretrained)
            for training in trainings.planned(splits, settings.seeds)
        ]
        yield Study(run, dataset.name, split_runs)
