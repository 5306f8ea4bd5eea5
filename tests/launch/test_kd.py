import os
import signal
import subprocess
import sys
import time

import pytest

from tagkd.__main__ import main
from tagkd.core.settings import from_config
from tagkd.launch import experiments
from tagkd.privacy.settings import KdSettings
from tests.helpers import ROOT, TINY_BERT, dead_address, sample_head, serve, snapshot

COMMAND = [sys.executable, "-m", "tagkd.launch.kd"]
ROWS = "".join(f"{i},a;b,{['public', 'private'][i % 2]}\n" for i in range(8))


def assert_one_line(status, errors, cause):
    (line,) = errors.splitlines()
    assert status == 2 and line.startswith("error: ") and cause in line


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (None, ["--config.data.path=absent.csv"], "no such file: absent.csv"),
        ("", [], "is empty"),
        ("id,caption,label\n" + ROWS, [], "no tag column"),
        ("id,tags,label\n1,a,0\n2,b,1\n", [], "ambiguous"),
        ("id,tags,label\n" + ROWS.replace("private", "public"), [], "one class only"),
        ("id,tags,label\n" + ROWS, [], "too few rows to split"),
        (None, ["--config.encoder=./absent"], "no such model folder"),
        (None, ["--config.bert.epoch=1"], "'bert.epoch' (did you mean 'bert.epochs'?)"),
        (None, ["--config.bert.epochs=many"], "bert.epochs"),
        (None, ["--config.models=('bert','svm')"], "unknown model 'svm'"),
        (None, ["--config=configs/kd.py:picalart"], "did you mean 'picalert'"),
        (None, ["--config=absent.py"], "no such config file"),
        (None, ["--wordir=x"], "wordir"),
        (None, ["photos.csv"], "unexpected argument"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(tmp_path, capfd, content, flags, cause):
    if content is not None:
        (tmp_path / "t.csv").write_text(content)
        flags = [f"--config.data.path={tmp_path}/t.csv"]
    status = main(["kd", f"--workdir={tmp_path}/run", *flags])
    output, errors = capfd.readouterr()
    assert_one_line(status, errors, cause)
    assert not output and not (tmp_path / "run").exists()


@pytest.mark.parametrize("cause", ["unknown model 'nobody/nothing'", "check the network"])
def test_hub_failures_are_one_line(tmp_path, cause):
    with serve(tmp_path) as (empty_hub, _), dead_address() as dead:
        hub = {"HF_ENDPOINT": dead if "network" in cause else empty_hub, "HF_HOME": str(tmp_path)}
        flags = ["--config.encoder=nobody/nothing", f"--workdir={tmp_path}/run"]
        done = subprocess.run(
            COMMAND + flags, env=os.environ | hub, cwd=ROOT, capture_output=True, text=True
        )
    assert_one_line(done.returncode, done.stderr, cause)
    assert not (tmp_path / "run").exists()


def test_the_sample_says_what_it_is_and_its_folder_refuses_another_config(tmp_path, capfd):
    flags = ["kd", f"--workdir={tmp_path}", "--config.models=('ngram',)"]
    assert main(flags) == 0
    output = capfd.readouterr().out
    assert "\nngram " in output and "model-labelled" in output and "kd.py:picalert" in output
    before = snapshot(tmp_path)
    status = main([*flags, "--config.seed=1"])
    assert_one_line(status, capfd.readouterr().err, "seed is 0 there, 1 here")
    assert snapshot(tmp_path) == before


def test_the_paper_variant_has_the_papers_settings_and_takes_overrides():
    flags = ["--config.splits=(1,2)", "--config", "configs/kd.py:paper", "--config.distill.alpha=1"]
    job = experiments.parse_job("kd", "", flags)
    settings = from_config(KdSettings, job.config)
    assert (settings.bert.learning_rate, settings.bert.batch_size) == (2e-6, 8)
    assert (settings.splits, settings.distill.alpha, job.workdir) == ((1, 2), 1.0, "runs/kd-paper")


def start(flags, folder):
    return subprocess.Popen(
        [*COMMAND, *flags, f"--workdir={folder}"], cwd=ROOT, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.faults
def test_a_run_killed_and_resumed_equals_a_straight_run(tmp_path):
    flags = [
        f"--config.encoder={TINY_BERT}",
        f"--config.data.path={sample_head(tmp_path / 'data.csv', 300)}",
        "--config.models=('bert','bert_kd')",
        "--config.distill.temperatures=(2,)",
        "--config.bert.checkpoint_seconds=0",
        "--config.bert.learning_rate=0.01",
    ]
    folder = tmp_path / "killed"
    for model, number, status in [("bert", signal.SIGKILL, -9), ("bert_kd", signal.SIGTERM, 143)]:
        process = start(flags, folder)
        while not list(folder.glob(f"split1/checkpoints/{model}*/[3-9]")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(number)
        errors = process.communicate()[1]
        assert process.returncode == status
    assert "bert: resuming after step" in errors and "the same command resumes" in errors

    for name in ("killed", "straight"):
        assert main(["kd", *flags, f"--workdir={tmp_path / name}"]) == 0
    for file in ("split1/predictions.csv", "split1/bert_kd/model.json", "metrics.jsonl"):
        assert (folder / file).read_text() == (tmp_path / "straight" / file).read_text()


def test_a_ctrl_c_that_python_would_drop_still_stops_the_command():
    program = """
import signal, sys, time
from tagkd.launch.common import run_main

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def main(_):
    Garbage()
    time.sleep(20)

sys.exit(run_main(main, []))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "stopped; finished work is kept\n")
