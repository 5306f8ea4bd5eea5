"""The routes from a folder of photos, through `scan` or `tag`, to a model of tags."""

import csv
import pathlib

import numpy as np
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.inference.deep_tags import deep_tags
from tests.helpers import FIXTURES, photo_with, spy_on
from tests.pixel_helpers import plain_photo


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    """Photos that all look harmless, in folders that give their labels."""
    monkeypatch.chdir(tmp_path)
    for label in ("private", "public"):
        for number in range(12):
            path = pathlib.Path(f"My Photos/{label}/{number}.jpg")
            photo_with(path, ["bridge", f"{label[1]}{number}"], plain_photo("public"))
    return "My Photos"


def saved(capsys, name, *arguments):
    capsys.readouterr()
    assert main(list(arguments)) == 0
    pathlib.Path(name).write_text(capsys.readouterr().out)
    return list(csv.DictReader(pathlib.Path(name).read_text().splitlines()))


@pytest.mark.parametrize("start", ["", "./", "{}/"])
def test_fusion_learns_from_a_scan_without_the_names_of_its_folders(
    labelled, model, capsys, monkeypatch, tmp_path, start
):
    folder = start.format(tmp_path) + labelled
    rows = saved(capsys, "scores.csv", "scan", folder, f"--model={model}", "--format=csv")
    assert sum(row["p_private"] == "1.0" for row in rows) == 12
    jobs = spy_on(monkeypatch, "fusion")
    data = {"path": labelled, "scores_path": "scores.csv"}
    tagkd.run_kd({"models": ("fusion",), "distill": {"teachers": ("ngram",)}, "data": data}, "run")
    assert jobs[0].train.inputs.scores.max() < 0.5
    flags = ["--model=run/split1/fusion", "--scores=scores.csv", "--format=csv"]
    rows = saved(capsys, "found.csv", "predict", labelled, *flags)
    assert len(rows) == 24 and "unknown" not in {row["decision"] for row in rows}
    named = saved(capsys, "found.csv", "predict", labelled, *flags, "--scores_column=model_score")
    assert [row["p_private"] for row in rows] == [row["p_private"] for row in named]
    assert "public" not in {row["decision"] for row in rows if "/private/" in row["id"]}


def test_deep_tags_are_every_synonym_of_the_likeliest_classes():
    names = ["tabby, tabby cat", "crane", "crane", "wallet, billfold"]
    assert deep_tags(np.array([0.5, 3, 2, 1]), names, 3) == ["crane", "wallet", "billfold"]


def test_kd_and_predict_take_the_table_of_tag(labelled, capsys, monkeypatch):
    pathlib.Path("cut.jpg").write_bytes(pathlib.Path(labelled, "public/0.jpg").read_bytes()[:700])
    network = f"--network={FIXTURES / 'resnet'}"
    rows = saved(capsys, "deep.csv", "tag", labelled, "cut.jpg", network, "--classes=2")
    assert len(rows) == 24 and rows[0]["id"] == "My Photos/private/0.jpg"
    jobs = spy_on(monkeypatch, "ngram")
    tagkd.run_kd({"models": ("ngram",), "data": {"path": labelled, "more_tags": "deep.csv"}}, "run")
    assert all(len(tags) > 3 for tags in jobs[0].train.tags)
    flags = ["--model=run/split1/ngram", "--more_tags=deep.csv", "--format=csv"]
    assert main(["predict", labelled, *flags]) == 0
    assert "no further tags" not in capsys.readouterr().err
