"""A privacy model's scores, its calibration, and the decisions that `predict` makes with it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tagkd.core import metrics, odds, paired
from tagkd.core.calibration import Reliability, calibration_scores
from tagkd.core.errors import require, some
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.records import Photo
from tagkd.data.resources.score_files import default_column
from tagkd.inference.decisions import DECISIONS
from tagkd.inference.extra_inputs import ExtraInputs
from tagkd.inference.predictor import Prediction, Predictor
from tagkd.privacy.model import Calibration
from tagkd.reports.kd import SCORES
from tagkd.runs.folder import Row
from tagkd.studies.evaluation import labelled, uncertainty
from tagkd.studies.evaluation.request import EvaluateRequest, Evaluation

_HEADER = ("id", "label", "p_private", "decision", "private_when_tuned", "tags")


def measure(request: EvaluateRequest) -> Evaluation:
    """Decisions count every labelled photo, and scores those that have a probability."""
    predictor = Predictor(
        request.model or None, request.recall, explain=False, has_more_tags=bool(request.more_tags)
    )
    options = dataclasses.replace(request.options, as_text=predictor.model.as_text)
    request = dataclasses.replace(request, options=options)
    source = labelled.read(request)
    column = request.scores_column
    if request.scores and not column:  # Named, it brings nothing of the owner's word along.
        column = default_column(request.scores, request.context())
    extra = ExtraInputs(request.scores, column, request.features)
    photos = list(extra.added_to(source.photos, predictor, [request.source], request.context()))
    found = list(predictor.stream(photos))
    labels = np.array([LABEL_NAMES.index(photo.label) for photo in photos])
    probabilities = np.array([prediction.p_private for prediction in found], float)
    is_scored = ~np.isnan(probabilities)
    needed = "a score" if "scores" in predictor.model.needs else "a usable tag"
    require(is_scored.any(), f"no labelled photo in {request.source} has {needed}")

    calibration = predictor.model.calibration
    log_odds = odds.all_log_odds(probabilities) * calibration.temperature
    scores, intervals = _scores(labels[is_scored], log_odds[is_scored], calibration.f1_threshold)
    details = {
        "intervals": intervals,
        "calibration": _calibration(labels[is_scored], log_odds[is_scored], calibration),
        "thresholds": predictor.thresholds,
        **count_decisions(labels, np.array([prediction.decision for prediction in found])),
    }
    sizes = {"photos": len(photos), "unscored": int((~is_scored).sum())}
    notes = [*_notes(photos, found, needed), *source.notes]
    lines = _lines(photos, found, log_odds >= calibration.f1_threshold)
    return Evaluation(photos, scores | sizes, details, notes, [_HEADER, *lines])


def _scores(labels: np.ndarray, log_odds: np.ndarray, threshold: float) -> tuple[Row, Row]:
    """`kd`'s scores, and their intervals. With one class, they would mean nothing."""
    if labels.min() == labels.max():
        return dict.fromkeys(SCORES), dict.fromkeys(SCORES)
    scorer = paired.privacy_scorer(labels, log_odds, log_odds >= threshold)
    intervals = uncertainty.bootstrap(scorer, labels)
    return metrics.scores(labels, log_odds, threshold), intervals


def _calibration(labels: np.ndarray, log_odds: np.ndarray, calibration: Calibration) -> Row:
    """That of the probabilities which `predict` gives."""
    probabilities = calibration.probabilities(log_odds)
    bins = dataclasses.asdict(Reliability.of(labels, probabilities))
    return {
        **calibration_scores(labels, log_odds / calibration.temperature),
        "mean_p_private": float(probabilities.mean()),
        "share_private": float(labels.mean()),
        "reliability": {name: sums.tolist() for name, sums in bins.items()},
    }


def count_decisions(labels: np.ndarray, decisions: np.ndarray) -> Row:
    of_private = decisions[labels == 1]
    of_public = decisions[labels == 0]
    counts = {}
    for label, own in (("private", of_private), ("public", of_public)):
        counts[label] = {decision: int((own == decision).sum()) for decision in DECISIONS}
    shares = {
        "private_called_public": uncertainty.share(of_private == "public"),
        "private_not_called_private": uncertainty.share(of_private != "private"),
        "public_called_private": uncertainty.share(of_public == "private"),
        "left_to_a_person": uncertainty.share(np.isin(decisions, ("review", "unknown"))),
    }
    return {"decisions": counts, "shares": shares}


def _notes(photos: Sequence[Photo], found: Sequence[Prediction], needed: str) -> list[str]:
    sizes = dict.fromkeys(LABEL_NAMES, 0)
    unscored = []
    for photo, prediction in zip(photos, found, strict=True):
        if prediction.p_private is None:
            unscored.append(photo.id)
        else:
            sizes[photo.label] += 1
    notes = uncertainty.notes_on_size(sizes)
    for label, size in sizes.items():
        if not size:
            notes.append(
                f"No {label} photo has {needed}. F1 and average precision need both classes, "
                "and the calibration of one class is not to be trusted."
            )
    if unscored:
        notes.append(
            f"Photos without {needed}: {len(unscored):,} ({some(unscored)}). They are "
            "'unknown' among the decisions, and have no part in the scores or the calibration."
        )
    return notes


def _lines(photos: Sequence[Photo], found: Sequence[Prediction], tuned: np.ndarray) -> list[tuple]:
    lines = []
    for photo, said, is_private in zip(photos, found, tuned, strict=True):
        flag = None if said.p_private is None else int(is_private)
        tags = ";".join(photo.tags)
        lines.append((photo.id, photo.label, said.p_private, said.decision, flag, tags))
    return lines
