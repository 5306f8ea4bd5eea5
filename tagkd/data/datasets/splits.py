"""Training, validation and test parts that keep the share of each class."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.core.errors import require
from tagkd.data.cleaning import Tags
from tagkd.data.labels import LABEL_NAMES

PARTS = ("train", "validation", "test")
MIN_PER_CLASS = 5

_COMPARED_PHOTOS = 200
_NEAR_TAGS = 3
_NEAR_SHARE = 0.6  # Of the tags that either photo has.


@dataclasses.dataclass(frozen=True)
class Split:
    """The indices of the photos in each part."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def _first_of_each(indices: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first photo of each group among `indices`, in their order, and each group's size."""
    _, firsts, sizes = np.unique(groups[indices], return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return indices[firsts[order]], sizes[order]


def take_stratified(
    indices: np.ndarray,
    labels: np.ndarray,
    count: float,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Parts `indices` into about `count` and the rest. Both get each class that has two groups.

    Photos with one number in `groups` stay together, and count as of their first photo's class.
    """
    groups = np.arange(len(labels)) if groups is None else groups
    firsts, sizes = _first_of_each(indices, groups)
    taken = []
    for label in np.unique(labels[firsts]):
        drawn = rng.permutation(np.flatnonzero(labels[firsts] == label))
        share = max(round(count * sizes[drawn].sum() / len(indices)), 1)
        drawn = drawn[np.argsort(sizes[drawn] > share, kind="stable")]  # The too large come last.
        fitting = np.searchsorted(sizes[drawn].cumsum() - sizes[drawn] / 2, share)
        taken.append(firsts[drawn[: min(max(fitting, 1), len(drawn) - 1)]])
    chosen = np.sort(indices[np.isin(groups[indices], groups[np.concatenate(taken)])])
    return chosen, np.setdiff1d(indices, chosen)


def overlap(split: Split, groups: np.ndarray) -> float:
    """The share of the test photos that are in one group with a training photo."""
    return float(np.isin(groups[split.test], groups[split.train]).mean())


def near_overlap(split: Split, tags: Sequence[Tags]) -> float:
    """The share of some test photos whose several tags are mostly those of one training photo."""
    from sklearn.preprocessing import MultiLabelBinarizer  # `predict` starts sooner without it.

    tested = split.test[:: 1 + len(split.test) // _COMPARED_PHOTOS]
    lists = [tags[index] for index in (*tested, *split.train)]
    rows = MultiLabelBinarizer(sparse_output=True).fit_transform(lists)
    sizes = np.diff(rows.indptr)
    shared = (rows[: len(tested)] @ rows[len(tested) :].T).tocoo()
    union = sizes[shared.row] + sizes[len(tested) + shared.col] - shared.data
    is_near = (shared.data >= _NEAR_TAGS) & (shared.data >= _NEAR_SHARE * union)
    return len(np.unique(shared.row[is_near])) / len(tested)


def complete_split(
    given: Mapping[str, np.ndarray],
    labels: np.ndarray,
    sizes: Mapping[str, float],
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> Split:
    """Keeps the `given` parts, and draws any other, of the given size, out of the training part."""
    parts = dict(given)
    require(len(parts.get("train", ())), "no labelled photo is in the train part of the split")
    missing = [name for name in ("test", "validation") if not len(parts.get(name, ()))]
    for label, count in enumerate(np.bincount(labels[parts["train"]], minlength=2)):
        require(
            count >= MIN_PER_CLASS or not missing,
            f"too few rows to split: {count} are {LABEL_NAMES[label]}, "
            f"and each class needs at least {MIN_PER_CLASS}",
        )
    if missing and groups is not None:
        _require_groups(labels[_first_of_each(parts["train"], groups)[0]])
    for name in missing:
        rest = parts["train"]
        parts[name], parts["train"] = take_stratified(rest, labels, sizes[name], rng, groups)
    for name in PARTS:
        for label, label_name in enumerate(LABEL_NAMES):
            require(label in labels[parts[name]], f"the {name} part has no {label_name} photo")
    return Split(**parts)


def _require_groups(labels: np.ndarray) -> None:
    for name, count in zip(LABEL_NAMES, np.bincount(labels, minlength=2), strict=True):
        require(
            count >= len(PARTS),
            f"too few groups to split: the {name} photos have {count} distinct groups or lists of "
            "tags, and each part needs its own; --config.data.grouped=False lets parts share them",
        )
