"""How far scores would move on other photos of the same kind. Intervals are of 95%."""

from collections.abc import Mapping

import numpy as np
import scipy.stats

from tagkd.core.errors import some
from tagkd.core.paired import Scorer
from tagkd.runs import doubts
from tagkd.runs.folder import Row

_DRAWS = 1000


def bootstrap(score: Scorer, classes: np.ndarray) -> dict[str, list[float]]:
    """The percentile interval of each score, over draws of the photos with replacement.

    Each class keeps its size, so that no draw lacks one.
    """
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(classes == name) for name in np.unique(classes)]
    samples = []
    for _ in range(_DRAWS):
        drawn = np.concatenate([rng.choice(group, len(group)) for group in groups])
        samples.append(score(np.bincount(drawn, minlength=len(classes))))
    return {
        name: np.quantile([sample[name] for sample in samples], [0.025, 0.975]).tolist()
        for name in samples[0]
    }


def share(hits: np.ndarray) -> Row:
    """How many of some photos are `hits`, with Wilson's interval, which holds at none and all."""
    count = int(hits.sum())
    if not len(hits):
        return {"count": 0, "of": 0, "share": None, "interval": None}
    low, high = scipy.stats.binomtest(count, len(hits)).proportion_ci(method="wilson")
    interval = [float(low), float(high)]
    return {"count": count, "of": len(hits), "share": count / len(hits), "interval": interval}


def notes_on_size(sizes: Mapping[str, int]) -> list[str]:
    """A warning, if any class has too few photos to measure on."""
    fewest = max(2 * doubts.FEWEST_OF_TWO_CLASSES // max(len(sizes), 2), doubts.FEWEST_OF_ANY_CLASS)
    small = [f"{name}: {size}" for name, size in sizes.items() if 0 < size < fewest]
    if not small:
        return []
    return [
        f"Do not trust these figures or their intervals: each class needs {fewest} or more photos, "
        f"and some have fewer ({some(small)})."
    ]
