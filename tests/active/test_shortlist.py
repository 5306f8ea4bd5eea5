"""The default on a pool that is large beside its shortlists."""

import numpy as np
import pytest

from tagkd.active.engine import Engine
from tagkd.active.learner import Learner
from tagkd.active.methods import catalog
from tagkd.active.pool import Pool
from tagkd.active.rounds import PoolData, RoundState
from tagkd.active.settings import MethodSettings
from tagkd.core.settings import from_config

SHORT = {"default": {"shortlist": 22}}  # Which four devices do not divide.


def method_for(pool, classes, settings):
    context = catalog.Context(pool, classes, from_config(MethodSettings, settings))
    return catalog.builder("default")(context)


def test_the_classifier_is_that_of_the_whole_pool_and_looking_at_it_changes_no_query(world):
    watched, unwatched = (Learner(world.pool(), world.classes, settings=SHORT) for _ in range(2))
    whole = Learner(world.pool(), world.classes, settings={"default": {"shortlist": 0}})
    for _ in range(3):
        np.testing.assert_array_equal(watched.pool_probabilities(), whole.pool_probabilities())
        labels = world.truth(watched.ask(5))
        assert unwatched.ask(5) == list(labels)
        for learner in (watched, unwatched, whole):
            learner.tell(labels)
    np.testing.assert_array_equal(unwatched.classifier().weights, whole.classifier().weights)


def test_every_photo_is_asked_once_and_four_devices_ask_alike(world, four_devices):
    method = method_for(world.pool(), world.classes, SHORT)
    engine = Engine(method, world.features, seed=0)
    before = engine.weights()
    engine.simulate(world.labels, 500, batch_size=5)
    assert method.deferred and sorted(engine.simulated_queries()) == list(range(101))
    assert not np.allclose(engine.weights(), before)
    with four_devices():
        assert Engine(method, world.features, seed=0).ask(5) == engine.simulated_queries()[:5]


@pytest.mark.parametrize(("labels", "least", "most"), [(0, 0, 0), (8, 8, 8), (60, 6, 16)])
def test_labels_are_all_on_a_shortlist_until_they_would_crowd_it(world, labels, least, most):
    strategy = method_for(world.pool(), world.classes, SHORT).strategy
    known = np.arange(101) < labels
    state = RoundState(None, np.where(known, world.labels, -1), ~known)
    drawn = np.asarray(strategy._draw(state, PoolData(None, None, 0)))
    assert len(set(drawn)) == 22 and least <= known[drawn].sum() <= most


@pytest.mark.parametrize(
    ("photos", "classes", "size"), [(8192, 2, 0), (8193, 2, 2048), (8193, 11, 0), (20000, 20, 4096)]
)
def test_only_a_large_pool_has_shortlists(photos, classes, size):
    pool = Pool.create(range(photos), np.random.default_rng(0).normal(size=(photos, 2)))
    method = method_for(pool, [f"c{number}" for number in range(classes)], {})
    assert getattr(method.strategy, "size", 0) == size
