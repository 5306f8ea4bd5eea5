"""Which photos are the pool, and which are held out to measure on. No seed changes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import ActiveSettings
from tagkd.core.console import log, report_count
from tagkd.core.errors import require
from tagkd.data.datasets.splits import take_stratified


class Holdout(NamedTuple):
    """Indices of photos."""

    pool: np.ndarray
    held_out: np.ndarray


def split_photos(
    ids: Sequence[str], parts: Sequence[str], labels: np.ndarray, settings: ActiveSettings
) -> Holdout:
    """Follows the data's own `parts` where it has them, and otherwise draws by class."""
    train = np.flatnonzero(np.isin(parts, ("train", "")))
    test = np.flatnonzero(np.isin(parts, "test"))
    validation = np.flatnonzero(np.isin(parts, "validation"))

    unlabelled = [ids[index] for index in (*test, *validation) if labels[index] == NO_LABEL]
    report_count("held-out photos left out for want of a label", unlabelled)
    test = test[labels[test] != NO_LABEL]
    validation = validation[labels[validation] != NO_LABEL]
    if not len(test) and len(validation):
        log.warning("the data has no labelled test part, so its validation part serves as one")
        test, validation = validation, test

    rng = np.random.default_rng(0)

    def hold_out(photos: np.ndarray, given: np.ndarray) -> Holdout:
        if len(given):
            return Holdout(photos, given)
        return _draw(photos, labels, settings.data.test_fraction, rng)

    split = hold_out(train, test)
    if settings.evaluate_on == "validation":  # The test photos then go unused.
        split = hold_out(split.pool, validation)
    classes = set(labels[split.pool]) - {NO_LABEL}
    require(len(classes) > 1, "the training photos have fewer than two classes")
    return split


def make_rare(split: Holdout, members: np.ndarray, share: float) -> Holdout:
    """Drops `members` [photos] from the pool until they are a `share` of it, but keeps one."""
    own = split.pool[members[split.pool]]
    kept = max(1, round(share / (1 - share) * (len(split.pool) - len(own))))
    dropped = np.random.default_rng(0).permutation(own)[kept:]
    return Holdout(np.setdiff1d(split.pool, dropped), split.held_out)


def _draw(
    photos: np.ndarray, labels: np.ndarray, share: float, rng: np.random.Generator
) -> Holdout:
    """Holds out a `share` of the labelled `photos` of each class."""
    labelled = photos[labels[photos] != NO_LABEL]
    require(len(labelled) > len(set(labels[labelled])), "too few labelled photos to hold some out")
    held_out, _ = take_stratified(labelled, labels, share * len(labelled), rng)
    return Holdout(np.setdiff1d(photos, held_out), held_out)
