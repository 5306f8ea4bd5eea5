import json

import pytest

from tagkd.__main__ import main
from tagkd.active.simulation import experiment
from tagkd.active.simulation.trial import SeedRun
from tagkd.privacy.experiments import kd, semi
from tests.helpers import change_family, sample_head, snapshot

NGRAM = {"models": ("ngram",)}
JOBS = {
    "kd": (kd, "splits", NGRAM),
    "semi": (semi, "splits", NGRAM | {"pseudo_labels": "hard", "rounds": 1}),
    "active": (experiment, "seeds", {"methods": ("uherding",), "budget": 5}),
}


def results(folder):
    content = json.loads((folder / "results.json").read_text())
    return content | {"rows": [row | {"train_examples_per_second": 0} for row in content["rows"]]}


@pytest.mark.parametrize("name", JOBS)
def test_merged_jobs_equal_one_job_and_nothing_is_trained(name, tmp_path, monkeypatch):
    module, key, config = JOBS[name]
    data = {"tags": "none"} if name == "active" else {"path": sample_head(tmp_path / "a.csv", 200)}
    for folder, numbers in {"both": (1, 2), "one": (1,), "two": (2,)}.items():
        module.run(config | {"data": data, key: numbers}, tmp_path / folder)
    before = snapshot(tmp_path / "one")
    monkeypatch.setattr(SeedRun, "measure", None)
    change_family(monkeypatch, "ngram", train=None)
    for _ in range(2):
        assert (
            main(["merge", f"--workdir={tmp_path}/all", f"{tmp_path}/two", f"{tmp_path}/one"]) == 0
        )
    assert results(tmp_path / "all") == results(tmp_path / "both")
    merged, whole = (
        {p.relative_to(f) for p in snapshot(f)} for f in (tmp_path / "all", tmp_path / "both")
    )
    assert whole <= merged and snapshot(tmp_path / "one") == before


def test_runs_that_are_not_parts_of_one_are_refused(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = NGRAM | {"data": {"path": sample_head(tmp_path / "a.csv", 100)}}
    for name, change in {
        "a": {},
        "same": {},
        "b": {"splits": 2},
        "seed": {"splits": 2, "seed": 1},
    }.items():
        kd.run(config | change, name)
    for arguments, cause in {
        "--workdir=all a": "two or more",
        "--workdir=all a absent": "no such run folder",
        "--workdir=all a same": "both have split 1",
        "--workdir=all a a": "both have split 1",
        "--workdir=all a seed": "differ in seed",
        "--workdir=a a b": "belongs to another run",
        "a b": "--workdir",
    }.items():
        assert main(["merge", *arguments.split()]) == 2
        assert cause in capfd.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "all").exists()
