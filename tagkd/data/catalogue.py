"""The privacy data sets, by name or by path, and their splits."""

import dataclasses
import pathlib
from collections.abc import Callable, Mapping

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import look_up, require, some
from tagkd.core.settings import check_range
from tagkd.data.datasets import picalert
from tagkd.data.datasets.examples import Examples, read_examples
from tagkd.data.datasets.splits import PARTS, Split, complete_split
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records
from tagkd.data.streams import display_name

SAMPLE = pathlib.Path(__file__).with_name("datasets") / "sample.csv"


@dataclasses.dataclass(frozen=True)
class DataSettings(TableOptions):
    """Which photos to learn from."""

    name: str = "sample"  # One of `DATASETS`.
    path: str = ""  # The user's own table, which takes the place of `name`.
    labels_path: str = ""  # A table of ids and labels, if `path` has none.
    more_tags: tuple[str, ...] = ()  # Tables of further tags, joined by id.
    only_with_more_tags: bool = False  # Keep just the photos that those tables list.
    fresh_splits: bool = False  # Draw every split, even where the data has its own.
    validation_fraction: float = 0.15
    test_fraction: float = 0.15

    def __post_init__(self) -> None:
        check_range(self, "validation_fraction", "test_fraction", above=True, below=0.5)
        require(self.path or not self.labels_path, "data.labels_path needs data.path beside it")


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Photos, and any splits that came with them."""

    name: str
    photos: Examples
    given_splits: Mapping[int, Mapping[str, np.ndarray]]
    published: bool = False  # Whether the given splits are the only ones.
    validation_size: int = 0  # For the given splits; 0 means the configured fraction.

    def describe(self) -> str:
        """Its name and the size of each class."""
        unlabelled, public, private = np.bincount(self.photos.labels + 1, minlength=3)
        return f"{self.name}: {private:,} private, {public:,} public, {unlabelled:,} unlabelled"


def _read(settings: DataSettings, path: str, options: TableOptions, labels: str = "") -> Examples:
    return read_examples(path, options, labels, settings.more_tags, settings.only_with_more_tags)


def _sample(settings: DataSettings) -> Dataset:
    return Dataset("sample", _read(settings, str(SAMPLE), TableOptions()), {})


def _picalert_photos(settings: DataSettings, folder: pathlib.Path) -> Examples:
    tags, labels = str(folder / picalert.TAGS), str(folder / picalert.LABELS)
    return _read(settings, tags, TableOptions(headerless=True), labels)


def _picalert(settings: DataSettings) -> Dataset:
    folder = picalert.locate()
    photos = _picalert_photos(settings, folder)

    def members(number: int, part: str) -> np.ndarray:
        path = str(folder / picalert.split_file(number, part))
        listed = {record.id for record in read_records(path, required=("id",))}
        return np.flatnonzero([identifier in listed for identifier in photos.ids])

    given = {k: {part: members(k, part) for part in ("train", "test")} for k in picalert.SPLITS}
    return Dataset("picalert", photos, given, True, picalert.VALIDATION_SIZE)


def _picalert_deep(settings: DataSettings) -> Dataset:
    """The photos that have deep tags too. They fall unevenly on the published splits."""
    more = (str(picalert.locate_deep_tags()), *settings.more_tags)
    both = dataclasses.replace(settings, more_tags=more, only_with_more_tags=True)
    return Dataset("picalert_deep", _picalert_photos(both, picalert.locate()), {})


def _own(settings: DataSettings) -> Dataset:
    photos = _read(settings, settings.path, settings, settings.labels_path)
    parts, labelled = np.array(photos.parts), photos.labels != UNLABELLED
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
    "picalert": _picalert,
    "picalert_deep": _picalert_deep,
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


def make_split(dataset: Dataset, number: int, settings: DataSettings, seed: int) -> Split:
    """Split `number`: the data's own where it has one, or else drawn from `seed` and `number`."""
    labels, given = dataset.photos.labels, dataset.given_splits.get(number)
    require(
        given or not dataset.published,
        f"{dataset.name} has the splits {list(dataset.given_splits)}, not {number}",
    )
    labelled = np.flatnonzero(labels != UNLABELLED)
    sizes = {
        "validation": dataset.validation_size or settings.validation_fraction * len(labelled),
        "test": settings.test_fraction * len(labelled),
    }
    if dataset.given_splits and not dataset.published:
        for part in sizes:
            if not given or not len(given[part]):
                log.warning("split %d: the file gives no %s part, so it is drawn", number, part)
    rng = np.random.default_rng([seed, number])
    return complete_split(given or {"train": labelled}, labels, sizes, rng)
