import dataclasses
import functools

import jax
import numpy as np
import pytest
import scipy.special

from tagkd.core import metrics
from tagkd.privacy import networks
from tagkd.privacy.families import bert, tagcnn
from tagkd.training import parallel, steps
from tests.helpers import assert_trees_close, tiny_job

FAST = {"learning_rate": 0.01, "epochs": 2, "batch_size": 25}


def student_job(**config):
    job = tiny_job(**config)
    teacher = np.random.default_rng(0).normal(size=len(job.train))
    return dataclasses.replace(job, teacher=lambda _: teacher, distillation_temperature=2.0)


def gradient(task, batch, microbatches=1, progress=0.5):
    control = steps.Control(*np.int32([0, 3, len(batch.labels)]), *np.float32([progress, 0]))
    params, constants, control = parallel.replicate((task.params, task.constants, control))
    step = parallel.pmap(functools.partial(steps.mean_gradient, task.objective))
    return parallel.unreplicate(
        step(params, constants, parallel.shard_in_team(batch, microbatches), control)
    )


@pytest.mark.parametrize("start", [bert.start, tagcnn.start])
def test_devices_and_accumulation_change_neither_loss_nor_gradient(start, four_devices):
    job = student_job(bert=FAST, tagcnn={"batch_size": 25})
    task = networks.make_task(start(job), job)
    batch = task.epoch(0)[0]()
    assert len(batch.labels) % 4 and len(batch.labels) % 3
    one = gradient(task, batch)
    assert one[1].examples == (batch.inputs.indices >= 0).sum()
    assert one[1].gradient_norm > 1e-3
    assert_trees_close(gradient(task, batch, microbatches=3), one, atol=1e-6, rtol=1e-5)
    with four_devices():
        assert_trees_close(gradient(task, batch), one, atol=1e-6, rtol=1e-5)


def test_one_and_four_devices_train_to_the_same_metrics(four_devices):
    def scores():
        job = tiny_job(bert=FAST)  # 203 photos divide by neither 4 nor the batch.
        network = networks.train(bert.start(job), job).classifier
        log_odds = network.log_odds(job.validation.inputs.take(range(101)))
        return log_odds, metrics.scores(job.validation.labels[:101], log_odds, -1.0)

    one = scores()
    with four_devices():
        assert_trees_close(scores(), one, atol=1e-4)


@pytest.mark.parametrize(
    ("distill", "progress", "alpha", "temperature"),
    [
        ({}, 0.5, 0.7, 2),
        ({"schedule": "rising"}, 0.25, 0.25, 2),
        ({"schedule": "falling"}, 0.25, 0.75, 2),
        ({"literal": True, "temperatures": (2,)}, 0.5, 0.7, 1),
    ],
)
def test_a_packed_batch_has_the_loss_of_its_photos(distill, progress, alpha, temperature):
    job = student_job(tagcnn={"dropout": 0}, distill=distill)
    start = tagcnn.start(job)
    task = networks.make_task(start, job)
    batch = task.epoch(0)[0]()
    at = batch.inputs.indices[batch.inputs.indices >= 0]
    z = start.network.log_odds(job.train.take(at).inputs)

    def entropy(target, z):
        return target * np.logaddexp(0, -z) + (1 - target) * np.logaddexp(0, z)

    target = scipy.special.expit(job.teacher(job.train.inputs)[at] / temperature)
    soft, hard = temperature**2 * entropy(target, z / temperature), entropy(job.train.labels[at], z)
    expected = (alpha * soft + (1 - alpha) * hard).sum()
    assert gradient(task, batch, progress=progress)[1].loss == pytest.approx(expected, rel=1e-5)


def test_the_literal_teacher_trains_and_predicts_through_its_temperature():
    config = {"dropout": 0, "epochs": 1, "learning_rate": 1e-12}
    job = tiny_job(tagcnn=config, distill={"literal": True, "temperatures": (4,)})
    job = dataclasses.replace(job, distillation_temperature=4.0)
    start = tagcnn.start(job)
    task, z = networks.make_task(start, job), start.network.log_odds(job.train.inputs) / 4
    batch = task.epoch(0)[0]()
    at = batch.inputs.indices[batch.inputs.indices >= 0]
    expected = metrics.negative_log_likelihood(job.train.labels[at], z[at]) * len(at)
    assert gradient(task, batch)[1].loss == pytest.approx(expected, rel=1e-5)
    trained = networks.train(start, job).classifier
    np.testing.assert_allclose(trained.log_odds(job.train.inputs), z, atol=1e-7)


def test_with_beta_zero_the_student_learns_from_the_teacher_alone():
    job = tiny_job(
        1500, bert=FAST | {"train_embeddings": True, "epochs": 4}, distill={"alpha": 1, "beta": 0}
    )
    wrong = dataclasses.replace(job.train, labels=1 - job.train.labels)
    log_odds = 6.0 * job.train.labels - 3
    job = dataclasses.replace(job, train=wrong, teacher=lambda _: log_odds)
    student = networks.train(bert.start(job), job).classifier
    log_odds = student.log_odds(job.validation.inputs)
    assert metrics.average_precision(job.validation.labels, log_odds) > 0.45  # Chance is 0.25.


def test_frozen_parameters_stay_and_the_others_move_in_bfloat16():
    job = tiny_job(bert=FAST | {"frozen_layers": 1}, precision="bfloat16")
    start = bert.start(job)
    before = start.network.params["encoder"]
    after = networks.train(start, job).classifier.params["encoder"]
    same = jax.tree.map(np.array_equal, before, after)
    assert [name for name in same if not any(jax.tree.leaves(same[name]))] == ["layer_1"]
    assert all(jax.tree.leaves({**same, "layer_1": True}))
    assert {x.dtype for x in jax.tree.leaves(after)} == {np.dtype("float32")}


def test_the_teacher_scores_the_augmented_lists_that_the_student_sees():
    job = tiny_job(tagcnn={"shuffle_tags": True, "drop_tags": 0.5, "batch_size": 25})
    job = dataclasses.replace(job, teacher=lambda x: np.array([len(tags) for tags in x.tags]))
    task = networks.make_task(tagcnn.start(job), job)
    first, again, second = (task.epoch(number)[0]() for number in (0, 0, 1))
    seen = (first.inputs.segments[:, None] == np.arange(first.labels.shape[1])[:, None]).sum(-1)
    real = first.inputs.indices >= 0
    np.testing.assert_array_equal(seen[real], first.teacher_log_odds[real])
    whole = [len(job.train.tags[index]) for index in first.inputs.indices[real]]
    assert seen[real].min() >= 1 and 0.4 < seen[real].sum() / sum(whole) < 0.7
    assert_trees_close(first, again)
    assert not np.array_equal(first.inputs.tokens, second.inputs.tokens)


@pytest.mark.parametrize("sort_tags", [True, False])
def test_with_sorted_tags_their_order_cannot_matter(sort_tags):
    job = tiny_job(bert={"sort_tags": sort_tags})
    network = bert.BertNetwork.from_files(bert.start(job).network.to_files())
    backwards = job.train.inputs.with_tags([tags[::-1] for tags in job.train.tags])
    assert (
        np.array_equal(network.log_odds(backwards), network.log_odds(job.train.inputs)) == sort_tags
    )


def test_few_photos_are_repeated_up_to_min_steps():
    def steps(least, photos=64):
        job = tiny_job(train=photos, bert={"min_steps": least, "epochs": 2, "batch_size": 16})
        return 2 * len(networks.make_task(bert.start(job), job).epoch(0))

    assert steps(0) == steps(8) < 12
    assert steps(80) == pytest.approx(10 * steps(0), rel=0.2)
    assert steps(80, photos=4) == 80
