"""The personal model, on made-up subjects."""

import numpy as np
import pytest
import scipy.stats

from tagkd.core.errors import UserError
from tagkd.owner import personal_model

WIDTH = 32
PROMPTS = np.eye(WIDTH)[:4]


def photos(count, seed=0, scatter=0.1):
    """Features, and the subject of each: 0 to 3 in turn."""
    subjects = np.arange(count) % 4
    noise = np.random.default_rng(seed).normal(size=(count, WIDTH))
    return PROMPTS[subjects] + scatter * noise, subjects


def prior(subjects):
    """Flags subjects 2 and 3."""
    return np.where(subjects >= 2, 1.5, -1.5)


def test_without_answers_the_prior_is_unchanged():
    features, subjects = photos(40)
    blank = personal_model.fit(features[:0], [], [], PROMPTS)
    np.testing.assert_array_equal(blank.predict(features, prior(subjects)).margins, prior(subjects))


@pytest.mark.parametrize("prompts", [None, PROMPTS])
def test_corrections_both_ways_reach_unseen_photos_of_their_subjects_alone(prompts):
    features, subjects = photos(24)
    learned = personal_model.fit(features, prior(subjects), subjects % 2 == 0, prompts)
    features, subjects = photos(personal_model._CHUNK + 50, seed=1)
    is_flagged = learned.predict(features, prior(subjects)).margins >= 0
    np.testing.assert_array_equal(is_flagged, subjects % 2 == 0)


def test_only_photos_of_a_private_answers_subject_resemble_it():
    features, subjects = photos(80)
    learned = personal_model.fit(features[:2], prior(subjects)[:2], [True, False], PROMPTS)
    margins, resembles = learned.predict(features, prior(subjects))
    np.testing.assert_array_equal(resembles, subjects == 0)
    assert (margins[subjects == 0] >= 0).all()


def test_the_posterior_is_that_of_sampling():
    covariance = np.array([[4, 3, 1], [3, 4, 2], [1, 2, 4.0]])
    margins = np.array([-1, 0.5, 1])
    is_private = np.array([True, True, False])
    generator = np.random.default_rng(0)
    draws = generator.multivariate_normal(np.zeros(3), covariance, 200_000)
    said = margins + draws + 0.6 * generator.normal(size=draws.shape) >= 0
    agreeing = draws[(said == is_private).all(axis=1)]
    precisions, pulls = personal_model._propagate(covariance, margins, is_private, 0.6)
    posterior = np.linalg.inv(np.linalg.inv(covariance) + np.diag(precisions))
    np.testing.assert_allclose(posterior @ pulls, agreeing.mean(axis=0), atol=0.06)
    np.testing.assert_allclose(posterior, np.cov(agreeing.T), atol=0.1)


def test_a_noiseless_answer_truncates_the_normal():
    truncated = scipy.stats.truncnorm(1.5, np.inf, loc=-3, scale=2)
    np.testing.assert_allclose(personal_model._match_moments(-3, 4, 1, 0), truncated.stats())


@pytest.mark.parametrize("count", [30, 600])
def test_neither_the_order_of_answers_nor_the_length_of_features_matters(count):
    features, subjects = photos(count, scatter=0.2)
    answers = (features, prior(subjects), subjects % 2 == 0)
    learned = personal_model.fit(*answers, PROMPTS)
    expected = learned.predict(*answers[:2]).margins
    backwards = personal_model.fit(*(column[::-1] for column in answers), PROMPTS)
    np.testing.assert_array_equal(backwards.predict(*answers[:2]).margins, expected)
    np.testing.assert_allclose(
        learned.predict(7 * features, answers[1]).margins, expected, atol=1e-3
    )


def test_three_private_answers_are_not_lost_among_20000_fine_ones():
    features, subjects = photos(20_003)
    is_private = np.arange(len(features)) < 3
    features[is_private, 9] += 5
    learned = personal_model.fit(features, prior(subjects), is_private)
    assert len(learned.weights) <= personal_model._MOST_ANCHORS
    np.testing.assert_array_equal(
        learned.predict(features, prior(subjects)).margins >= 0, is_private
    )


def test_contradictions_on_copies_and_a_certain_prior_give_finite_margins():
    features = np.ones((40, 3))
    margins = np.tile([np.inf, -np.inf, 0, 0], 10)
    learned = personal_model.fit(features, margins, np.arange(40) % 2 == 1)
    assert np.isfinite(learned.predict(features, margins).margins).all()


def test_questions_cover_the_subjects_and_skip_near_copies():
    features, subjects = photos(20)
    features = np.repeat(features, 3, axis=0)
    subjects = np.repeat(subjects, 3)
    blank = personal_model.fit(features[:0], [], [], PROMPTS)
    asked = blank.most_useful(features, prior(subjects), 100)
    assert sorted(subjects[asked[:4]]) == [0, 1, 2, 3]
    assert sorted(asked // 3) == list(range(20))
    assert len(blank.most_useful(features[:0], np.zeros(0), 5)) == 0


def test_the_first_question_is_on_the_subject_without_answers_even_in_a_large_library():
    features, subjects = photos(12)
    rows = subjects != 1
    learned = personal_model.fit(
        features[rows], prior(subjects)[rows], subjects[rows] >= 2, PROMPTS
    )
    features, subjects = photos(3 * personal_model._CHUNK, seed=1)
    order = np.argsort(subjects == 1, kind="stable")
    (first,) = learned.most_useful(features[order], prior(subjects)[order], 1)
    assert subjects[order][first] == 1


@pytest.mark.parametrize(
    ("features", "margins", "is_private", "message"),
    [
        ([[1, np.nan]], [0], [True], "finite"),
        ([[0, 0]], [0], [True], "not zero"),
        ([[1, 0]], [np.nan], [True], "not a number"),
        ([[1, 0]], [0, 1], [True], "2 margins"),
        ([[1, 0]], [0], [True, False], "2 answers"),
    ],
)
def test_bad_answers_are_refused(features, margins, is_private, message):
    with pytest.raises(UserError, match=message):
        personal_model.fit(features, margins, is_private)
