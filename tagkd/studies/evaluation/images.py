"""An image classifier's accuracy, class by class, and its calibration."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from tagkd.active.classifier import ImageClassifier
from tagkd.core import paired
from tagkd.core.calibration import Reliability
from tagkd.core.errors import require, some
from tagkd.data import albums
from tagkd.data.labels import name_key
from tagkd.data.records import Photo
from tagkd.data.resources.feature_files import read_features
from tagkd.features.images import extract_features
from tagkd.models.backbones import load_backbone
from tagkd.runs.folder import Row
from tagkd.studies.evaluation import uncertainty
from tagkd.studies.evaluation.request import EvaluateRequest, Evaluation
from tagkd.training import parallel

_HEADER = ("id", "label", "predicted", "probability")
_FOR_PRIVACY_MODELS = ("labels_path", "more_tags", "recall", "split")


def measure(request: EvaluateRequest) -> Evaluation:
    """A photo that cannot be read, or whose class the model lacks, counts as a mistake."""
    for name in _FOR_PRIVACY_MODELS:
        is_unset = getattr(request, name) == getattr(EvaluateRequest, name)
        require(is_unset, f"--{name} is for privacy models, not image classifiers")
    classifier = ImageClassifier.load(request.model)
    photos, notes = _read(request, classifier.classes)
    is_read, features = _features(request, classifier, photos)
    probabilities = np.zeros((len(photos), len(classifier.classes)))
    probabilities[is_read] = classifier.probabilities(features)
    confidence = probabilities.max(axis=1)
    predicted = np.where(is_read, np.array(classifier.classes)[probabilities.argmax(axis=1)], "")
    labels = np.array([photo.label for photo in photos])
    right = predicted == labels

    _, classes = np.unique(labels, return_inverse=True)

    score = paired.accuracy_scorer(classes, right)
    reliability = Reliability.of_confidence(confidence[is_read], right[is_read])
    scores = {name: float(value) for name, value in score(np.ones(len(photos))).items()}
    scores["ece"] = reliability.expected_calibration_error
    details = {
        "intervals": uncertainty.bootstrap(score, classes),
        "classes": [_of_class(name, labels, predicted) for name in sorted(set(labels.tolist()))],
    }
    ids = [photo.id for photo in photos]
    unread = [ids[index] for index in np.flatnonzero(~is_read)]
    if unread:
        notes.append(f"Photos that cannot be read are mistakes: {len(unread):,} ({some(unread)}).")
    lines = zip(ids, labels.tolist(), predicted.tolist(), confidence.tolist(), strict=True)
    sizes = {"photos": len(photos), "unread": len(unread)}
    return Evaluation(photos, scores | sizes, details, notes, [_HEADER, *lines])


def _read(request: EvaluateRequest, classes: Sequence[str]) -> tuple[list[Photo], list[str]]:
    """The labelled photos, under the classifier's spellings of their classes; and notes."""
    album = albums.read_album(request.source, request.context(), need_files=not request.features)
    asked = [photo for photo in album if request.part in ("", photo.part)]
    require(asked, f"{request.source} has no {request.part} part")
    spellings = {name_key(name): name for name in classes}
    photos = [
        dataclasses.replace(photo, label=spellings.get(name_key(photo.label), photo.label))
        for photo in asked
        if photo.label
    ]
    require(photos, f"{request.source} has no labels, in a table or as the names of its folders")
    sizes = collections.Counter(photo.label for photo in photos)
    strange = [name for name in sizes if name not in classes]
    require(
        len(strange) < len(sizes),
        f"the model's classes are {some(classes, 6)}, and the labels are {some(strange, 6)}",
    )

    notes = uncertainty.notes_on_size(sizes)
    if absent := [name for name in classes if name not in sizes]:
        notes.append(f"No photo has the model's classes {some(absent)}, so they are not measured.")
    if strange:
        notes.append(f"The model lacks the classes {some(strange)}, so their photos are mistakes.")
    if unlabelled := len(asked) - len(photos):
        notes.append(f"Photos left out for want of a label: {unlabelled:,}.")
    if seen := sum(photo.part == "train" for photo in photos):
        notes.append(
            f"The source marks these photos for training: {seen:,} of {len(photos):,}. Scores are "
            "too high on photos that a model learnt from; --part=test takes the test photos."
        )
    return photos, notes


def _features(
    request: EvaluateRequest, classifier: ImageClassifier, photos: Sequence[Photo]
) -> tuple[np.ndarray, np.ndarray]:
    """Which photos could be read, and the features of those."""
    if request.features:
        return np.ones(len(photos), bool), read_features(request.features, photos)
    require(
        classifier.backbone,
        f"{request.model} learnt from features in a file; give the photos' with --features=FILE",
    )
    dtype = parallel.compute_dtype("auto")
    found = extract_features(
        photos, load_backbone(classifier.backbone, classifier.image_size, dtype)
    )
    return np.isin(np.arange(len(photos)), found.kept), found.features


def _of_class(name: str, labels: np.ndarray, predicted: np.ndarray) -> Row:
    mistakes = collections.Counter(predicted[(labels == name) & (predicted != name)].tolist())
    return {
        "class": name,
        "recall": uncertainty.share(predicted[labels == name] == name),
        "precision": uncertainty.share(labels[predicted == name] == name),
        "taken_for": dict(mistakes.most_common()),
    }
