"""Real processes on loopback. Each has a folder of its own, as on a host with its own disk."""

import contextlib
import csv
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from tagkd.__main__ import main
from tagkd.training.checkpoints import can_save_in_a_job
from tests.helpers import FIXTURES, ROOT, TINY_BERT, sample_head

saves = pytest.mark.skipif(not can_save_in_a_job(), reason="Orbax is too old for several hosts")


@pytest.fixture
def start(tmp_path):
    started = []

    def start(command, flags, second=()):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            job = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--process_count=2"]
        for index in range(2):
            home = tmp_path / f"host{index}"
            home.mkdir(exist_ok=True)
            own = [*job, f"--process_index={index}", "--workdir=run", *(second if index else ())]
            environment = {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu"}
            started.append(
                subprocess.Popen(
                    [sys.executable, "-m", "tagkd", command, *flags, *own],
                    cwd=home,
                    env=os.environ | environment | {"TAGKD_CACHE_DIR": str(home / "cache")},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
        return started[-2:]

    yield start
    for process in started:
        process.kill()


def finish(processes, status):
    outputs = [process.communicate(timeout=300) for process in processes]
    assert [process.returncode for process in processes] == [status] * 2, outputs
    return outputs


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    return [
        f"--config.encoder={TINY_BERT}",
        f"--config.data.path={sample_head(tmp_path_factory.mktemp('data') / 'data.csv', 200)}",
        "--config.precision=float32",
        "--config.models=('bert_kd',)",
        "--config.distill.temperatures=(2,)",
        "--config.bert.learning_rate=0.003",
        "--config.bert.batch_size=16",
    ]


@pytest.fixture(scope="module")
def alone(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    assert main(["kd", *flags, f"--workdir={folder}"]) == 0
    return folder


def assert_same_predictions(*folders):
    ours, theirs = (
        [float(row["p_bert_kd"]) for row in csv.DictReader(lines.splitlines())]
        for lines in ((folder / "split1/predictions.csv").read_text() for folder in folders)
    )
    assert np.abs(np.subtract(ours, theirs)).max() < np.std(theirs) / 50


@pytest.mark.skipif(can_save_in_a_job(), reason="needs the Orbax that Colab pins")
def test_an_old_orbax_is_refused_before_any_training(start, flags, tmp_path):
    for _, errors in finish(start("kd", flags), 2):
        assert "pip install 'orbax-checkpoint>=" in errors.splitlines()[-1]
    assert not (tmp_path / "host0/run/metrics.jsonl").exists()


@saves
@pytest.mark.slow
def test_two_processes_train_to_the_result_of_one_and_one_writes(start, flags, alone, tmp_path):
    (summary, _), (nothing, _) = finish(start("kd", flags), 0)
    assert summary.startswith("Test scores") and not nothing
    assert_same_predictions(tmp_path / "host0/run", alone)
    assert len(json.loads((tmp_path / "host0/run/config.json").read_text())["devices"]) == 2
    assert not (tmp_path / "host1/run").exists()


@saves
@pytest.mark.faults
@pytest.mark.parametrize("stops", [["bert"], ["bert", "bert_kd"]], ids=" then ".join)
def test_a_signal_to_one_stops_both_and_any_number_resumes(
    start, flags, alone, tmp_path, capfd, stops
):
    folder = tmp_path / "host0/run"
    for model in stops:
        processes, curves = start("kd", flags), folder / "metrics.jsonl"
        while not (curves.exists() and f'"model": "{model}"' in curves.read_text()):
            assert processes[0].poll() is None, processes[0].stderr.read()
            time.sleep(0.005)
        processes[1].send_signal(signal.SIGTERM)
        for _, errors in finish(processes, 143):
            assert "and saved; the same command resumes" in errors
            assert ("bert: resuming after step" in errors) == (model == "bert_kd")
    assert main(["kd", *flags, f"--workdir={folder}"]) == 0
    assert "resuming after step" in capfd.readouterr().err
    assert_same_predictions(folder, alone)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        pytest.param("--config.seed=1", "0 and 1 differ in seed", marks=pytest.mark.faults),
        ("--config.encoder=./absent", "no such model folder"),
    ],
)
def test_one_processs_fault_ends_all_in_one_line(start, flags, tmp_path, second, cause):
    for _, errors in finish(start("kd", flags, [second]), 2):
        assert cause in errors.splitlines()[-1] and "Traceback" not in errors
    assert not (tmp_path / "host0/run").exists()


@pytest.mark.faults
def test_self_training_on_two_processes_equals_one(start, flags, tmp_path):
    flags = [*flags, "--config.rounds=1", "--config.full_supervision=False"]
    processes = start("semi", flags)
    assert main(["semi", *flags, f"--workdir={tmp_path}/alone"]) == 0
    finish(processes, 0)
    assert_same_predictions(tmp_path / "host0/run", tmp_path / "alone")


def test_each_process_extracts_its_share_of_the_features(start, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for number in range(21):
        path = tmp_path / f"photos/{'ab'[number % 2]}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(path)
    (tmp_path / "photos/b/9.png").write_text("damaged")
    flags = [
        f"--config.data.path={tmp_path}/photos",
        f"--config.backbone={FIXTURES}/dinov2",
        *("--config.data.tags=none", "--config.methods=('full',)", "--config.precision=float32"),
    ]
    processes = start("active", flags)
    assert main(["active", *flags, f"--workdir={tmp_path}/alone"]) == 0
    assert all("9.png: it is not an image" in errors for _, errors in finish(processes, 0))
    results = [(tmp_path / name / "results.json").read_text() for name in ("host0/run", "alone")]
    assert results[0] == results[1]
    for index in range(2):
        path = tmp_path / f"host{index}/cache/results/cache.sqlite"
        with contextlib.closing(sqlite3.connect(path)) as cache:
            values = [value for (value,) in cache.execute("SELECT value FROM results")]
        assert sum(b'"features"' in value for value in values) == 10


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--coordinator=127.0.0.1:1", "--process_index from 0 to N - 1"),
        ("--coordinator=127.0.0.1:1 --process_count=2", "--process_index from 0 to N - 1"),
        ("--coordinator=127.0.0.1 --process_count=2 --process_index=0", "HOST:PORT"),
        ("--coordinator= --process_count=2 --process_index=0", "--coordinator has no value"),
        ("--coordinator=127.0.0.1:1 --process_count=two --process_index=0", "process_count=two"),
        ("--coordinator=127.0.0.1:1 --process_count=2 --process_index=2", "from 0 to N - 1"),
        ("--coordinator=127.0.0.1:1 --process_count=2 --process_index=-1", "from 0 to N - 1"),
    ],
)
def test_half_a_job_is_refused(flags, cause, capfd):
    assert main(["kd", *flags.split()]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.faults
def test_the_vae_and_the_analyses_run_on_two_processes(start, flags, alone, tmp_path):
    attack = ["--config.attack.draws=2", "--config.analyses=('calibration','attack')"]
    paper = ["--config.data.tags=none", "--config.methods=('entropy',)", "--config.budget=5"]
    paper += ["--config.seeds=(0,)", "--config.semantic.epochs=2"]
    for command, own in {"analyze": [f"--run={alone}", *attack], "active": paper}.items():
        finish(start(command, own), 0)
        assert main([command, *own, f"--workdir={tmp_path / command}"]) == 0
        folders = (tmp_path / "host0/run").rename(tmp_path / f"{command}2"), tmp_path / command
        ours, theirs = (json.loads((x / "results.json").read_text())["rows"] for x in folders)
        assert ours == [pytest.approx(row, abs=0.01) for row in theirs]
