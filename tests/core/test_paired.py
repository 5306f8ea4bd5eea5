import numpy as np
import pytest
import scipy.stats
import sklearn.metrics

from tagkd.core import metrics, paired

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=300)


def trained(split, seed, skill, noise):
    log_odds = skill * (2 * LABELS - 1) + np.random.default_rng(noise).normal(size=300)
    scorer = paired.privacy_scorer(LABELS, log_odds, log_odds >= 0)
    return paired.Tested(split, np.arange(300), scorer, seed)


def f1_of(tested):
    return tested.score(np.ones(300))["f1_private"]


def test_the_scorers_equal_the_scores_of_the_repeated_photos():
    counts = RNG.integers(3, size=(2, 300))
    log_odds = np.round(LABELS + RNG.normal(size=300), 1)  # With ties.
    is_right = RNG.random(300) < 0.7
    scores = paired.privacy_scorer(LABELS, log_odds, log_odds >= 0.4)(counts)
    accuracies = paired.accuracy_scorer(LABELS, is_right)(counts)
    for row, own in enumerate(counts):
        labels = LABELS.repeat(own)
        expected = metrics.scores(labels, log_odds.repeat(own), 0.4)
        assert {name: x[row] for name, x in scores.items()} == pytest.approx(expected)
        macro = sklearn.metrics.f1_score(labels, log_odds.repeat(own) >= 0, average="macro")
        assert expected["f1_macro"] == pytest.approx(macro)
        said = np.where(is_right, LABELS, 1 - LABELS).repeat(own)
        balanced = sklearn.metrics.balanced_accuracy_score(labels, said)
        assert accuracies["balanced_accuracy"][row] == pytest.approx(balanced)
        assert accuracies["accuracy"][row] == pytest.approx(np.mean(said == labels))


def test_photos_shared_by_splits_do_not_narrow_the_interval_over_photos():
    ours, theirs = trained(1, None, 1.5, 1), trained(1, None, 0.5, 2)
    once = paired.difference("f1_private", [ours], [theirs])
    twice = paired.difference("f1_private", *([x, x._replace(split=2)] for x in (ours, theirs)))
    assert once.mean == pytest.approx(f1_of(ours) - f1_of(theirs))
    assert 0 < once.over_photos.low < once.mean < once.over_photos.high
    assert twice.over_photos == once.over_photos
    assert once.with_training is None and twice.with_training is twice.over_splits


def test_seeds_widen_the_interval_by_the_noise_of_training():
    ours = [trained(1, seed, skill, seed) for seed, skill in enumerate((0.6, 1.0, 1.6))]
    theirs = [trained(1, seed, 1.0, 9) for seed in range(3)]
    found = paired.difference("f1_private", ours, theirs)
    gains = [f1_of(x) - f1_of(y) for x, y in zip(ours, theirs, strict=True)]
    of_seeds = scipy.stats.ttest_1samp(gains, 0).confidence_interval().high - np.mean(gains)
    of_photos = found.over_photos.high - found.mean
    assert found.with_training.high == pytest.approx(np.mean(gains) + np.hypot(of_seeds, of_photos))
    assert paired.difference("f1_private", ours, theirs[:1]).with_training is None
