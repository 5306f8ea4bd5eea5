import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tagkd.training import losses

STUDENT = jnp.log(jnp.array([1.0, 4.0]))  # Probabilities 1/5, 4/5; at T = 2, 1/3, 2/3.
TEACHER = jnp.log(jnp.array([9.0, 1.0]))  # Probabilities 9/10, 1/10; at T = 2, 3/4, 1/4.


def test_the_loss_matches_a_hand_calculation():
    soft, hard = -(0.75 * math.log(1 / 3) + 0.25 * math.log(2 / 3)), -math.log(0.8)
    loss = losses.distillation_loss(STUDENT, TEACHER, jnp.array(1), 0.7, 0.3, 2.0)
    assert loss == pytest.approx(0.7 * 4 * soft + 0.3 * hard)


def test_at_temperature_one_it_is_cross_entropy_against_the_mixture():
    target = 0.7 * np.array([0.9, 0.1]) + 0.3 * np.array([0, 1])
    loss = losses.distillation_loss(STUDENT, TEACHER, jnp.array(1), 0.7, 0.3, 1.0)
    assert loss == pytest.approx(-target @ np.log([0.2, 0.8]))


def test_no_label_is_not_the_last_class():
    assert losses.hard_loss(STUDENT, jnp.array(-1)) == 0


def test_the_gradient_reaches_the_student_alone():
    student, teacher = jax.grad(losses.soft_loss, (0, 1))(STUDENT, TEACHER, 2.0)
    np.testing.assert_allclose(student, 2 * np.array([1 / 3 - 3 / 4, 2 / 3 - 1 / 4]), rtol=1e-5)
    assert not teacher.any()


def test_extreme_logits_stay_finite():
    logits = jnp.array([1e4, -1e4])
    value, gradient = jax.value_and_grad(losses.distillation_loss)(
        logits, -logits, jnp.array(1), 0.7, 0.3, 1.0
    )
    assert value == pytest.approx(2e4)
    np.testing.assert_allclose(gradient, [1, -1])


def test_smoothing_matches_a_hand_calculation_and_invents_no_label():
    expected = -(0.1 * math.log(0.2) + 0.9 * math.log(0.8))
    assert losses.hard_loss(STUDENT, jnp.array(1), 0.2) == pytest.approx(expected)
    assert losses.hard_loss(STUDENT, jnp.array(-1), 0.2) == 0
