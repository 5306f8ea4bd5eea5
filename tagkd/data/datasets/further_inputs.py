"""Gives the photos of a data set the scores and the features that its settings name."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tagkd.core.errors import require, some
from tagkd.data.context import ReadContext
from tagkd.data.datasets.dataset import DataSettings
from tagkd.data.datasets.examples import Examples
from tagkd.data.matching import ByPhoto
from tagkd.data.records import Photo
from tagkd.data.resources.feature_files import read_features
from tagkd.data.resources.score_files import default_column, read_scores


def _scores(photos: Sequence[Photo], settings: DataSettings) -> np.ndarray:
    path = settings.scores_path or settings.path
    context = ReadContext.of(settings)
    column = settings.scores_column or default_column(path, context)
    by_id = read_scores(path, column, context, is_main=path == settings.path)
    for part, own in settings.part_paths.items() if not settings.scores_path else ():
        numbered = dataclasses.replace(context, row_prefix=f"{part} ")
        by_id |= read_scores(own, column, numbered, is_main=True)
    table = ByPhoto(by_id)
    absent = [photo.id for photo in photos if table.id_of(photo) is None]
    require(
        not absent,
        f"{path} has no score for {len(absent):,} photos: {some(absent)}; "
        f"its ids are {some(by_id)}",
    )
    return np.array([table.get(photo) for photo in photos])


def examples_of(photos: Sequence[Photo], settings: DataSettings) -> Examples:
    """`photos` as columns. Every one must have the scores and features that the settings name."""
    examples = Examples.of(photos)
    inputs = examples.inputs
    if settings.scores_path or settings.scores_column:
        inputs = dataclasses.replace(inputs, scores=_scores(photos, settings))
    if settings.features_path:
        inputs = dataclasses.replace(inputs, features=read_features(settings.features_path, photos))
    return dataclasses.replace(examples, inputs=inputs)
