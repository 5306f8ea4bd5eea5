import dataclasses
import json

import numpy as np
import pytest

from tagkd.active.classifier import ImageClassifier
from tagkd.active.engine import Engine
from tagkd.active.learner import Learner
from tagkd.active.methods import catalog
from tagkd.active.pool import Pool
from tagkd.active.settings import MethodSettings
from tagkd.core.errors import UserError
from tagkd.core.settings import from_config

BOTH = ["default", "entropy"]


@pytest.fixture(scope="module")
def context(world):
    return catalog.Context(world.pool(), world.classes, from_config(MethodSettings, world.settings))


def simulate(context, name, oracle, budget=20):
    engine = Engine(catalog.METHODS[name](context), context.pool.features, context.seed)
    engine.simulate(oracle, budget, batch_size=5)
    return engine


def drive(learner, world, rounds):
    asked = []
    for _ in range(rounds):
        asked += (ids := learner.ask(5))
        learner.tell(world.truth(ids))
    return asked


@pytest.mark.parametrize("name", catalog.METHODS)
def test_every_method_asks_each_photo_once_and_learns(context, world, name):
    engine = simulate(context, name, world.labels, budget=500)
    assert sorted(engine.simulated_queries()) == list(range(101))
    assert engine.state().labels.tolist() == world.labels.tolist()
    logits = engine.method.embedding(world.new) @ engine.weights()
    assert np.mean(logits.argmax(axis=1) == world.new_labels) > 0.85


def test_each_criterion_asks_for_its_own_best(context, world):
    for name, criterion in catalog.CRITERIA.items():
        engine = simulate(context, name, world.labels, budget=0)
        scores = np.array([criterion(logits) for logits in engine.pool_logits()])
        np.testing.assert_allclose(scores[engine.ask(3)], np.sort(scores)[:-4:-1], atol=1e-6)


@pytest.mark.parametrize("name", BOTH)
def test_the_simulation_the_learner_and_four_devices_ask_alike(context, world, name, four_devices):
    one = simulate(context, name, world.labels)
    learner = Learner(context.pool, world.classes, name, world.settings)
    assert drive(learner, world, 4) == [world.ids[index] for index in one.simulated_queries()]
    np.testing.assert_allclose(learner.classifier().weights, one.weights(), atol=1e-4)
    with four_devices():
        four = simulate(dataclasses.replace(context, space=None), name, world.labels)
        assert four.simulated_queries() == one.simulated_queries()


@pytest.mark.parametrize("name", BOTH)
def test_labels_that_were_never_queried_change_nothing(context, world, name):
    honest = simulate(context, name, world.labels)
    asked = honest.simulated_queries()
    oracle = np.where(np.isin(range(101), asked), world.labels, (world.labels + 1) % 3)
    other = simulate(dataclasses.replace(context, space=None), name, oracle)
    assert other.simulated_queries() == asked
    np.testing.assert_array_equal(other.weights(), honest.weights())


# Matching needs labels from within the concepts, and the entropy criterion asks between them.
@pytest.mark.parametrize(("name", "rounds"), [("default", 6), ("random", 12)])
def test_tags_alone_give_a_classifier_and_labels_overrule_wrong_ones(world, name, rounds):
    assert world.accuracy(Learner(world.pool(), world.classes, name, world.settings)) > 0.85
    misled = Learner(world.pool((world.labels + 1) % 3), world.classes, name, world.settings)
    assert world.accuracy(misled) < 0.2
    drive(misled, world, rounds)
    assert world.accuracy(misled) > 0.8


def test_without_tags_the_first_queries_cover_the_classes(world):
    learner = Learner(Pool.create(world.ids, world.features), world.classes)
    np.testing.assert_allclose(learner.pool_probabilities(), 1 / 3)
    assert set(world.truth(learner.ask(3)).values()) == set(world.classes)


def test_duplicates_are_asked_last_and_a_budget_may_exceed_the_pool(world):
    learner = Learner(
        Pool.create("abcdef", np.repeat(world.features[:3], 2, axis=0)), world.classes
    )
    first, rest = learner.ask(3), learner.ask(1000)
    assert {"abcdef".index(name) // 2 for name in first} == {0, 1, 2}
    assert sorted(first + rest) == list("abcdef") and learner.ask() == []


@pytest.mark.parametrize("name", BOTH)
def test_skip_add_a_class_save_and_load(world, name, tmp_path):
    learner = Learner(world.pool(), world.classes[:2], name, world.settings)
    skipped, pending = learner.ask(2)
    learner.skip([skipped])
    learner.add_class("owl")
    asked = drive(learner, world, 4)
    assert {skipped, pending}.isdisjoint(asked) and learner.pending == [pending]
    assert learner.labels == world.truth(asked) and world.accuracy(learner) > 0.85

    learner.save(tmp_path / "learner.json")
    loaded = Learner.load(tmp_path / "learner.json", world.pool())
    np.testing.assert_array_equal(loaded.pool_probabilities(), learner.pool_probabilities())
    assert (loaded.pending, loaded.ask(5)) == ([pending], learner.ask(5))
    learner.classifier().save(tmp_path / "model")
    assert ImageClassifier.load(tmp_path / "model").predict(world.new) == learner.predict(world.new)


def test_a_correction_leaves_no_trace(world):
    corrected, right = (Learner(world.pool(), world.classes) for _ in range(2))
    corrected.tell({"p1": "cat", "p2": "cat"})
    corrected.tell({"p1": "owl"})
    right.tell({"p1": "owl", "p2": "cat"})
    np.testing.assert_array_equal(corrected.pool_probabilities(), right.pool_probabilities())


def test_a_criterion_of_ones_own(world):
    own = catalog.with_criterion(lambda logits: logits[2])
    learner = Learner(world.pool(), world.classes, own, world.settings)
    assert set(world.truth(learner.ask(5)).values()) == {"owl"}


def test_wide_features_are_projected(world):
    learner = Learner(world.pool(), world.classes, settings={"default": {"max_width": 4}})
    assert learner.classifier().weights.shape == (5, 3) and world.accuracy(learner) > 0.85


def test_mistakes_are_named_and_change_nothing(world, tmp_path):
    learner = Learner(world.pool(), world.classes)
    (tmp_path / "newer").write_text(json.dumps({"format": 99}))
    for mistake, message in [
        (lambda: learner.tell({"p1": "cat", "p2": "emu"}), "unknown class 'emu'"),
        (lambda: learner.tell({"p1": "cat", "x": "cat"}), "not in the pool: 'x'"),
        (lambda: learner.add_class("cat"), "named twice"),
        (lambda: learner.predict(np.ones((2, 5))), "takes 12 features, not 5"),
        (lambda: Learner.load(tmp_path / "newer", world.pool()), "upgrade tagkd"),
        (lambda: Pool.create([0.5, 2], np.ones((2, 2))), "text or a whole number"),
        (lambda: Pool.create("ab", np.ones((2, 2)), ["dog, pet", None]), "must be a list"),
        (lambda: Pool.create("aa", np.ones((2, 2))), "distinct"),
        (lambda: Pool.create("ab", [[1, np.nan], [1, 1]]), "NaN"),
    ]:
        with pytest.raises(UserError, match=message):
            mistake()
    assert (learner.labels, learner.classes) == ({}, world.classes)


def test_the_pool_indexes_tags_as_by_hand(world):
    tags = [["Cat", "sky"], [], ["cat", "dog", "no vector"], ["no vector"], ["dog"]]
    pool = Pool.create("abcde", np.eye(5), tags, world.vectors, min_count=2)
    assert (pool.tag_names, pool.tagged.tolist()) == (("cat", "dog"), [1, 0, 1, 0, 1])
    assert pool.mean_vectors()[:, :2].tolist() == [[1, 0], [0, 0], [0.5, 0.5], [0, 0], [0, 1]]
    assert pool.class_similarity(["Dog", "cat"]).tolist() == [
        [0, 1],
        [0, 0],
        [1, 1],
        [0, 0],
        [1, 0],
    ]


def test_unanswered_questions_count_as_covered(world):
    learner = Learner(Pool.create(world.ids, world.features), world.classes, seed=np.int64(1))
    asked = [name for _ in range(3) for name in learner.ask(np.int64(1))]
    assert set(world.truth(asked).values()) == set(world.classes)


def test_answers_outlive_their_photos(world, tmp_path, caplog):
    learner = Learner(world.pool(), world.classes)
    learner.tell(world.truth(["p0", "p1"]))
    learner.save(tmp_path / "a")
    Learner.load(tmp_path / "a", Pool.create(world.ids[1:], world.features[1:])).save(
        tmp_path / "a"
    )
    assert "no longer in the pool: 1 ('p0')" in caplog.text
    assert Learner.load(tmp_path / "a", world.pool()).labels == learner.labels
