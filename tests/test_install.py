"""Installs into a clean environment outside the checkout. `make test-install` runs these."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request

import pytest

from tests.helpers import FIXTURES, ROOT, TINY_BERT, photo_with

pytestmark = pytest.mark.install


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=["wheel", "git"])
def program(request, tmp_path):
    """The installed `tagkd`, from a repository that has this tree's files as they are now."""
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


def test_the_commands_work_with_what_is_packaged(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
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
    flags = ["--data=photos", "--classes=a,b", "--workdir=labels", "--port=0"]
    flags += [f"--backbone={FIXTURES}/dinov2", f"--encoder={TINY_BERT}"]
    with subprocess.Popen([program, "label", *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert b"app.js" in get(address).read() and get(f"{address}/static/app.js").read()
            assert json.load(get(f"{address}/api/state"))["classes"]
        finally:
            server.terminate()
