import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from tagkd.active import shards
from tagkd.active.methods import calibration, evidence, herding, linear, paper, updates
from tagkd.active.methods.criteria import CRITERIA
from tagkd.active.settings import DefaultSettings
from tagkd.training import losses, parallel

RNG = np.random.default_rng(0)
LOGITS = 2 * RNG.normal(size=(20, 5))
P, V = softmax(LOGITS, axis=1), np.exp(LOGITS)
BY_NUMPY = {
    "entropy": scipy.stats.entropy(P, axis=1),
    "margin": np.sort(P)[:, -2] - np.sort(P)[:, -1],
    "gradient": -np.log((np.linalg.norm(V, axis=1, keepdims=True) / V).max(axis=1)),
    "least_confident": -P.max(axis=1),
    "variance": (P * (1 - P)).sum(axis=1),
    "random": np.zeros(20),
}


@pytest.mark.parametrize("name", CRITERIA)
def test_each_criterion_matches_numpy_and_prefers_doubt(name):
    criterion = CRITERIA[name]
    np.testing.assert_allclose(jax.vmap(criterion)(LOGITS), BY_NUMPY[name], atol=1e-5)
    sure, unsure = criterion(jnp.array([1e4, -1e4, 0])), criterion(jnp.zeros(3))
    assert np.isfinite(sure) and (sure < unsure or name == "random")


WEIGHTS, THETA = jnp.array(RNG.normal(size=(4, 3))), jnp.array([1.0, -2.0, 0.5, 0.3])


@pytest.mark.parametrize("label", range(3))
def test_the_exact_step_reaches_one_minus_epsilon_and_then_rests(label):
    after = updates.Update(epsilon=0.01)(WEIGHTS, THETA, label)
    assert softmax(THETA @ after)[label] == pytest.approx(0.99, abs=1e-6)
    np.testing.assert_array_equal(np.delete(after, label, 1), np.delete(WEIGHTS, label, 1))
    for rule in updates.STEPS:
        np.testing.assert_array_equal(updates.Update(rule, 0.05)(after, THETA, label), after)


def test_the_exact_step_is_the_smallest_change():
    weights, theta = np.array(WEIGHTS, float), np.array(THETA, float)
    label = int((theta @ weights).argmin())

    def slack(change):
        return np.log(softmax(theta @ weights + np.eye(3)[label] * (theta @ change))[label] / 0.95)

    best = scipy.optimize.minimize(
        lambda x: x @ x, np.zeros(4), constraints={"type": "ineq", "fun": slack}
    )
    change = (updates.Update()(WEIGHTS, THETA, label) - WEIGHTS)[:, label]
    np.testing.assert_allclose(change, best.x, atol=1e-3)


def test_equation_four_overshoots_and_a_cap_holds():
    logits = jnp.log(jnp.array([0.01, 0.99]))
    assert updates.Update("exact").step(logits, 0) == pytest.approx(np.log(19 * 99))
    assert updates.Update("linearised").step(logits, 0) == pytest.approx(0.94 / 0.0099, rel=1e-5)
    assert updates.Update(max_step=2.0).step(logits, 0) == 2
    assert np.isfinite(updates.Update("linearised").step(1e3 * logits, 0))


def test_expected_entropy_matches_trying_every_label():
    pool, update = RNG.normal(size=(9, 4)), updates.Update()
    after = [
        scipy.stats.entropy(softmax(pool @ update(WEIGHTS, THETA, y), 1), axis=1).mean()
        for y in range(3)
    ]
    expected = softmax(THETA @ WEIGHTS) @ np.array(after)
    assert updates.expected_entropy(THETA, WEIGHTS, jnp.array(pool), update) == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("weights", [np.ones(30), RNG.random(30)], ids=["max", "uncertainty"])
def test_herding_follows_its_formula(weights):
    x = RNG.normal(size=(31, 4))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    kernel, chosen = np.exp(-2 * np.square(x[:, None] - x).sum(-1)), [30]
    for _ in range(5):
        covered = kernel[chosen, :30].max(axis=0)
        chosen.append(int((np.maximum(kernel[:30, :30] - covered, 0) @ weights).argmax()))
    ours, weights = herding.gaussian_kernel(jnp.array(x @ x.T), 2), jnp.array(weights)
    picks = herding.herd(ours[:30, :30], ours[30, :30], weights, weights, 5, 7)
    assert picks.tolist() == [*chosen[1:], -1, -1]


def test_priority_samples_keep_sums_unbiased():
    weights, keys = jnp.array(RNG.random(200) ** 3), jax.random.split(jax.random.key(0), 500)
    _, adjusted = jax.vmap(lambda key: herding.priority_sample(weights, 40, key))(keys)
    assert adjusted.sum(axis=1).mean() == pytest.approx(float(weights.sum()), rel=0.02)


def test_each_class_has_its_own_confusion_and_untagged_photos_say_nothing():
    true = np.array([[0.9, 0.05, 0.05], [0.6, 0.1, 0.3]])
    labels = RNG.integers(2, size=4000)
    votes = np.array([RNG.multinomial(1, true[label]) for label in labels], np.float32)
    votes[:500] = 0
    present = np.ones(2, bool)
    source = evidence.VoteSource(votes, evidence.expected_confusion(votes, present, 0.8))
    labelled = np.eye(2)[labels]
    matrix = evidence.confusion(source, labelled, 0 * labelled, DefaultSettings())
    np.testing.assert_allclose(matrix, true, atol=0.03)
    votes = softmax(evidence.log_likelihood(np.eye(4, 3), true, present), axis=1)
    np.testing.assert_allclose(votes[:, 0], [0.6, 1 / 3, 1 / 7, 0.5], atol=1e-5)


def test_a_name_that_fits_no_photo_expects_no_votes():
    similarity = 0.3 + np.eye(4, 3, dtype=np.float32)[np.arange(40) % 4] * [0.7, 0.7, 0.05]
    votes = evidence.vote(similarity, temperature=0.05, level=0.6)
    assert votes[:4].argmax(axis=1).tolist() == [0, 1, 3, 3]
    expected = evidence.expected_confusion(votes, np.ones(3, bool), 0.8)
    np.testing.assert_allclose(expected.sum(axis=1), 1, atol=1e-6)
    assert expected[0, 0] == pytest.approx(0.8, abs=0.01) and expected[2, 3] > 0.9


def on_devices(function, rows, *arguments):
    return parallel.unreplicate(
        parallel.pmap(function)(shards.divide(rows), *parallel.replicate(arguments))
    )


def test_a_photos_held_out_logits_are_those_of_prototypes_made_without_it():
    rows, shares = RNG.normal(size=(9, 4)).astype(np.float32), RNG.random((9, 3))
    metric = linear.whitening(rows.T @ rows, ridge=1.0)
    fit = on_devices(linear.prototypes, rows, metric, (rows @ metric * rows).sum(axis=1), shares)
    for photo in range(9):
        sums = np.delete(rows, photo, 0).T @ np.delete(shares, photo, 0)
        expected = rows[photo] @ metric @ sums / np.sqrt(np.diag(sums.T @ metric @ sums))
        np.testing.assert_allclose(fit.held_out[photo], expected, rtol=0.02, atol=1e-3)


def test_the_logistic_steps_reach_scikit_learns_optimum():
    rows, labels = RNG.normal(size=(60, 4)).astype(np.float32), np.arange(60) % 3
    weights = RNG.random(60)

    def fit(local):
        arguments = (jnp.eye(3)[labels], weights, np.ones(3, bool), rows.T * weights @ rows)
        return linear.logistic(local, jnp.zeros((4, 3)), *arguments, penalty=2.0, steps=40)

    theirs = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(rows, labels, weights)
    np.testing.assert_allclose(on_devices(fit, rows), theirs.coef_.T, atol=1e-3)


def test_calibration_and_the_rests_offset_recover_what_made_the_labels():
    logits = 2 * RNG.normal(size=(4000, 3))
    votes = np.random.default_rng(1).normal(size=(4000, 3))
    labels = RNG.multinomial(1, softmax(0.5 * logits + votes, axis=1))
    factor = jax.jit(calibration.factor_from_labels)
    assert factor(logits, votes, labels, 1.0) == pytest.approx(0.5, abs=0.05)
    assert factor(logits, votes, 0 * labels, 2.0) == pytest.approx(2, rel=0.05)
    confidence = softmax(0.7 * logits, axis=1).max(axis=1).mean()
    assert calibration.factor_for_confidence(logits, confidence) == pytest.approx(0.7, rel=0.01)
    rest = np.array([False, False, True])
    told = evidence.ABSENT * (1 - RNG.multinomial(1, softmax(logits + 1.5 * rest, axis=1)))
    offset = jax.jit(linear.rest_offset)(logits, told, np.ones(4000), rest)
    assert offset == pytest.approx(1.5, abs=0.2)


def test_chosen_rows_are_read_in_blocks():
    rows, chosen = RNG.normal(size=(700, 4)).astype(np.float32), RNG.random(700) < 0.5
    nearest = on_devices(shards.nearest, rows, rows[:9], chosen)
    np.testing.assert_allclose(nearest, (rows[:9] @ rows[chosen].T).max(axis=1), rtol=1e-5)
    gram = on_devices(shards.gram, rows, chosen)
    np.testing.assert_allclose(gram, rows[chosen].T @ rows[chosen], atol=1e-3)


@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (2, 3)])
def test_matching_is_scipys(shape):
    affinity, prior = RNG.random(shape), RNG.normal(size=(4, shape[0]))
    concepts, classes = scipy.optimize.linear_sum_assignment(affinity, maximize=True)
    expected = np.zeros((4, 3))
    expected[:, classes] = prior[:, concepts]
    np.testing.assert_allclose(jax.jit(paper.matched_prior)(prior, affinity), expected, rtol=1e-6)


def test_the_vae_loss_matches_a_hand_calculation():
    decoded, target, mean, log_variance = jnp.array([[1, 2], [0, 0], [1, 0], [0, np.log(4)]])
    expected = 2.5 + 3 * (0.5 + 0.5 * (3 - np.log(4)))
    assert losses.vae_loss(decoded, target, mean, log_variance, 3) == pytest.approx(expected)


@pytest.mark.parametrize("count", [5, 2500])
def test_correlate_is_a_matrix_product(count):
    rows, values = (RNG.normal(size=(count, width)).astype(np.float32) for width in (4, 3))
    product = parallel.pmap(shards.correlate)(shards.divide(rows), parallel.replicate(values))
    np.testing.assert_allclose(product[0], rows.T @ values, atol=1e-3)
