"""Reasons not to trust a result: too few photos behind it, or a model that has learnt nothing."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import scipy.stats

from tagkd.core.errors import some
from tagkd.runs import predictions
from tagkd.runs.folder import Row, Run
from tagkd.runs.trainings import Training

FEWEST_OF_TWO_CLASSES = 20  # A recall from 20 photos has a standard error of up to 0.11.
FEWEST_OF_ANY_CLASS = 5
_MOST_OVERLAP = 0.05
_MOST_NEAR_OVERLAP = 0.25
_LEVEL = 0.05  # Of the one-sided tests against chance.
_AT_STAKE = {
    "validation": "the thresholds, the calibration and all else that was chosen on it are rough",
    "test": "the scores are rough",
}


def of_counts(part: str, private: np.ndarray) -> list[str]:
    """Of the "validation" or the "test" photos, whose labels are 1 for `private`."""
    counts = {"private": int(private.sum()), "public": int(len(private) - private.sum())}
    if min(counts.values()) >= FEWEST_OF_TWO_CLASSES:
        return []
    return [
        f"the {part} part has only {counts['private']:,} private and {counts['public']:,} public "
        f"photos, so {_AT_STAKE[part]}; label at least {FEWEST_OF_TWO_CLASSES} of each for it"
    ]


def of_model(model: str, private: np.ndarray, p_private: np.ndarray) -> list[str]:
    """Of a privacy model's probabilities for test photos of both classes."""
    if np.ptp(p_private) == 0:
        return [f"{model} gives every test photo the same score"]
    by_class = (p_private[private == 1], p_private[private == 0])
    if scipy.stats.mannwhitneyu(*by_class, alternative="greater").pvalue > _LEVEL:
        return [f"{model} ranks the test photos no better than chance could"]
    says_private = p_private >= 0.5
    if says_private.all() or not says_private.any():
        answer = "private" if says_private.all() else "public"
        return [f"{model} calls every test photo {answer} at a probability of 0.5"]
    return []


def of_overlap(share: float) -> list[str]:
    """Of the share of the test photos that have a twin among the training photos."""
    if share < _MOST_OVERLAP:
        return []
    return [
        f"{share:.0%} of the test photos share their group or their list of tags with a training "
        "photo, so a model can score well by memory; give each album's photos the same part"
    ]


def of_near_overlap(share: float) -> list[str]:
    """Of the share of the test photos that have a near twin among the training photos."""
    if share < _MOST_NEAR_OVERLAP:
        return []
    return [
        f"about {share:.0%} of the test photos have nearly the tags of a training photo, so a "
        "model can score well by memory; name a column of albums or owners as data.group_column"
    ]


def of_groups(groups: np.ndarray) -> list[str]:
    """Of the group of each test photo. Twins add photos, and no certainty."""
    count = len(np.unique(groups))
    if 2 * count > len(groups):
        return []
    return [
        f"the {len(groups):,} test photos are only {count:,} distinct groups or lists of tags, so "
        "the scores are rougher than their intervals over photos say"
    ]


def of_splits(run: Run, trainings: Iterable[Training], overlap: Mapping[str, float]) -> list[str]:
    """Of a run's `predictions.csv` and its overlap by split. A shared doubt is given once."""
    splits_of: dict[str, dict[str, None]] = {}
    for training in trainings:
        split = str(training.split)
        table = predictions.read(run, training.folder)
        tested = table.of_part("test")
        found = of_overlap(overlap.get(split, 0))
        found += of_counts("validation", table.of_part("validation").private)
        found += of_counts("test", tested.private)
        for model, p_private in tested.probabilities.items():
            found += of_model(model, tested.private, p_private)
        for doubt in found:
            splits_of.setdefault(doubt, {})[split] = None
    return [f"split {', '.join(numbers)}: {doubt}" for doubt, numbers in splits_of.items()]


def of_methods(rows: Sequence[Row], classes: Sequence[str], truth: np.ndarray) -> list[str]:
    """Of the rows of an active-learning run, whose held-out photos have the labels `truth`."""
    counts = np.bincount(truth, minlength=len(classes))
    fewest = max(2 * FEWEST_OF_TWO_CLASSES // len(classes), FEWEST_OF_ANY_CLASS)
    found = []
    if small := [name for name, count in zip(classes, counts, strict=True) if count < fewest]:
        found.append(
            f"{len(small)} of {len(classes)} classes have fewer than {fewest} held-out photos "
            f"({some(small)}), so {_AT_STAKE['test']}"
        )
    by_luck = scipy.stats.binom.ppf(1 - _LEVEL, len(truth), counts.max() / len(truth))
    for method, accuracy in _last_accuracies(rows).items():
        if round(accuracy * len(truth)) <= by_luck:
            found.append(f"{method} ends no better than always naming the commonest class could")
    return found


def _last_accuracies(rows: Sequence[Row]) -> Mapping[str, float]:
    """Each method's accuracy with the most labels, as a mean over the seeds."""
    last: dict[str, dict[int, float]] = {}
    for row in sorted(rows, key=lambda row: row["labels"]):
        last.setdefault(row["method"], {})[row["seed"]] = row["accuracy"]
    return {method: float(np.mean(list(by_seed.values()))) for method, by_seed in last.items()}
