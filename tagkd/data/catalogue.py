"""The privacy data sets, by name or by path."""

import functools
import pathlib
from collections.abc import Callable, Iterator

import numpy as np

from tagkd.core.errors import look_up, require, some
from tagkd.data.context import ReadContext
from tagkd.data.datasets import picalert
from tagkd.data.datasets.dataset import Dataset, DataSettings
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.further_inputs import examples_of
from tagkd.data.datasets.joining import DataFiles, join
from tagkd.data.datasets.splits import PARTS
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records
from tagkd.data.records import Photo
from tagkd.data.streams import display_name

SAMPLE = pathlib.Path(__file__).with_name("datasets") / "sample.csv"


def _read(path: str, context: ReadContext) -> Iterator[Photo]:
    return read_records(path, context, required=context.required)


def read_examples(sources: DataFiles) -> Examples:
    """The labelled photos of any sources."""
    return Examples.of(join(sources, _read))


def _sample(settings: DataSettings) -> Dataset:
    photos = join(settings.sources(str(SAMPLE), TableOptions()), _read)
    return Dataset("sample", examples_of(photos, settings), {})


def _own(settings: DataSettings) -> Dataset:
    sources = settings.sources(settings.path, settings, settings.labels_path)
    photos = examples_of(join(sources, _read), settings)
    parts = np.array(photos.parts)
    labelled = photos.labels != UNLABELLED
    given = {}
    if any(photos.parts) and not settings.fresh_splits:
        homeless = [photos.ids[i] for i in np.flatnonzero(labelled & (parts == ""))]
        require(
            not homeless,
            f"{settings.path}: {len(homeless)} labelled rows have no split ({some(homeless)}); "
            f"fill them in, or set {settings.flag('fresh_splits')}",
        )
        given[1] = {part: np.flatnonzero(labelled & (parts == part)) for part in PARTS}
    return Dataset(display_name(settings.path), photos, given)


DATASETS: dict[str, Callable[[DataSettings], Dataset]] = {
    "sample": _sample,
    "picalert": functools.partial(picalert.load, read=_read),
    "picalert_deep": functools.partial(picalert.load_deep, read=_read),
}


def load_dataset(settings: DataSettings) -> Dataset:
    """The data that `settings` name. It has both classes."""
    load = _own if settings.path else look_up("data set", settings.name, DATASETS)
    dataset = load(settings)
    labels = dataset.photos.labels
    counts = np.bincount(labels[labels != UNLABELLED], minlength=2)
    require(counts.any(), f"no labelled photo in {dataset.name} has a usable tag")
    require(
        counts.all(),
        f"{dataset.name} has one class only: every label is {LABEL_NAMES[counts.argmax()]}",
    )
    return Dataset(dataset.name, dataset.photos, {}) if settings.fresh_splits else dataset
