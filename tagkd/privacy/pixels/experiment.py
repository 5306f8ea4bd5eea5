"""Trains the scene model, and measures it on voted photos by cross-validation."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from tagkd.core import files
from tagkd.core.settings import from_config
from tagkd.privacy.pixels import calibration, training
from tagkd.privacy.pixels.model import Assessment, SceneModel
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.privacy.pixels.sources import TrainingData, load_sources
from tagkd.reports import pixels as report
from tagkd.runs import doubts
from tagkd.runs.folder import Row, Run, check_run, open_run
from tagkd.training import parallel
from tagkd.training.journal import Journal


class Fold(NamedTuple):
    """A model, and the rows of the voted photos that it has not seen."""

    model: SceneModel
    held_out: np.ndarray


class Models(NamedTuple):
    """The model that has seen every vote, and those that measure it."""

    final: SceneModel
    folds: list[Fold]


def train_models(
    sources: TrainingData, settings: PixelSettings, journal: Callable[[str], Journal] = Journal
) -> Models:
    """Trains a model for each fold, and then one on all the voted photos."""
    splitter = StratifiedKFold(settings.folds, shuffle=True, random_state=settings.seed)
    sides = np.sign(sources.shares - 0.5)
    folds = []
    for number, (rows, held_out) in enumerate(splitter.split(sides, sides), start=1):
        model = training.train(sources, rows, settings, journal(f"fold{number}"))
        folds.append(Fold(model, held_out))
    return Models(training.train(sources, np.arange(len(sides)), settings, journal("model")), folds)


def finish(models: Models, sources: TrainingData, settings: PixelSettings) -> Models:
    """Calibrates each model, and sets its thresholds. No fold is calibrated on its own votes."""
    scores = np.zeros(len(sources.shares))
    for model, held_out in models.folds:
        scores[held_out] = model.log_odds(sources.voted[held_out])

    def finished(model: SceneModel, unseen: np.ndarray) -> SceneModel:
        shares = np.delete(sources.shares, unseen)
        model = calibration.calibrated(model, np.delete(scores, unseen), shares)
        return calibration.with_thresholds(model, sources.harmless, settings)

    folds = [Fold(finished(model, held_out), held_out) for model, held_out in models.folds]
    return Models(finished(models.final, np.array([], int)), folds)


def held_out_assessments(folds: list[Fold], photos: np.ndarray) -> list[Assessment]:
    """The assessment of each voted photo, by the model that has not seen it."""
    found: dict[int, Assessment] = {}
    for model, held_out in folds:
        found.update(zip(held_out.tolist(), model.assess(photos[held_out]), strict=True))
    return [found[row] for row in range(len(photos))]


def _scores(fold: Fold, sources: TrainingData) -> Row:
    shares = sources.shares[fold.held_out]
    assessments = fold.model.assess(sources.voted[fold.held_out])
    p_private = np.array([x.p_private for x in assessments])
    is_flagged = np.array([bool(x.reasons) for x in assessments])
    decided = shares != 0.5
    return {
        "auc": float(roc_auc_score(shares[decided] > 0.5, p_private[decided])),
        "private_flagged": float(is_flagged[shares > 0.5].mean()),
        "public_flagged": float(is_flagged[shares < 0.5].mean()),
    }


def _train_and_save(run: Run, sources: TrainingData, settings: PixelSettings) -> Row:
    def journal(name: str) -> Journal:  # A training takes seconds, so it keeps no checkpoints.
        return Journal(name, write_curve=functools.partial(run.write_curve, {"model": name}))

    final, folds = finish(train_models(sources, settings, journal), sources, settings)
    run.save_model("model", final.to_files())
    rows = [{"fold": number} | _scores(fold, sources) for number, fold in enumerate(folds, start=1)]
    return {
        "rows": rows,
        "thresholds": final.thresholds._asdict(),
        "doubts": _doubts(folds, sources),
    }


def _doubts(folds: list[Fold], sources: TrainingData) -> list[str]:
    decided = sources.shares != 0.5
    private = sources.shares[decided] > 0.5
    p_private = np.array([x.p_private for x in held_out_assessments(folds, sources.voted)])[decided]
    return doubts.of_counts("test", private) + doubts.of_model("the model", private, p_private)


def run(config: Any, workdir: files.PathLike) -> Row:
    """Trains the scene model into `workdir/model`, and returns the content of `results.json`.

    Args:
        config: A `PixelSettings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
    """
    settings = from_config(PixelSettings, config)
    settings = files.with_absolute_paths(settings, "votes", "harmless", "concepts")
    data = files.with_absolute_paths(settings.data, "path", "labels_path", "more_tags")
    settings = dataclasses.replace(settings, data=data)
    check_run(workdir, "pixels", settings)
    sources = load_sources(settings)
    with open_run(workdir, "pixels", settings, sources.digests, parallel.describe_devices()) as run:
        trained = run.stage("training", lambda: _train_and_save(run, sources, settings))
        sizes = {
            "tagged": len(sources.tagged.labels),
            "voted": len(sources.voted),
            "harmless": len(sources.harmless),
        }
        dataset = files.local(settings.votes).name or "dipa2"
        results = run.write_results(
            dataset,
            trained["rows"],
            trained.get("doubts", ()),
            thresholds=trained["thresholds"],
            sizes=sizes,
        )
        run.write_report(report.render)
    return results
