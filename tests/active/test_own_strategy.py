"""A query strategy of the user's own, in the learner and in the experiment."""

import json
import re

import numpy as np
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.active.engine import Engine
from tagkd.active.methods import catalog
from tagkd.active.pool import anonymous
from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation.problem import load_problem
from tagkd.active.simulation.trial import SeedRun
from tagkd.core.errors import UserError
from tagkd.core.settings import from_config
from tests.helpers import ROOT, snapshot

MANUAL = (ROOT / "docs/reference/api.md").read_text().partition("## Your own strategy")[2]
STRATEGY, EXPERIMENT = re.findall(r"```py(?:thon)?\n(.*?)```", MANUAL, re.DOTALL)[:2]


@pytest.fixture(autouse=True)
def no_strategies(monkeypatch):
    monkeypatch.setattr(catalog, "OWN_STRATEGIES", {})


@pytest.fixture
def small(world, tmp_path):
    """A config on photos that are sorted by class, and whose ids name it."""
    labels = np.sort(world.labels)
    rows = [f"{world.classes[x]}/{at}.jpg,{world.classes[x]}\n" for at, x in enumerate(labels)]
    (tmp_path / "photos.csv").write_text("file_name,label\n" + "".join(rows))
    np.save(tmp_path / "features.npy", world.features[np.argsort(world.labels)])
    data = {"path": str(tmp_path / "photos.csv"), "features": str(tmp_path / "features.npy")}
    return {"data": data | {"tags": "none"}, "seeds": (0,), "budget": 10}


def recording(rounds):
    def first_candidates(now):
        rounds.append(now)
        return now.candidates[: now.count]

    return tagkd.register_strategy("first", first_candidates)


def test_a_strategy_sees_the_answers_so_far_and_learns_as_the_default(world, tmp_path):
    rounds = []
    learner = tagkd.Learner(world.pool(), world.classes, recording(rounds))
    assert learner.ask(3) == ["p0", "p1", "p2"]
    learner.tell({"p0": "owl", "p9": "cat"})
    learner.skip(["p1"])
    assert learner.ask(1) == ["p3"]
    now = rounds[-1]
    assert {at: x for at, x in enumerate(now.labels) if x != -1} == {0: 2, 9: 0}
    assert set(range(101)) - set(now.candidates) == {0, 1, 2, 9}
    assert (now.classes, now.pool.ids[3]) == (world.classes, "p3")
    np.testing.assert_array_equal(now.features, world.features)
    with pytest.raises(ValueError, match="read-only"):
        now.pool.features[0] = 0
    default = tagkd.Learner(world.pool(), world.classes)
    default.tell(learner.labels)
    np.testing.assert_array_equal(now.probabilities, default.pool_probabilities())

    learner.save(tmp_path / "learner.json")
    loaded = tagkd.Learner.load(tmp_path / "learner.json", world.pool())
    assert loaded.ask(1000) == learner.ask(1000) and len(loaded.pending) == 98
    assert rounds[-1].rng.random() == rounds[-2].rng.random() != now.rng.random()
    assert learner.ask(1) == []
    catalog.OWN_STRATEGIES.clear()
    with pytest.raises(UserError, match=r"unknown method 'first'.*register_strategy"):
        tagkd.Learner.load(tmp_path / "learner.json", world.pool())


def test_a_simulation_goes_past_skips_and_ends_with_the_pool(world):
    context = catalog.Context(world.pool(), world.classes)
    engine = Engine(catalog.builder(recording([]))(context), world.features, seed=0)
    oracle = np.where(np.arange(101) == 1, -1, world.labels)
    engine.simulate(oracle, 7, batch_size=5)
    assert engine.simulated_queries() == list(range(8))
    engine.simulate(oracle, 500, batch_size=8)
    assert engine.state().labels.tolist() == oracle.tolist()


def test_neither_ids_nor_order_give_the_hidden_labels_away(world, small):
    rounds = []
    name = recording(rounds)
    settings = from_config(ActiveSettings, small)
    trial = SeedRun(load_problem(settings), settings, seed=0)
    assert trial.measure(name)[-1]["accuracy"] > 0.8
    now = rounds[-1]
    assert now.pool.ids == tuple(map(str, range(len(now.labels))))
    truth = {row.tobytes(): label for row, label in zip(world.features, world.labels, strict=True)}
    hidden = [truth[row.tobytes()] for row in now.features]
    assert abs(np.corrcoef(hidden, range(len(hidden)))[0, 1]) < 0.3
    assert now.labels.tolist() == hidden[:5] + [-1] * (len(hidden) - 5)

    order = np.arange(101)[::-1]
    shuffled = anonymous(world.pool(), order).class_similarity(world.classes)
    np.testing.assert_array_equal(shuffled, world.pool().class_similarity(world.classes)[order])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "must return 2 whole numbers"),
        ([1], r"of shape \(1,\)"),
        ([1.0, 2.0], "not float64"),
        (["p1", "p2"], "must return 2 whole numbers"),
        ([0, 1], "no candidates: '0'"),
        ([-1, 101], "no candidates: '-1', '101'"),
        ([1, 1], "twice"),
    ],
)
def test_a_wrong_answer_is_named_and_changes_nothing(world, answer, message):
    name = tagkd.register_strategy("wrong", lambda now: answer)
    learner = tagkd.Learner(world.pool(), world.classes, name)
    learner.tell({"p0": "cat"})
    with pytest.raises(UserError, match=f"the strategy 'wrong'.*{message}"):
        learner.ask(2)
    assert learner.pending == []


@pytest.mark.parametrize("name", ["default", "full", "checkpoints", "../up", "Mine", "", len])
def test_a_name_must_be_free_and_fit_for_a_folder(name):
    with pytest.raises(UserError):
        tagkd.register_strategy(name, len)


def test_the_manuals_strategy_stands_in_the_table_and_is_part_of_the_run(
    small, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    strategy = "import tagkd\n" + STRATEGY.rpartition("print(")[0]
    config = EXPERIMENT.rpartition("results =")[0] + f"config.update({small!r})\n"
    exec(strategy + config + EXPERIMENT.splitlines()[-1], defined := {})
    last = {row["method"]: row for row in defined["results"]["rows"]}
    assert list(last) == ["default", "diverse", "full"]
    assert last["diverse"]["labels"] == 10 and last["diverse"]["accuracy"] > 0.8
    assert tagkd.ImageClassifier.load("runs/diverse/seed0/diverse").classes == ("cat", "dog", "owl")
    stored = json.loads((tmp_path / "runs/diverse/config.json").read_text())
    assert "code of the strategy diverse" in stored["digests"]

    before = snapshot(tmp_path / "runs")
    command = ["active", "--config=own.py", "--workdir=runs/diverse"]
    (tmp_path / "own.py").write_text(f"{strategy}{config}get_config = lambda: config\n")
    assert main(command) == 0
    assert re.search(r"(?m)^diverse ", capsys.readouterr().out)
    (tmp_path / "own.py").write_text((tmp_path / "own.py").read_text().replace("10 *", "20 *"))
    assert main(command) == 2
    assert "the code of the strategy diverse has changed" in capsys.readouterr().err
    assert snapshot(tmp_path / "runs") == before
