"""Installs into a clean environment outside the checkout. `make test-install` runs these."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request

import numpy as np
import pytest

from tests.data.test_reader import FORMS
from tests.helpers import FIXTURES, ROOT, TINY_BERT, photo_with, sample_head
from tests.scan.test_text import SECRET, paper, with_paper

pytestmark = pytest.mark.install
from_a_wheel = pytest.mark.parametrize("program", ["wheel"], indirect=True)

STUDY = """
import numpy as np
import tagkd

SWEEP = {"distill.loss": ["paper", "squared"]}


def squared(logits, teacher_logits, targets, weights):
    return ((logits - teacher_logits) ** 2).sum()


class Kids(tagkd.Classifier):
    def log_odds(self, inputs):
        return np.array([2.0 * ("kids" in tags) - 1 for tags in inputs.tags])

    def reads(self, tag):
        return True

    def to_files(self):
        return tagkd.ModelFiles("kids", {}, {})


tagkd.register_loss("squared", squared)
tagkd.register_family("kids", tagkd.Family(lambda job: tagkd.Trained(Kids()), lambda files: Kids()))


def get_config():
    config = tagkd.load_config("kd")
    config.models = ("kids", "compact_kd")
    config.distill.update(teachers=("kids",), temperatures=(1.0,))
    config.compact.update(epochs=1, buckets=256, encoder_words=False)
    return config
"""
STRATEGY = """
import tagkd

tagkd.register_strategy("first", lambda now: now.candidates[: now.count])
"""


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, tmp_path_factory):
    """The installed `tagkd`, from a repository that has this tree's files as they are now."""
    tmp_path = tmp_path_factory.mktemp(request.param)
    source, uv = tmp_path / "source", (sys.executable, "-m", "uv")
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    author = ("-c", "user.name=tagkd", "-c", "user.email=tagkd@example.org")
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "The tree"]):
        call("git", *arguments, cwd=source)
    requirement = f"git+file://{source}"
    if request.param == "wheel":
        call(*uv, "build", source, "--out-dir", tmp_path / "dist")  # By way of the sdist.
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    call(*uv, "venv", "--python", sys.executable, tmp_path / "venv")
    call(*uv, "pip", "install", "--python", tmp_path / "venv/bin/python", requirement)
    shutil.rmtree(source)
    return tmp_path / "venv/bin/tagkd"


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_commands_work_with_what_is_packaged(program, tmp_path):
    assert "private" in call(program, "predict", "--tags=family, kids, birthday").split()[-6:]
    small = [f"--config.encoder={TINY_BERT}", "--config.models=('bert',)", "--config.bert.epochs=1"]
    assert "model-labelled" in call(program, "kd", "--config=configs/kd.py:sample", *small)
    assert (
        call(program, "predict", "--model=runs/kd-sample/split1/bert", "--tags=a").count("\n") == 2
    )
    small = [small[0], "--config.methods=('default',)", "--config.budget=25"]
    assert "default" in call(program, "active", *small)
    assert "--config.rounds=3" in call(program, "semi", "--help")
    assert os.path.getsize("runs/active/report.html")

    scanned = call(program, "scan", "--format=jsonl", "--report=scan.html", FIXTURES / "red.heic")
    assert json.loads(scanned)["p_private"] is not None
    assert "data:image/jpeg" in (tmp_path / "scan.html").read_text()

    for name in "abc":
        photo_with(tmp_path / f"photos/{name}.jpg", [name])
    flags = ["--data=photos", "--classes=a,b", "--workdir=labels", "--port=0", "--nobrowser"]
    flags += [f"--backbone={FIXTURES}/dinov2", f"--encoder={TINY_BERT}"]
    with subprocess.Popen([program, "label", *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            start, address = re.search(r"(http://127\.0\.0\.1:\d+)\S+", line).group(0, 1)
            handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            get = urllib.request.build_opener(*handlers).open
            assert b"label.js" in get(start).read() and get(f"{address}/static/label.js").read()
            assert json.load(get(f"{address}/api/state"))["classes"]
        finally:
            server.terminate()


@from_a_wheel
def test_after_one_fetch_a_secret_is_read_and_covered_offline(program, tmp_path):
    call(program, "fetch")
    (tmp_path / "photos").mkdir()
    with_paper(paper(SECRET)).save(tmp_path / "photos/note.jpg")
    offline = {"env": os.environ | {"HF_HUB_OFFLINE": "1", "TAGKD_CACHE_DIR": str(tmp_path / "c")}}
    scanned = call(program, "scan", "--format=jsonl", "--also=a tattoo", "photos", **offline)
    assert "an account number" in json.loads(scanned)["because"]
    call(program, "cover", "photos", "--output=out", **offline)
    assert '"kind": "account"' in (tmp_path / "out-report/manifest.jsonl").read_text()


@from_a_wheel
def test_a_study_sweeps_its_own_loss_and_family_then_compares_and_evaluates(program, tmp_path):
    (tmp_path / "study.py").write_text(STUDY)
    data = sample_head(tmp_path / "photos.csv", 300)
    flags = [f"--config.data.path={data}", f"--config.encoder={TINY_BERT}", "--workdir=sweep"]
    assert "The chosen compact_kd" in call(program, "sweep", "kd", "--config=study.py", *flags)
    assert (tmp_path / "sweep/distill.loss=squared/metrics.jsonl").read_text()
    assert r"compact\_kd & squared &" in call(program, "compare", "sweep", "--format=latex")
    flags = ["--code=study.py", "--model=sweep/shared/base/split1/kids", "--part=test"]
    assert "private photos called public" in call(program, "evaluate", data, *flags)


@from_a_wheel
def test_each_kind_of_encoder_trains(program, tmp_path):
    config = {"models": ["bert"], "bert": {"epochs": 1}}
    config["data"] = {"path": sample_head(tmp_path / "photos.csv", 100)}
    over = {"encoder": [str(FIXTURES / name) for name in ("distilbert", "roberta", "xlm-roberta")]}
    script = f"import tagkd; tagkd.run_sweep('kd', {config}, 'encoders', {over})"
    call(program.with_name("python"), "-c", script)
    rows = json.loads((tmp_path / "encoders/results.json").read_text())["rows"]
    assert [row["changes"]["encoder"] for row in rows] == over["encoder"]


@from_a_wheel
def test_a_strategy_and_features_of_ones_own(program, tmp_path):
    (tmp_path / "strategy.py").write_text(STRATEGY)
    flags = ["--config.methods=('first',)", "--config.budget=5", "--config.seeds=(0,)"]
    shown = call(program, "active", "--code=strategy.py", f"--config.encoder={TINY_BERT}", *flags)
    assert re.search(r"(?m)^first +\d", shown)

    names = [f"{kind}{number}.jpg" for kind in "ab" for number in range(3)]
    for name in names:
        photo_with(tmp_path / "photos" / name, [name])
    np.savez("features.npz", ids=names, features=np.eye(2).repeat(3, axis=0))
    (tmp_path / "labels.csv").write_text("file_name,label\na0.jpg,a\nb0.jpg,b\n")
    flags = ["--data=photos", "--classes=a,b", "--workdir=own", f"--encoder={TINY_BERT}"]
    flags += ["--features=features.npz", "--import_labels=labels.csv", "--export"]
    call(program, "label", *flags)
    flags = ["--model=own/classifier", "--features=features.npz", "--format=csv"]
    rows = csv.DictReader(call(program, "predict", *flags).splitlines())
    assert "".join(row["label"] for row in rows) == "aaabbb"


@from_a_wheel
def test_a_fusion_model_takes_a_score_for_each_photo(program, tmp_path):
    data = sample_head(tmp_path / "photos.csv", 300)
    rows = csv.DictReader((tmp_path / "photos.csv").read_text().splitlines())
    scores = [f"{row['id']},{0.9 if row['label'] == 'private' else 0.1}" for row in rows]
    (tmp_path / "scores.csv").write_text("\n".join(["id,p_private", *scores]))
    flags = [f"--config.data.path={data}", "--config.data.scores_path=scores.csv"]
    call(
        program, "kd", "--config.models=('fusion',)", "--config.distill.teachers=('ngram',)", *flags
    )
    flags = ["--model=runs/kd/split1/fusion", "--scores=scores.csv", "--part=test"]
    assert re.search(r"avg. precision +1.000", call(program, "evaluate", data, *flags))


@from_a_wheel
def test_a_missing_extra_is_one_line_that_names_it(program, tmp_path):
    (tmp_path / "tags.parquet").write_bytes(FORMS["parquet"])
    done = subprocess.run([program, "predict", "tags.parquet"], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.endswith('pip install "tagkd[parquet]"\n')
