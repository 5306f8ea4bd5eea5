"""Each public function under jit, vmap and grad, against sums over one example in NumPy."""

import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, logit, softmax

import tagkd
from tagkd import criteria, losses, updates
from tests.helpers import ROOT, TINY_BERT

RNG = np.random.default_rng(0)
LEADING, CLASSES, WIDTH = (2, 3), 4, 5
LOGITS, TEACHER = 2 * RNG.normal(size=(2, *LEADING, CLASSES))
LABELS = np.array([[0, 3, -1], [2, -1, 1]])
THETA, LOG_VARIANCE = RNG.normal(size=(2, *LEADING, WIDTH))
WEIGHTS, POOL = RNG.normal(size=(WIDTH, CLASSES)), RNG.normal(size=(6, WIDTH))


def targets(label, smoothing):
    return ((np.arange(CLASSES) == label) * (1 - smoothing) + smoothing / CLASSES) * (label >= 0)


def hard(z, label, smoothing):
    return -targets(label, smoothing) @ np.log(softmax(z))


def soft(z, teacher, t):
    return -(t**2) * softmax(teacher / t) @ np.log(softmax(z / t))


def entropy(z):
    return -softmax(z) @ np.log(softmax(z))


def step(z, label, epsilon, cap):
    return 0 if label < 0 else np.clip(logit(1 - epsilon) - logit(softmax(z)[label]), 0, cap)


def updated(theta, label, epsilon, cap):
    change = step(theta @ WEIGHTS, label, epsilon, cap) * theta / (theta @ theta)
    return WEIGHTS + np.outer(change, np.arange(CLASSES) == label)


def expected_entropy(theta, epsilon):
    after = [
        np.mean([*map(entropy, POOL @ updated(theta, y, epsilon, 99))]) for y in range(CLASSES)
    ]
    return softmax(theta @ WEIGHTS) @ after


# By name: ours, the same for one example, the arguments with leading axes, and the settings.
CASES = {
    "label_targets": (lambda y, s: losses.label_targets(y, CLASSES, s), targets, [LABELS], [0.1]),
    "hard_loss": (losses.hard_loss, hard, [LOGITS, LABELS], [0.1]),
    "soft_loss": (
        lambda z, t: losses.soft_loss(z, TEACHER[0, 0], t),
        lambda z, t: soft(z, TEACHER[0, 0], t),
        [LOGITS],
        [1.0],
    ),
    "distillation_loss": (
        lambda z, y, a, b, s: losses.distillation_loss(z, TEACHER[0, 0], y, a, b, 2.0, s),
        lambda z, y, a, b, s: a * soft(z, TEACHER[0, 0], 2.0) + b * hard(z, y, s),
        [LOGITS, LABELS],
        [0.7, 0.3, 0.1],
    ),
    "vae_loss": (
        losses.vae_loss,
        lambda x, y, m, v, w: (sum((x - y) ** 2) + w * sum(m**2 + np.exp(v) - 1 - v)) / 2,
        [LOGITS, TEACHER, THETA, LOG_VARIANCE],
        [0.3],
    ),
    "entropy": (criteria.entropy, entropy, [LOGITS], []),
    "margin": (criteria.margin, lambda z: -np.diff(np.sort(softmax(z)))[-1], [LOGITS], []),
    "gradient": (
        criteria.gradient,
        lambda z: -np.log(max(np.linalg.norm(np.exp(z)) / np.exp(z))),
        [LOGITS],
        [],
    ),
    "least_confident": (criteria.least_confident, lambda z: -max(softmax(z)), [LOGITS], []),
    "variance": (criteria.variance, lambda z: 1 - softmax(z) @ softmax(z), [LOGITS], []),
    "indifferent": (criteria.indifferent, lambda z: 0.0, [LOGITS], []),
    "class_log_odds": (
        updates.class_log_odds,
        lambda z, y: logit(softmax(z)[y]),
        [LOGITS, LABELS % CLASSES],
        [],
    ),
    "exact_step": (
        updates.exact_step,
        lambda x, e: max(0, logit(1 - e) - x),
        [LOGITS[..., 0]],
        [0.3],
    ),
    "linearised_step": (
        updates.linearised_step,
        lambda x, e: max(0, 1 - e - expit(x)) / (expit(x) * expit(-x)),
        [LOGITS[..., 0]],
        [0.3],
    ),
    "Update": (
        lambda theta, y, e, cap: updates.Update("exact", e, cap)(WEIGHTS, theta, y),
        updated,
        [THETA, LABELS],
        [0.2, 4.0],
    ),
    "expected_entropy": (
        lambda x, e: updates.expected_entropy(x, WEIGHTS, POOL, updates.Update(epsilon=e)),
        expected_entropy,
        [THETA],
        [0.2],
    ),
}


def test_every_public_function_has_a_case():
    members = [(x, *item) for x in (losses, criteria, updates) for item in vars(x).items()]
    own = {name for x, name, value in members if inspect.getmodule(value) is x and name[0] != "_"}
    assert own == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_under_the_three_transformations(name):
    ours, one, batched, settings = CASES[name]

    def theirs(*arguments):
        rows = [[x[at] for x in arguments[: len(batched)]] for at in np.ndindex(LEADING)]
        values = np.array([one(*row, *arguments[len(batched) :]) for row in rows], float)
        return values.reshape(*LEADING, *values.shape[1:])

    arguments = [*batched, *map(np.array, settings)]
    axes = [0] * len(batched) + [None] * len(settings)
    for transformed in (jax.jit(ours), jax.jit(jax.vmap(jax.vmap(ours, axes), axes))):
        np.testing.assert_allclose(transformed(*arguments), theirs(*arguments), 1e-4, 1e-5)

    floats = [index for index, x in enumerate(arguments) if x.dtype == float]
    gradients = jax.jit(jax.grad(lambda *x: ours(*x).sum(), floats))(*arguments)
    for index, gradient in zip(floats, gradients, strict=True):
        direction = np.random.default_rng(index).normal(size=arguments[index].shape)
        ends = [
            theirs(*arguments[:index], arguments[index] + h * direction, *arguments[index + 1 :])
            for h in (1e-6, -1e-6)
        ]
        slope = (ends[0] - ends[1]).sum() / 2e-6
        assert (gradient * direction).sum() == pytest.approx(slope, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("rule", updates.STEPS)
@pytest.mark.parametrize("label", [0, 1, -1])
def test_gradients_are_finite_at_extreme_logits(rule, label):
    logits = np.array([120.0, 0, 0])
    for criterion in criteria.CRITERIA.values():
        assert np.isfinite(jax.grad(criterion)(logits)).all()
    gradients = jax.grad(lambda update, z: update.step(z, label), (0, 1))(
        updates.Update(rule), logits
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
    assert (updates.Update(rule).step(logits, label) > 0) == (label == 1)


def test_the_pretrained_encoder_takes_padded_tokens_on_either_side(references):
    expected, encoder = references["bert"], tagkd.load_encoder(TINY_BERT)
    apply = jax.jit(tagkd.BertEncoder(encoder.shape).apply)
    for side in (1, -1):
        rows = [np.pad(x, (0, 64 - len(x))[::side], constant_values=-1) for x in expected["tokens"]]
        means = apply({"params": encoder.params}, np.array(rows), np.array(rows) >= 0)
        np.testing.assert_allclose(means[:, :8], expected["means"], atol=1e-4)


@pytest.mark.parametrize("kind", ["tagcnn", "bert"])
def test_a_classifier_takes_any_leading_axes_and_classes_and_ignores_padding(kind):
    module = tagkd.TagCNN(50, 4, filters=3, classes=5)
    if kind == "bert":
        module = tagkd.BertClassifier(tagkd.load_encoder(TINY_BERT).shape, classes=5)
    tokens, mask = RNG.integers(50, size=(*LEADING, 7)), np.arange(7) < 4
    params = jax.jit(module.init)(jax.random.key(0), tokens)
    apply = jax.jit(module.apply)
    logits = apply(params, tokens, mask)
    assert logits.shape == (*LEADING, 5)
    np.testing.assert_allclose(logits[1, 2], apply(params, tokens[1, 2, :4]), atol=1e-6)
    assert not np.allclose(logits, apply(params, tokens, mask, keys=jax.random.PRNGKey(0)), 0, 1e-6)


def test_the_vae_draws_only_with_a_key():
    vae = tagkd.SemanticVae(hidden=6, dimensions=2, outputs=3)
    params = vae.init(jax.random.key(0), THETA)
    decoded, mean, _ = vae.apply(params, THETA)
    layer = params["params"]["decoder"]
    np.testing.assert_allclose(decoded, mean @ layer["kernel"] + layer["bias"], atol=1e-6)
    drawn, same_mean, _ = vae.apply(params, THETA, keys=jax.random.key(1))
    assert drawn.shape == (*LEADING, 3) and (drawn != decoded).all() and (same_mean == mean).all()


def test_the_manuals_loop_learns(capsys):
    manual = (ROOT / "docs/reference/library.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert float(capsys.readouterr().out.split()[1]) > 0.95


def test_a_label_that_is_no_class_is_loud_and_a_masked_class_is_not():
    logits = jnp.array([[1.0, 0.0, -jnp.inf]] * 4)
    found = tagkd.losses.hard_loss(logits, jnp.array([0, -1, 3, -100]))
    np.testing.assert_allclose(found, [np.log1p(np.exp(-1)), 0, np.nan, np.nan], rtol=1e-5)
    assert np.isfinite(tagkd.losses.soft_loss(logits, logits, 2.0)).all()
    with pytest.raises(ValueError, match="must lack the last axis"):
        tagkd.losses.hard_loss(logits, jnp.zeros((4, 1), int))
    update, weights = tagkd.updates.Update(), jnp.zeros((2, 3))
    assert np.isnan(update(weights, jnp.ones(2), 3)).all()
    np.testing.assert_array_equal(update(weights, jnp.zeros(2), 1), weights)
    with pytest.raises(tagkd.UserError, match="did you mean 'linearised'"):
        tagkd.updates.Update("linearized")
