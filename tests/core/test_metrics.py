import numpy as np
import pytest
import sklearn.metrics

from tagkd.core import metrics


def test_f1_scores_match_a_hand_count():
    scores = metrics.f1_scores(np.array([1, 1, 0, 0, 0]), np.array([1, 0, 1, 0, 0]))
    assert scores == pytest.approx(
        {"f1_private": 0.5, "f1_public": 2 / 3, "f1_overall": 0.6, "f1_macro": 7 / 12}
    )


def test_the_best_threshold_is_as_good_as_any():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    log_odds = (labels + rng.normal(size=200)).round(1)  # With ties.
    best = max(sklearn.metrics.f1_score(labels, log_odds >= cut) for cut in set(log_odds))
    threshold = metrics.best_threshold(labels, log_odds)
    assert metrics.scores(labels, log_odds, threshold)["f1_private_tuned"] == pytest.approx(best)


def test_temperature_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, 20_000)
    labels = (rng.logistic(size=20_000) < log_odds).astype(int)
    assert metrics.fit_temperature(labels, 3 * log_odds) == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("log_odds", [[1, 1, 1, -1, -1, -1], [-1, -1, -1, 1, 1, 1]])
def test_six_photos_make_probabilities_neither_certain_nor_flat(log_odds):
    temperature = metrics.fit_temperature(np.array([1, 1, 1, 0, 0, 0]), np.array(log_odds))
    assert 0.5 < temperature < 2 and (temperature < 1) == (log_odds[0] > 0)


def test_t_interval_matches_the_table():
    interval = metrics.t_interval([1, 2, 3, 4, 5])
    assert (interval.mean, interval.high - 3) == pytest.approx((3, 2.776 * 0.5**0.5), rel=1e-3)


def test_a_tie_between_thresholds_ends_alike_in_either_precision():
    rng = np.random.default_rng(0)
    for _ in range(300):
        labels, log_odds = rng.random(24) < 0.25, rng.normal(size=24).astype(np.float32)
        labels[0] = True
        in_float64 = metrics.best_threshold(labels, log_odds.astype(np.float64))
        assert metrics.best_threshold(labels, log_odds) == in_float64
