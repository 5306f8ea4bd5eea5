import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from scipy.special import softmax

from tagkd.active import shards
from tagkd.active.methods import herding, paper, tag_prior, updates
from tagkd.active.methods.criteria import CRITERIA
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


def test_trust_is_the_share_of_tags_that_are_right():
    labels = RNG.integers(4, size=3000)
    tags = np.where(RNG.random(3000) < 0.3, labels, RNG.integers(4, size=3000))
    assert tag_prior.estimate_trust(jnp.eye(4)[tags], labels) == pytest.approx(0.3, abs=0.03)
    assert tag_prior.estimate_trust(jnp.eye(4)[tags], labels * 0 - 1) == pytest.approx(
        2 / 3, abs=1e-3
    )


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
