"""What `scan` says of labelled photos: its decisions, what they cost, and each kind's part."""

import dataclasses
import os
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from tagkd.core.console import progress
from tagkd.core.errors import require
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.records import Photo
from tagkd.runs.folder import Row
from tagkd.scan.policy import Decision
from tagkd.scan.scanner import Scanner
from tagkd.studies.evaluation import labelled, privacy, uncertainty
from tagkd.studies.evaluation.request import EvaluateRequest, Evaluation

_HEADER = ("id", "label", "p_private", "decision", "kinds")
_FOR_TAG_MODELS = ("recall", "features", "scores", "scores_column")


def measure(request: EvaluateRequest) -> Evaluation:
    """The models alone decide: no verdict or rule of a workdir counts."""
    for name in _FOR_TAG_MODELS:
        is_unset = getattr(request, name) == getattr(EvaluateRequest, name)
        require(is_unset, f"--{name} is for models of tags, not for a scan")
    source = labelled.read(request)
    photos = [_without_its_label(photo) for photo in source.photos]
    require(any(photo.path for photo in photos), f"{request.source} names no photo's file")
    scanner = Scanner(request.model or None, allow=request.allow or None)
    decisions = []
    with progress("scanning", len(photos), "photos") as bar:
        for group in scanner.judged(photos):
            decisions += [decision for _, decision in group]
            bar.update(len(group))

    labels = np.array([LABEL_NAMES.index(photo.label) for photo in photos])
    outcomes = np.array([decision.outcome for decision in decisions])
    kinds = [sorted({x.kind for x in decision.reasons}) for decision in decisions]
    scores, intervals = _scores(labels, decisions)
    details = {
        "intervals": intervals,
        **privacy.count_decisions(labels, outcomes),
        "kinds": [_of_kind(name, kinds, labels) for name in sorted(set().union(*kinds))],
        "folders": _by_folder(photos, outcomes != "public"),
    }
    sizes = {name: int((labels == label).sum()) for label, name in enumerate(LABEL_NAMES)}
    lines = [
        (photo.id, photo.label, decision.p_private, decision.outcome, ";".join(own))
        for photo, decision, own in zip(photos, decisions, kinds, strict=True)
    ]
    notes = [*uncertainty.notes_on_size(sizes), *source.notes]
    return Evaluation(photos, scores | {"photos": len(photos)}, details, notes, [_HEADER, *lines])


def _without_its_label(photo: Photo) -> Photo:
    """A scan takes a folder named `private` for the owner's word, which here is the answer."""
    folders = os.path.abspath(photo.path).casefold().split(os.sep)[:-1] if photo.path else []
    if "private" not in folders:
        return photo
    return dataclasses.replace(photo, marks=tuple(x for x in photo.marks if x != "hidden"))


def _scores(labels: np.ndarray, decisions: Sequence[Decision]) -> tuple[Row, Row]:
    is_scored = np.array([decision.p_private is not None for decision in decisions])
    labels = labels[is_scored]
    if len(set(labels.tolist())) < 2:
        return {"auc": None}, {}
    p_private = [decision.p_private for decision in decisions if decision.p_private is not None]

    def score(counts: np.ndarray) -> Row:
        return {"auc": float(roc_auc_score(labels, p_private, sample_weight=counts))}

    return score(np.ones(len(labels))), uncertainty.bootstrap(score, labels)


def _of_kind(name: str, kinds: Sequence[list[str]], labels: np.ndarray) -> Row:
    flags = np.array([name in own for own in kinds])
    is_alone = np.array([own == [name] for own in kinds])
    return {
        "kind": name,
        "private": uncertainty.share(flags[labels == 1]),
        "public": uncertainty.share(flags[labels == 0]),
        "private_by_it_alone": int(is_alone[labels == 1].sum()),
        "public_by_it_alone": int(is_alone[labels == 0].sum()),
    }


def _by_folder(photos: Sequence[Photo], is_flagged: np.ndarray) -> list[Row]:
    """A user who sorts photos as `private/passports` and so on gets a figure for each sort."""
    folders = np.array([photo.id.rpartition("/")[0] for photo in photos])
    names = sorted(set(folders.tolist()))
    return [{"folder": x, "flagged": uncertainty.share(is_flagged[folders == x])} for x in names]
