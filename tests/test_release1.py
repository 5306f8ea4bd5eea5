"""What the first release stored still opens, and gives the answers that it gave then."""

import csv
import json
import shutil

import numpy as np
import pytest
from etils import epath

import tagkd
from tagkd.__main__ import main
from tagkd.runs.folder import Run
from tests.helpers import FIXTURES, ROOT, assert_same_labels, snapshot

ENCODER, BACKBONE = "tests/fixtures/bert", "tests/fixtures/dinov2"
MODELS = ("bot", "ngram", "tagcnn", "bert", "ensemble", "compact_kd")
RELEASE = FIXTURES / "release1"
ANSWERS = json.loads((RELEASE / "answers.json").read_text())


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)  # The stored configs name their networks from there.
    return lambda name: shutil.copytree(RELEASE / name, tmp_path / name)


def stored(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.mark.parametrize("model", MODELS)
def test_a_model_of_each_kind(model):
    found = tagkd.Predictor(RELEASE / "kd/split1" / model).predict(ANSWERS["tag_lists"])
    assert sum(not ours.unfamiliar for ours in found) >= 2
    for ours, (p, decision, because) in zip(found, ANSWERS["models"][model], strict=True):
        assert ours.p_private == pytest.approx(p, abs=1e-4)
        if not ours.unfamiliar:  # The release let such words convict or clear a photo.
            assert (ours.decision, ours.because) == (decision, because)


@pytest.mark.parametrize("name", ["kd", "active"])
def test_a_finished_run_is_recognised_and_nothing_is_trained_again(copy, name, caplog):
    folder = copy(name)
    before = snapshot(folder)
    results = getattr(tagkd, f"run_{name}")(stored(folder, "config")["config"], folder)
    assert results["rows"] == [
        pytest.approx(x) for x in Run(epath.Path(RELEASE / name)).results()["rows"]
    ]
    for path, content in before.items():
        if path.name in ("model.json", "weights.safetensors", "metrics.jsonl"):
            assert path.read_bytes() == content
    assert "again" not in caplog.text
    assert (folder / "report.html").exists()


def test_a_run_that_is_only_read_is_upgraded_in_memory(copy, tmp_path):
    folder = copy("kd")
    before = snapshot(folder)
    results = tagkd.run_analyze({"analyses": ("calibration",)}, tmp_path / "analysis", folder)
    assert {row["model"] for row in results["rows"]} == set(MODELS)
    assert snapshot(folder) == before


def test_a_stopped_run_resumes_to_the_same_end(copy, caplog):
    folder = copy("kd_stopped")
    with caplog.at_level("INFO", "tagkd"):
        tagkd.run_kd(stored(folder, "config")["config"], folder)
    assert "temperature 2.0: resuming after step" in caplog.text
    assert "temperature 1.0" not in caplog.text
    with (folder / "split1/predictions.csv").open() as file:
        ours = [float(row["p_bert_kd"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(ours, ANSWERS["resumed"], atol=np.std(ours) / 20)


def test_a_saved_learner_and_its_classifier(copy):
    photos, expected = tagkd.read_album(RELEASE / "photos"), ANSWERS["learner"]
    found = tagkd.extract_features([x.path for x in photos], tagkd.load_backbone(BACKBONE))
    ids, tags = [x.id for x in photos], [x.tags for x in photos]
    pool = tagkd.Pool.create(ids, found.features, tags, tagkd.load_vectors(ENCODER))
    learner = tagkd.Learner.load(RELEASE / "learner.json", pool)
    assert (learner.labels, learner.pending) == (expected["labels"], expected["pending"])
    ours = tagkd.ImageClassifier.load(RELEASE / "classifier").probabilities(found.features)
    np.testing.assert_allclose(ours, expected["probabilities"], atol=1e-3)
    # A learner stores answers and no weights, so today's method learns from them.
    assert learner.predict(found.features) == [learner.classes[x] for x in ours.argmax(axis=1)]


def test_a_stopped_active_run_never_mixes_two_versions_of_the_default(copy, caplog):
    folder = copy("active")
    description = stored(folder, "config")
    description["config"] |= {"seeds": [0, 1], "methods": ["default"]}
    (folder / "config.json").write_text(json.dumps(description))  # It stopped after seed 0.
    (folder / "results.json").unlink()
    others = snapshot(folder / "seed0/entropy")
    rows = tagkd.run_active(description["config"], folder)["rows"]
    assert "measuring again" in caplog.text and "'seed0/default'" in caplog.text
    assert rows == tagkd.run_active(description["config"], folder.parent / "fresh")["rows"]
    assert snapshot(folder / "seed0/entropy") == others


def test_a_label_store_keeps_every_label(copy):
    work = copy("label")
    flags = [f"--data={RELEASE / 'photos'}", f"--backbone={BACKBONE}", f"--encoder={ENCODER}"]
    assert main(["label", "--export", f"--workdir={work}", *flags]) == 0
    assert_same_labels(work / "export/labels.csv", ANSWERS["labels.csv"])
    assert "zwei, größer" in tagkd.ImageClassifier.load(work / "classifier").classes

    (work / "export/predictions.csv").write_text("my edits")
    assert main(["label", "--export", f"--workdir={work}", *flags]) == 0
    (kept,) = (work / "export").glob("*-edited-*")
    assert (kept.name, kept.read_text()) == ("predictions-edited-1.csv", "my edits")
