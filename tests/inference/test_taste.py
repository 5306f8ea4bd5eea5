import numpy as np

from tagkd.inference import taste


def test_answers_move_their_own_subject_and_no_answers_move_nothing():
    generator = np.random.default_rng(0)
    subjects = np.arange(60) % 3
    features = np.eye(16)[subjects] + 0.1 * generator.normal(size=(60, 16))
    margins = np.full(60, -2.0)
    blank = taste.fit(features[:0], margins[:0], subjects[:0] == 0)
    np.testing.assert_array_equal(blank.margins(features, margins), margins)
    learned = taste.fit(features[:9], margins[:9], subjects[:9] == 0)
    np.testing.assert_array_equal(learned.margins(features, margins) >= 0, subjects == 0)
    assert len({*learned.most_useful(features[9:], margins[9:], 5)}) == 5
