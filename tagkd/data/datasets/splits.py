"""Training, validation and test parts that keep the share of each class."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from tagkd.core.errors import require
from tagkd.data.labels import LABEL_NAMES

PARTS = ("train", "validation", "test")
MIN_PER_CLASS = 5


@dataclasses.dataclass(frozen=True)
class Split:
    """The indices of the photos in each part."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def take_stratified(
    indices: np.ndarray, labels: np.ndarray, count: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Parts `indices` into about `count` and the rest. Both get each class that has two photos."""
    taken = []
    for label in np.unique(labels[indices]):
        members = rng.permutation(indices[labels[indices] == label])
        share = round(count * len(members) / len(indices))
        taken.append(members[: min(max(share, 1), len(members) - 1)])
    chosen = np.sort(np.concatenate(taken))
    return chosen, np.setdiff1d(indices, chosen)


def complete_split(
    given: Mapping[str, np.ndarray],
    labels: np.ndarray,
    sizes: Mapping[str, float],
    rng: np.random.Generator,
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
    for name in missing:
        parts[name], parts["train"] = take_stratified(parts["train"], labels, sizes[name], rng)
    for name in PARTS:
        for label, label_name in enumerate(LABEL_NAMES):
            require(label in labels[parts[name]], f"the {name} part has no {label_name} photo")
    return Split(**parts)
