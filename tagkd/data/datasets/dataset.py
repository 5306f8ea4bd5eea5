"""A privacy data set, its settings, and the making of its splits."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.core.settings import check_range
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.joining import DataFiles
from tagkd.data.datasets.splits import Split, complete_split
from tagkd.data.labels import UNLABELLED
from tagkd.data.options import TableOptions


@dataclasses.dataclass(frozen=True)
class DataSettings(TableOptions):
    """Which photos to learn from."""

    name: str = "sample"  # One of `DATASETS`.
    path: str = ""  # The user's own table, which takes the place of `name`.
    validation_path: str = ""  # Tables like `path`, with the photos of these two parts.
    test_path: str = ""
    labels_path: str = ""  # A table of ids and labels, if `path` has none.
    more_tags: tuple[str, ...] = ()  # Tables of further tags, joined by id.
    only_with_more_tags: bool = False  # Keep just the photos that those tables list.
    scores_path: str = ""  # A table of ids, each with another model's probability of private.
    scores_column: str = ""  # That column, if it is not `p_private`. Alone, it is one of `path`.
    features_path: str = ""  # A .npz of `features` and `ids`, or a .npy in the photos' order.
    fresh_splits: bool = False  # Draw every split, even where the data has its own.
    grouped: bool = True  # A drawn part takes whole groups: a `group` column's, or equal tags.
    validation_fraction: float = 0.15
    test_fraction: float = 0.15

    def __post_init__(self) -> None:
        check_range(self, "validation_fraction", "test_fraction", above=True, below=0.5)
        for name in ("labels_path", "validation_path", "test_path", "as_text"):
            require(self.path or not getattr(self, name), f"data.{name} needs data.path beside it")
        require(
            self.path or self.scores_path or not self.scores_column,
            "data.scores_column needs data.path or data.scores_path beside it",
        )

    def reads(self, role: str) -> bool:
        """A column of groups matters only to splits that keep them."""
        return role != "group" or self.grouped

    @property
    def has_more_tags(self) -> bool:
        """Whether photos get further tags than their own."""
        return bool(self.more_tags) or (self.name == "picalert_deep" and not self.path)

    @property
    def part_paths(self) -> dict[str, str]:
        """The tables of the parts that have their own."""
        parts = {"validation": self.validation_path, "test": self.test_path}
        return {part: path for part, path in parts.items() if path}

    def sources(self, path: str, options: TableOptions, labels_path: str = "") -> DataFiles:
        """Those files, with the further tags and parts that these settings name."""
        return DataFiles(
            path, options, labels_path, self.more_tags, self.only_with_more_tags, self.part_paths
        )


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


def make_split(dataset: Dataset, number: int, settings: DataSettings, seed: int) -> Split:
    """Split `number`: the data's own where it has one, or else drawn from `seed` and `number`."""
    labels = dataset.photos.labels
    given = dataset.given_splits.get(number)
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
    # Published splits part photos at random, so their validation photos are drawn alike.
    groups = dataset.photos.group_numbers() if settings.grouped and not dataset.published else None
    return complete_split(given or {"train": labelled}, labels, sizes, rng, groups)
