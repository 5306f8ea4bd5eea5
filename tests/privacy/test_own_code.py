"""Losses and families of the user's own, and what makes them the same code or other code."""

import dataclasses
import json
import os
import re
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.privacy import distillation, families, own_losses
from tagkd.privacy.families import compact
from tagkd.runs.code_digests import code_digest
from tagkd.training import losses
from tests.helpers import ROOT, sample_head, snapshot, tiny_job

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/researchers/extending.md").read_text(), re.DOTALL
)
BAYES = "import tagkd\n" + EXAMPLES[1].partition("config = ")[0]
SMALL = {"buckets": 512, "epochs": 1, "copies": 0, "encoder_words": False}

LOSS = """
import functools, jax, numpy as np
SCALE = 2.0
TABLE = np.linspace(0, 1, 5000).astype("float32")
@jax.jit
def helper(x):
    return x * SCALE + (TABLE * x).sum()
@jax.custom_jvp
def straight(x):
    return x
straight.defjvp(lambda x, dx: (x[0], 7 * dx[0]))
def make(closed):
    def loss(logits, teacher_logits, targets, weights, power, default=4.0):
        return weights.alpha * helper(straight(logits[1])) ** power + closed * default
    return loss
value = functools.partial(make(3.0), power=6)
"""
FAMILY = """
import dataclasses, functools, re, typing, flax.linen as nn, jax, numpy as np, optax, tagkd
import own_helpers
SCALE = 2.0
TABLE = np.linspace(0, 1, 5000)
WORDS = {"lake", "kids", "tree", re.compile("x").pattern}
SCHEDULE = optax.linear_schedule(1.0, 0.0, 70)
class Pair(typing.NamedTuple):
    first: int = 8
class Net(nn.Module):
    width: int = 9
    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.width)(x) + 10
@dataclasses.dataclass(frozen=True)
class Model(tagkd.Classifier):
    shift: list = dataclasses.field(default_factory=lambda: [11])
    @functools.cached_property
    def cached(self):
        return 12
    def log_odds(self, inputs):
        return [x in {"a", "b", "c"} for x in WORDS] + Model.other(13)
@jax.jit
def helper(x):
    return x * SCALE + TABLE + helper(x)
def make(closed):
    def train(job, power, default=4.0):
        from own_late import late
        return Model(helper(closed), Net(), Pair(), SCHEDULE, own_helpers.near(), late())
    return train
value = tagkd.Family(functools.partial(make(3.0), power=6), Model)
"""
CHANGES = [("2.0", "2.5"), ("0, 1, 5", "0, 2, 5"), ("3.0", "3.5"), ("4.0", "4.5"), ("=6", "=5")]


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(families, "_REGISTERED", {})
    monkeypatch.setattr(own_losses, "_REGISTERED", {})


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """Two modules of the user's."""
    (tmp_path / "own_helpers.py").write_text("FAR = 1\ndef near(): return FAR")
    (tmp_path / "own_late.py").write_text("def late(): return 1")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("own_helpers", "own_late"):
        sys.modules.pop(name, None)


def value_of(source, cell="<cell 1>"):
    scope = {"__name__": "__main__"}
    exec(compile(source, cell, "exec"), scope)
    return scope["value"]


def loss_digest(source, cell="<cell 1>"):
    return own_losses.own_loss(tagkd.register_loss("own", value_of(source, cell))).digest


def test_each_change_to_a_loss_changes_its_digest():
    changes = [*CHANGES, ("alpha", "beta"), ("[1]", "[0]"), ("7 * dx", "8 * dx")]
    digests = {loss_digest(LOSS), *(loss_digest(LOSS.replace(*change)) for change in changes)}
    assert len(digests) == 1 + len(changes)


@pytest.mark.parametrize(
    "reading",
    [
        lambda table, x: table @ (x * np.ones(500)),
        lambda table, x: jax.lax.cond(x > 0, jax.jit(lambda y: (table * y).sum()), jnp.sin, x),
        lambda table, x: jax.checkpoint(jax.jit(lambda y: (table * y).sum()))(x),
        lambda table, x: jax.lax.fori_loop(0, 2, lambda _, y: (table * y).sum(), x),
    ],
    ids=["plain", "branch", "checkpoint", "loop"],
)
def test_a_large_table_counts_wherever_a_loss_reads_it(reading):
    def digest(table):
        name = tagkd.register_loss("own", lambda logits, *_: reading(table, logits[0]))
        return own_losses.own_loss(name).digest

    ones = np.ones(500, np.float32)
    assert digest(ones) == digest(ones.copy()) != digest(np.where(np.arange(500) == 250, 2, ones))


def test_the_random_keys_that_a_loss_closes_over_count():
    def digest(seed):
        keys = jax.random.split(jax.random.key(seed), 500)
        name = tagkd.register_loss("own", lambda x, *_: x[0] * jax.random.normal(keys[3]))
        return own_losses.own_loss(name).digest

    assert digest(0) == digest(0) != digest(1)


def test_each_change_to_a_family_changes_its_digest(helpers):
    changes = [*CHANGES, ("kids", "cats"), ('"c"', '"d"'), ("x * SCALE", "x / SCALE")]
    changes += [(str(number), "99") for number in (70, 8, 9, 10, 11, 12, 13)]
    sources = [FAMILY, *(FAMILY.replace(*change) for change in changes)]
    digests = {code_digest(value_of(source)) for source in sources}
    sys.modules["own_helpers"].FAR = 2
    digests.add(code_digest(value_of(FAMILY)))
    sys.modules["own_late"].late = lambda: 2
    digests.add(code_digest(value_of(FAMILY)))
    assert len(digests) == len(sources) + 2


def test_the_same_code_has_the_same_digest_in_another_cell_and_process(helpers):
    program = (
        "from tagkd import register_loss\n"
        "from tagkd.runs import code_digests\nfrom tagkd.privacy import own_losses\n"
        f"{LOSS}\nprint(own_losses.own_loss(register_loss('own', value)).digest)\n"
        f"{FAMILY}\nprint(code_digests.code_digest(value))"
    )
    (helpers / "program.py").write_text(program)
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(ROOT)}
    theirs = subprocess.check_output([sys.executable, helpers / "program.py"], env=environment)
    ours = [loss_digest("# Moved.\n" + LOSS, "<cell 2>"), code_digest(value_of(FAMILY))]
    assert theirs.decode().split() == ours


def test_a_loss_gets_what_the_papers_does_and_is_compiled_anew_when_a_value_changes():
    scale = {"soft": 1.0}

    def again(logits, teacher_logits, targets, weights):
        soft = losses.soft_loss(logits, teacher_logits, weights.temperature)
        hard = optax.softmax_cross_entropy(logits, targets)
        return scale["soft"] * weights.alpha * soft + weights.beta * hard

    class Echo(nn.Module):
        def __call__(self, inputs, keys):
            return inputs

    rng = np.random.default_rng(0)
    targets = distillation.Targets(np.array([0, 1, -1]), rng.normal(size=3))
    batch = targets.batch(rng.normal(size=(2, 2, 2)), np.array([[0, 1], [2, -1]]))
    step = jax.jit(
        lambda objective, constants: objective({}, constants, batch, None, 0.25)[0],
        static_argnums=0,
    )

    def loss_of(name, teacher=np.zeros_like):
        job = tiny_job(distill={"loss": name, "schedule": "rising"})
        job = dataclasses.replace(job, teacher=teacher, distillation_temperature=2.0)
        constants = distillation.DistillationConstants(
            {}, distillation.loss_weights(job, smoothing=0.1)
        )
        return step(distillation.DistillationObjective.of(Echo(), job), constants)

    tagkd.register_loss("again", again)
    np.testing.assert_allclose(loss_of("again"), loss_of("paper"), rtol=1e-6)
    scale["soft"] = 0.0
    assert (loss_of("again") < loss_of("paper")).all()
    assert loss_of("again")[1, 0] == 0  # That photo has no label.
    tagkd.register_loss("again", lambda logits, *_: logits.sum())
    np.testing.assert_array_equal(loss_of("again", teacher=None), loss_of("paper", teacher=None))


@pytest.fixture
def config(tmp_path):
    return {"models": ("ngram",), "data": {"path": sample_head(tmp_path / "photos.csv", 200)}}


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (None, "unknown distill.loss 'own'; choose from paper, or add it"),
        (lambda logits, teacher: logits.sum(), "must be a JAX function .* 2 positional"),
        (lambda logits, *_: logits, "must be a JAX function .* scalar"),
        (lambda logits, *_: np.exp(logits).sum(), "must be a JAX function .* numpy"),
    ],
)
def test_a_bad_loss_is_refused_before_anything_is_written(config, tmp_path, loss, message):
    if loss:
        tagkd.register_loss("own", loss)
    with pytest.raises(UserError, match=message):
        tagkd.run_kd(config | {"distill": {"loss": "own"}}, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_is_refused_to_another_loss_of_the_same_name(config, tmp_path):
    config["distill"] = {"loss": tagkd.register_loss("own", lambda x, *_: jnp.sum(x))}
    results = tagkd.run_kd(config, tmp_path / "run")
    assert (
        json.loads((tmp_path / "run/config.json").read_text())["config"]["distill"]["loss"] == "own"
    )
    assert tagkd.run_kd(config, tmp_path / "run") == results
    tagkd.register_loss("own", lambda x, *_: jnp.max(x))
    with pytest.raises(UserError, match="the code of the loss own has changed"):
        tagkd.run_kd(config, tmp_path / "run")


@pytest.mark.parametrize("name", ["bert", "pixels", "scores", "own_kd", "../own", "Own", ""])
def test_a_family_cannot_take_a_name_that_would_clash(name):
    with pytest.raises(UserError, match="name"):
        tagkd.register_family(name, compact.FAMILY)


def test_a_family_that_cannot_be_digested_is_refused(config, tmp_path):
    with (tmp_path / "log").open("w") as file:
        tagkd.register_family("own", tagkd.Family(lambda job: file.read(), print))
        with pytest.raises(UserError, match="cannot tell whether the family 'own' has changed"):
            tagkd.run_kd(config | {"models": ("own",)}, tmp_path / "run")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("tagkd.Trained(Bayes(weights))", "Bayes(weights)"), "must return a tagkd.Trained"),
        (("tag, 0.0", "tag, math.nan"), "one finite number for each photo"),
        (('json.loads(files.texts["weights.json"])', "{}"), "from_files must undo to_files"),
    ],
)
def test_a_family_that_breaks_its_contract_is_told_so(config, tmp_path, change, message):
    exec(BAYES.replace(*change), {"__name__": "__main__"})
    with pytest.raises(UserError, match=message):
        tagkd.run_kd(config | {"models": ("bayes",)}, tmp_path / "run")


def test_a_family_from_a_config_file_resumes_and_its_models_open_with_its_code(
    config, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    settings = {**config, "models": ("ensemble",), "distill": {"teachers": ("bayes", "ngram")}}
    get_config = (
        f"def get_config():\n c = tagkd.load_config('kd')\n c.update({settings})\n return c"
    )
    (tmp_path / "own.py").write_text(BAYES + get_config)
    assert main(["kd", "--config=own.py", "--workdir=run"]) == 0
    assert main(["kd", "--config=own.py", "--workdir=run"]) == 0

    predict = ["predict", "--model=run/split1/ensemble", "--tags=family, kids"]
    analyze = ["analyze", "--run=run", "--config.analyses=attack", "--config.attack.draws=1"]
    for command in (predict, analyze):
        families._REGISTERED.clear()
        capsys.readouterr()
        assert main(command) == 2
        assert re.search("family 'bayes' is not part of .* --code=FILE\n$", capsys.readouterr().err)
        assert main([*command, "--code=own.py"]) == 0
    assert main([*predict, "--code=absent.py"]) == 2

    before = snapshot(tmp_path / "run")
    (tmp_path / "other.py").write_text(BAYES.replace("+ 1", "+ 2") + get_config)
    assert main(["kd", "--config=other.py", "--workdir=run"]) == 2
    assert "the code of the family bayes has changed" in capsys.readouterr().err
    assert snapshot(tmp_path / "run") == before


def test_the_manuals_examples_run(config, tmp_path, monkeypatch, capsys):
    load_config = tagkd.load_config

    def small_config(name):
        loaded = load_config(name)
        loaded.update({"compact": SMALL, "data": config["data"]})
        return loaded

    monkeypatch.setattr(tagkd, "load_config", small_config, raising=False)
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "__main__"}
    for example in EXAMPLES:
        exec(example, scope)
        assert [row["model"] for row in scope["results"]["rows"]] == list(scope["config"].models)
    assert capsys.readouterr().out.split() == ["private", "public", "private", "unknown"]
