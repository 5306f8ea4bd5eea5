import json
import subprocess
import sys

import pytest
from absl import flags

from tagkd.__main__ import COMMANDS, main
from tagkd.launch import parsing, shared_flags
from tagkd.launch.experiments import Cluster, parse_job
from tests.helpers import ROOT


@pytest.mark.parametrize(
    "arguments",
    [
        "--config=:best --config.seed=3 --workdir=out",
        "--config.seed 3 --workdir out --config :best",
        "-config=configs/kd.py:best -config.seed=3 -workdir=out",
        "--config=:paper --workdir=first --config=kd.py:best --config.seed=3 --workdir=out",
        "--flagfile=flags.txt --workdir=out",
    ],
)
def test_every_spelling_gives_the_same_job_outside_a_checkout(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flags.txt").write_text("--config=:best\n--config.seed=3\n")
    job = parse_job("kd", "", arguments.split())
    assert "ensemble" in job.config.models
    assert (job.config.seed, job.workdir, job.cluster) == (3, "out", None)


def test_a_switch_of_the_config_needs_no_value():
    assert parse_job("kd", "", ["--config.distill.choose_once"]).config.distill.choose_once
    job = parse_job("kd", "", ["--config=:picalert", "--noconfig.distill.choose_once"])
    assert not job.config.distill.choose_once


def test_the_hosts_flags():
    assert parse_job("kd", "", ["--distributed"]).cluster == Cluster("", 0, 0)
    named = ["--coordinator", "[::1]:80", "--process_count", "2", "--process_index=1"]
    assert parse_job("kd", "", named).cluster == Cluster("[::1]:80", 2, 1)


def test_one_call_leaves_nothing_to_the_next(capsys):
    assert parse_job("kd", "", ["--config=:best", "--config.seed=3"]).workdir == "runs/kd-best"
    job = parse_job("kd", "", [])
    assert (job.config.seed, job.workdir) == (0, "runs/kd")
    for more, has_reasons in (["--noexplain"], False), ([], True):
        assert main(["predict", "--tags", "family, kids", "--format", "jsonl", *more]) == 0
        assert bool(json.loads(capsys.readouterr().out).get("because")) == has_reasons


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("flag", ["-h", "--help", "--helpfull"])
def test_help_wins_over_a_mistake(command, flag, capsys):
    assert main([command, "--bogus", flag]) == 0
    assert f"usage: tagkd {command} " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predict --tags=a --noexplain=1", "does not take an argument"),
        ("predict --tags", "Missing value"),
        ("kd --workdir", "Missing value"),
        ("kd --wordir=x", "Did you mean: workdir"),
        ("kd --config=", "--config has no value"),
        ("kd --config.bert=1", "unknown config key 'bert'"),
        ("analyze", "--run=DIR"),
        ("analyze --run=", "--run has no value"),
        ("label --data=a --workdir=b c", "unexpected argument"),
        ("kdd", "did you mean 'kd'"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, capsys):
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and cause in line


@pytest.mark.parametrize(
    ("gates", "statuses"),
    [([], [0, 0, 0]), (["--fail_on_private"], [0, 0, 1]), (["--fail_on_doubt"], [0, 1, 1])],
)
def test_the_gates(gates, statuses):
    values = flags.FlagValues()
    shared_flags.define_gates(values)
    parsing.parse(values, "", gates)
    counts = [(0, 0), (0, 2), (2, 2)]
    found = [shared_flags.gate_status(values, private=x, doubtful=y) for x, y in counts]
    assert found == statuses


def test_no_command_pays_for_the_libraries_of_another():
    program = "import sys, tagkd.__main__; assert not {'numpy', 'ml_collections'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
