"""Several seeds on one split."""

import json

import numpy as np
import pytest

import tagkd
from tagkd.reports import kd as report
from tests.helpers import TINY_BERT, sample_head, spy_on


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return {
        "models": ("ngram", "compact_kd"),
        "data": {"path": sample_head(tmp_path_factory.mktemp("data") / "photos.csv", 400)},
        "distill": {"teachers": ("ngram",), "temperatures": (1.0,)},
        "compact": {"epochs": 1, "buckets": 256, "encoder_words": False},
        "encoder": TINY_BERT,
    }


@pytest.fixture(scope="module")
def folder(config, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "seeds"
    tagkd.run_kd(config | {"seeds": (0, 5, 7)}, path)
    return path


def students(results, score="average_precision"):
    return {x.get("seed"): x[score] for x in results["rows"] if x["model"] == "compact_kd"}


def test_each_seed_trains_anew_on_the_same_photos(config, folder, tmp_path):
    results = json.loads((folder / "results.json").read_text())
    scores = students(results)
    assert list(scores) == [0, 5, 7] and len(set(scores.values())) == 3
    assert students(tagkd.run_kd(config, tmp_path)) == {None: scores[0]}
    tables = [(folder / x / "predictions.csv").read_text() for x in ("split1", "split1/seed7")]
    first, last = ([line.split(",")[:3] for line in text.splitlines()] for text in tables)
    assert first == last

    text = report.summary(results)
    values = list(scores.values())
    assert f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}" in text
    assert "mean ± deviation of 3 seeds on split 1" in text
    assert text.index("over seeds and photos") < text.index("over test photos")


def test_compare_shows_the_interval_with_the_noise_of_training_first(folder):
    (theirs,) = json.loads((folder / "results.json").read_text())["differences"]
    ours = tagkd.compare_runs(folder, against="ngram").rows()[1]
    assert ours["difference"] == pytest.approx(theirs["mean"])
    assert ours["low"] == pytest.approx(theirs["low_over_seeds"], abs=0.02)
    assert ours["low"] < ours["low_over_photos"] < ours["high_over_photos"] < ours["high"]


def test_a_sweep_over_seeds_picks_none_of_them(config, folder, tmp_path, monkeypatch):
    jobs = spy_on(monkeypatch, "ngram")
    over = {"seed": [0, 5, 7], "distill.alpha": [0.7]}
    best = tagkd.run_sweep("kd", config, tmp_path, over)["best"]["compact_kd"]
    expected = students(json.loads((folder / "results.json").read_text()))
    assert best["test"]["average_precision"] == list(expected.values()) and len(jobs) == 3


def test_self_training_and_analyses_take_seeds(config, folder, tmp_path):
    semi = {"models": ("ngram",), "pseudo_labels": "hard", "rounds": 1, "seeds": (1, 2)}
    rows = tagkd.run_semi({"data": config["data"], **semi}, tmp_path / "semi")["rows"]
    assert {row["seed"] for row in rows} == {1, 2}
    assert tagkd.compare_runs(tmp_path / "semi").rows()[0]["f1_private_deviation"] is not None
    analysed = tagkd.run_analyze({"analyses": ("calibration",)}, tmp_path / "analysis", folder)
    assert [row["model"] for row in analysed["rows"]] == ["ngram", "compact_kd"]
