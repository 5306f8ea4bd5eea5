"""By how much one model beats another on the same test photos, with 95% intervals."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import metrics

# From how often each photo was drawn [..., photos], to scores [...] by name.
Scorer = Callable[[np.ndarray], Mapping[str, np.ndarray]]

_DRAWS = 2000
_COUNTS_AT_ONCE = 2_000_000


class Tested(NamedTuple):
    """One trained model on its test photos."""

    split: int
    ids: Sequence[str] | np.ndarray
    score: Scorer
    seed: int | None = None


@dataclasses.dataclass(frozen=True)
class Difference:
    """A mean difference, with each interval that its trainings allow."""

    mean: float
    over_photos: metrics.Interval | None = None  # It leaves out the noise of training.
    over_splits: metrics.Interval | None = None
    over_seeds: metrics.Interval | None = None  # On one split. It includes `over_photos`, if any.

    @property
    def with_training(self) -> metrics.Interval | None:
        """The interval that includes the noise of training."""
        return self.over_splits or self.over_seeds


def difference(name: str, ours: Sequence[Tested], theirs: Sequence[Tested]) -> Difference:
    """The mean of our score `name` minus that of theirs. Both have the same splits and photos."""
    our_scores, their_scores = (_by_split_and_seed(name, side) for side in (ours, theirs))
    mean = _mean(our_scores) - _mean(their_scores)
    photos = metrics.Interval(mean, *_bootstrap(name, ours, theirs))
    if len(our_scores) > 1:
        gains = [_mean({k: our_scores[k]}) - _mean({k: their_scores[k]}) for k in our_scores]
        return Difference(mean, photos, over_splits=metrics.t_interval(gains))
    ((our_seeds,), (their_seeds,)) = (our_scores.values(), their_scores.values())
    if len(our_seeds) < 2 or our_seeds.keys() != their_seeds.keys():
        return Difference(mean, photos)
    # The luck of the photos and that of the seeds are independent, so their squares add.
    half = metrics.t_interval([our_seeds[k] - their_seeds[k] for k in our_seeds]).high - mean
    low = mean - np.hypot(half, mean - photos.low)
    high = mean + np.hypot(half, photos.high - mean)
    return Difference(mean, photos, over_seeds=metrics.Interval(mean, float(low), float(high)))


def _by_split_and_seed(name: str, side: Sequence[Tested]) -> dict[int, dict[int | None, float]]:
    scores: dict[int, dict[int | None, float]] = {}
    for tested in side:
        score = float(tested.score(np.ones(len(tested.ids)))[name])
        scores.setdefault(tested.split, {})[tested.seed] = score
    return scores


def _mean(scores: Mapping[int, Mapping[int | None, float]]) -> float:
    return float(np.mean([score for seeds in scores.values() for score in seeds.values()]))


def _bootstrap(name: str, ours: Sequence[Tested], theirs: Sequence[Tested]) -> tuple[float, float]:
    """A photo that several splits share is drawn once for all of them."""
    photos = np.unique(np.concatenate([tested.ids for tested in ours]))
    sides = [[(x.score, np.searchsorted(photos, x.ids)) for x in side] for side in (ours, theirs)]
    rng = np.random.default_rng(0)
    at_once = max(_COUNTS_AT_ONCE // len(photos), 1)
    samples = []
    for start in range(0, _DRAWS, at_once):
        draws = rng.integers(len(photos), size=(min(at_once, _DRAWS - start), len(photos)))
        counts = np.array([np.bincount(draw, minlength=len(photos)) for draw in draws], float)
        first, second = (
            np.mean([score(counts[:, places])[name] for score, places in side], axis=0)
            for side in sides
        )
        samples.append(first - second)
    low, high = np.quantile(np.concatenate(samples), [0.025, 0.975])
    return float(low), float(high)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Of counts. A draw may lack a class, whose scores are then 0."""
    return above / np.maximum(below, 1)


def privacy_scorer(labels: np.ndarray, log_odds: np.ndarray, tuned: np.ndarray) -> Scorer:
    """`metrics.scores` of photos that repeat. `tuned` has the decisions at the tuned threshold."""
    private = labels == 1
    order = np.argsort(-log_odds)
    # For each private photo, the place of the last photo that is at least as likely private.
    reach = np.searchsorted(-log_odds[order], -log_odds[private], side="right") - 1

    def f1(counts: np.ndarray, is_true: np.ndarray, is_said: np.ndarray) -> np.ndarray:
        return _ratio(2 * (counts @ (is_true & is_said)), counts @ (1.0 * is_true + is_said))

    def score(counts: np.ndarray) -> dict[str, np.ndarray]:
        f1_private = f1(counts, private, log_odds >= 0)
        f1_public = f1(counts, ~private, log_odds < 0)
        share = _ratio(counts @ private, counts.sum(-1))
        ranked = counts[..., order]
        hits = (ranked * private[order]).cumsum(-1)[..., reach]
        precision = _ratio(hits, ranked.cumsum(-1)[..., reach])
        return {
            "f1_private": f1_private,
            "f1_public": f1_public,
            "f1_overall": share * f1_private + (1 - share) * f1_public,
            "f1_macro": (f1_private + f1_public) / 2,
            "f1_private_tuned": f1(counts, private, tuned),
            "average_precision": _ratio(
                (counts[..., private] * precision).sum(-1), counts @ private
            ),
        }

    return score


def accuracy_scorer(labels: np.ndarray, is_right: np.ndarray) -> Scorer:
    """The accuracy of photos that repeat, and the mean accuracy of the classes that were drawn."""
    members = labels[:, None] == np.unique(labels)

    def score(counts: np.ndarray) -> dict[str, np.ndarray]:
        sizes = counts @ members
        right = (counts * is_right) @ members
        return {
            "accuracy": _ratio(right.sum(-1), sizes.sum(-1)),
            "balanced_accuracy": _ratio(_ratio(right, sizes).sum(-1), (sizes > 0).sum(-1)),
        }

    return score
