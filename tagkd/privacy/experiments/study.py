"""Opens an experiment that trains privacy models: checks every input, then takes the folder."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Callable, Collection, Iterator

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import require_choice
from tagkd.core.runs import Run, open_run
from tagkd.data import catalogue
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split
from tagkd.privacy import networks
from tagkd.privacy.experiments import teacher_runs
from tagkd.privacy.experiments.stages import SplitRun
from tagkd.privacy.jobs import Pretrained
from tagkd.privacy.model import FAMILIES, family_of
from tagkd.privacy.settings import Settings
from tagkd.training import parallel


@dataclasses.dataclass(frozen=True)
class Study:
    """An open run, with a part for each of its splits."""

    run: Run
    dataset: str
    parts: list[SplitRun]


def _digests(
    settings: Settings, families: Collection[str], photos: Examples, pretrained: Pretrained
) -> dict[str, str]:
    """Loads what the models will need, so that a fault shows before any training."""
    digests, from_file = {"data": photos.digest()}, bool(settings.tagcnn.vectors)
    for_words = "compact_kd" in settings.models and settings.compact.encoder_words
    if "bert" in families or ("tagcnn" in families and not from_file) or for_words:
        digests["encoder"] = pretrained.encoder.digest
    if "bert" in families:
        networks.check_depth(settings.bert, pretrained.encoder.shape)
    if "tagcnn" in families and from_file:
        vectors = pretrained.tag_vectors(sorted({tag for tags in photos.tags for tag in tags}))
        digests["file of word vectors"] = hashlib.sha256(vectors.tobytes()).hexdigest()
    return digests


@contextlib.contextmanager
def open_study(
    experiment: str,
    settings: Settings,
    workdir: files.PathLike,
    check_split: Callable[[Examples, Split, int], object] = lambda photos, split, number: None,
) -> Iterator[Study]:
    """Creates or resumes a run. Nothing is written until every input has passed its checks."""
    for model in settings.models:
        family_of(model)
    families = {model.removesuffix("_kd") for model in settings.models}
    if any(model.endswith("_kd") or model == "ensemble" for model in settings.models):
        for teacher in settings.distill.teachers:
            require_choice("teacher", teacher, [name for name in FAMILIES if name != "ensemble"])
        families |= set(() if settings.distill.teacher_run else settings.distill.teachers)
    dataset = catalogue.load_dataset(settings.data)
    data = files.with_absolute_paths(settings.data, "path", "labels_path", "more_tags")
    distill = files.with_absolute_paths(settings.distill, "teacher_run")
    settings = dataclasses.replace(settings, data=data, distill=distill)
    splits = {k: catalogue.make_split(dataset, k, data, settings.seed) for k in settings.splits}
    for number, split in splits.items():
        check_split(dataset.photos, split, number)
    pretrained = Pretrained(settings, dataset.photos)
    digests = _digests(settings, families, dataset.photos, pretrained)
    if distill.teacher_run:
        digests["teacher run"] = teacher_runs.check(settings, dataset.photos, splits, digests)
    with open_run(workdir, experiment, settings, digests, parallel.describe_devices()) as run:
        log.info("%s", dataset.describe())
        parts = [
            SplitRun(run, k, dataset.photos, split, settings, pretrained)
            for k, split in splits.items()
        ]
        yield Study(run, dataset.name, parts)
