"""The job of `tagkd predict` with an image classifier: the likeliest class of each photo."""

from collections.abc import Iterable
from typing import IO

import numpy as np

from tagkd.active.classifier import ImageClassifier
from tagkd.core.console import log
from tagkd.core.errors import look_up, require
from tagkd.data import albums
from tagkd.data.context import ReadContext
from tagkd.data.resources.feature_files import read_feature_file
from tagkd.inference.predict import PredictRequest
from tagkd.media import paths
from tagkd.reports import row_formats

_FIELDS = ("id", "label", "probability")


def _rows(
    classifier: ImageClassifier, ids: Iterable[str], features: np.ndarray
) -> list[tuple[str, str, float]]:
    return [
        (identifier, classifier.classes[p.argmax()], round(float(p.max()), 6))
        for identifier, p in zip(ids, classifier.probabilities(features), strict=True)
    ]


def classify_features(request: PredictRequest, feature_file: str, output: IO[str]) -> None:
    """Writes the likeliest class of each row of a file, under its id or else its number."""
    write = look_up("format", request.format, row_formats.FORMATS)
    require(not request.paths, "--features takes the place of the photos; give it no inputs")
    features, ids = read_feature_file(feature_file)
    require(len(features), f"{feature_file} has no rows")
    if ids is None:
        log.info("%s has no ids, so its rows are numbered from 0", feature_file)
        ids = [str(row) for row in range(len(features))]
    classifier = ImageClassifier.load(request.model or "")
    write(_FIELDS, _rows(classifier, map(paths.as_text, ids), features), output)
    log.info("%s classified", f"{len(ids):,}")


def classify_images(request: PredictRequest, output: IO[str]) -> None:
    """Writes the likeliest class of each photo file. This needs JAX, and the image network."""
    write = look_up("format", request.format, row_formats.FORMATS)
    require(request.paths, "an image classifier takes photos and folders of photos, not --tags")
    context = ReadContext.lenient(request.options)
    photos = albums.photos_among(request.paths, context)
    files = [photo.path for photo in photos if photo.path]
    classifier = ImageClassifier.load(request.model or "")
    require(
        classifier.backbone,
        f"{request.model} learnt from features in a file, so it cannot read photos; "
        "give such features as --features=FILE",
    )

    from tagkd.features.images import extract_features
    from tagkd.models.backbones import load_backbone
    from tagkd.training import parallel, runtime

    runtime.prepare()
    dtype = parallel.compute_dtype("auto")
    found = extract_features(
        photos, load_backbone(classifier.backbone, classifier.image_size, dtype)
    )
    ids = [paths.as_text(files[index]) for index in found.kept]
    write(_FIELDS, _rows(classifier, ids, found.features), output)
    skipped = len(found.skipped) + len(context.skipped.left_out)
    log.info("%s classified, %s skipped", f"{len(ids):,}", f"{skipped:,}")
