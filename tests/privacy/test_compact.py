import dataclasses
import json

import jax
import numpy as np
import pytest

from tagkd.core import metrics
from tagkd.data.inputs import Inputs
from tagkd.models.hashing import hashed_features
from tagkd.privacy.families import compact, compact_training
from tagkd.privacy.families.compact import Compact, alphabet_of
from tests.helpers import tiny_job

SMALL = {"buckets": 4096, "epochs": 3, "batch_size": 64, "learning_rate": 0.03}


def plain_hash(text, buckets):
    """The hash that stored models depend on, in Python's own integers."""
    bits = sum(ord(c) * 0x9E3779B97F4A7C15**at for at, c in enumerate(text)) % 2**64
    return ((bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9 % 2**64 >> 32) % buckets


def test_features_are_each_word_and_each_run_of_three_to_five_characters():
    tags = ["a", "new york", "日本", "birthdayparty", "x y z"]
    hashed, counts = hashed_features(tags, 1 << 18)
    for tag, own in zip(tags, np.split(hashed, np.cumsum(counts)[:-1]), strict=True):
        text = f" {tag} "
        spans = [text[at : at + n] for n in (3, 4, 5) for at in range(len(text) - n + 1)]
        spans += [f" {word} " for word in tag.split()]
        assert sorted(own) == sorted(plain_hash(span, 1 << 18) for span in spans)


def test_numpy_computes_what_flax_trains():
    job, rng = tiny_job(compact=SMALL), np.random.default_rng(0)
    task = compact_training.make_task(job, rounded=None)
    params = jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape).astype(np.float32), task.params)
    table = params["features"]["embedding"]
    step = np.abs(table).max() / 127
    params["features"]["embedding"] = np.rint(table / step) * step
    inputs = task.epoch(0)[0]().inputs
    logits = task.objective.module.apply({"params": params}, inputs)[inputs.packed.indices >= 0]
    photos = [job.train.tags[at] for at in inputs.packed.indices.ravel() if at >= 0]
    ours = Compact.from_params(params, alphabet_of(photos, 1)).log_odds(Inputs(photos))
    np.testing.assert_allclose(ours, logits[:, 1] - logits[:, 0], atol=1e-4)


@pytest.fixture(scope="module")
def model():
    return compact.train(tiny_job(1500, compact=SMALL)).classifier


def test_it_learns_and_stores_no_tag(model):
    validation = tiny_job().validation
    score = metrics.average_precision(validation.labels, model.log_odds(validation.inputs))
    assert score > validation.labels.mean() + 0.2
    stored = model.to_files()
    assert not stored.texts and len(json.dumps(stored.settings)) < 200


def test_leaving_one_out_equals_scoring_the_shorter_lists(model):
    lists = [("family", "kids", "日本", "x" * 70_000), (), ("sea",)]
    whole, without = model.leave_one_out(Inputs(lists))
    shorter = [tags[:at] + tags[at + 1 :] for tags in lists for at in range(len(tags))]
    np.testing.assert_allclose(without, model.log_odds(Inputs(shorter)), atol=1e-3)
    np.testing.assert_allclose(
        whole, model.log_odds(Inputs([tags[::-1] for tags in lists])), atol=1e-4
    )


def test_a_tag_in_an_unknown_script_changes_nothing(model):
    alone, beside = model.log_odds(Inputs([("family",), ("family", "ภาษาไทย")]))
    assert alone == pytest.approx(beside, abs=1e-6)


def test_a_student_learns_words_that_only_its_teacher_knows():
    job = tiny_job(60, compact=SMALL | {"epochs": 8})
    seen = {tag for tags in job.train.tags for tag in tags}
    new = [tags for tags in compact_training.transfer_lists(job) if seen.isdisjoint(tags)]
    private = {tag for (tag,) in new[::2]}

    def teacher(inputs):
        return np.array([-3.0 if private.isdisjoint(tags) else 3.0 for tags in inputs.tags])

    student = compact.train(dataclasses.replace(job, teacher=teacher)).classifier
    assert len(new) > 50
    wanted = teacher(Inputs(new)) > 0
    assert metrics.average_precision(wanted, student.log_odds(Inputs(new))) > 0.8
