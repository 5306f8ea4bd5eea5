"""The distillation experiment: baselines, a teacher and its students, on each split."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tagkd.core import files, metrics
from tagkd.core.console import log
from tagkd.core.runs import Row, open_run
from tagkd.core.settings import from_config
from tagkd.data import datasets
from tagkd.data.photos import Photos
from tagkd.privacy import networks
from tagkd.privacy.families import TEACHER, family_of
from tagkd.privacy.jobs import Pretrained
from tagkd.privacy.settings import Settings
from tagkd.privacy.stages import SplitRun
from tagkd.reports import kd as report
from tagkd.training import parallel


def run(config: Any, workdir: files.PathLike) -> Row:
    """Runs or resumes the experiment in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `Settings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
    """
    settings = from_config(Settings, config)
    for model in settings.models:
        family_of(model)
    dataset = datasets.load_dataset(settings.data)
    settings = dataclasses.replace(
        settings, data=files.with_absolute_paths(settings.data, "path", "labels_path", "more_tags")
    )
    splits = {
        k: datasets.make_split(dataset, k, settings.data, settings.seed) for k in settings.splits
    }
    pretrained = Pretrained(settings, dataset.photos)
    digests = _check_inputs(settings, dataset.photos, pretrained)

    with open_run(workdir, "kd", settings, digests, parallel.describe_devices()) as folder:
        log.info("%s", dataset.describe())
        temperatures = dict.fromkeys(settings.models, settings.distill.temperatures)
        parts, rows = [], []
        for number, split in splits.items():
            part = SplitRun(folder, number, dataset.photos, split, settings, pretrained)
            for model in settings.models:
                details = part.train(model, temperatures[model])
                rows.append({"model": model, "split": number, **part.test_scores(model), **details})
                if settings.distill.choose_once and "temperature" in details:
                    temperatures[model] = (details["temperature"],)
            part.write_predictions(settings.models)
            parts.append(part)
        results = folder.write_results(dataset.name, rows, differences=_differences(parts, rows))
        report.write_report(folder)
    return results


def _check_inputs(settings: Settings, photos: Photos, pretrained: Pretrained) -> dict[str, str]:
    """Loads what the models will need, so that a fault shows before training. Returns digests."""
    digests, models = {"data": photos.digest()}, set(settings.models)
    uses_cnn = bool(models & {"tagcnn", "tagcnn_kd"})
    uses_bert = TEACHER in models or any(model.endswith("_kd") for model in models)
    if uses_bert or (uses_cnn and not settings.tagcnn.vectors):
        digests["encoder"] = pretrained.encoder.digest
    if uses_bert:
        networks.check_depth(settings.bert, pretrained.encoder.shape)
    if uses_cnn and settings.tagcnn.vectors:
        vectors = pretrained.tag_vectors(sorted({tag for tags in photos.tags for tag in tags}))
        digests["file of word vectors"] = hashlib.sha256(vectors.tobytes()).hexdigest()
    return digests


def _differences(parts: Sequence[SplitRun], rows: Sequence[Row]) -> list[Row]:
    """Each student's `f1_private_tuned` minus its teacher's, and minus its own without one."""
    models = parts[0].settings.models
    pairs = [
        (student, other)
        for student in models
        if student.endswith("_kd")
        for other in dict.fromkeys([TEACHER, student.removesuffix("_kd")])
        if other in models
    ]
    tested = np.concatenate([part.split.test for part in parts])
    numbers = np.concatenate([np.full(len(part.split.test), part.number) for part in parts])
    labels = parts[0].photos.labels[tested]

    def decisions(model: str) -> np.ndarray:
        scored = [
            (part.log_odds(model, "test").astype(float), part.threshold(model)) for part in parts
        ]
        return np.concatenate([log_odds >= threshold for log_odds, threshold in scored])

    def by_split(model: str) -> np.ndarray:
        return np.array([row["f1_private_tuned"] for row in rows if row["model"] == model])

    differences = []
    for student, other in pairs:
        photos = metrics.paired_f1_interval(
            tested, numbers, labels, decisions(student), decisions(other)
        )
        difference = {"model": student, "minus": other, **dataclasses.asdict(photos)}
        if len(parts) > 1:
            over_splits = metrics.t_interval((by_split(student) - by_split(other)).tolist())
            difference |= {"low_over_splits": over_splits.low, "high_over_splits": over_splits.high}
        differences.append(difference)
    return differences
