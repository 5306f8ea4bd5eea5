import collections
import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import sklearn.metrics

import tagkd
from tagkd.__main__ import main
from tagkd.studies.evaluation import uncertainty
from tests.helpers import FIXTURES, ROOT, photo_with, snapshot

SCORES = ("f1_private", "f1_public", "f1_overall", "f1_private_tuned", "average_precision")
PHOTOS = """id,tags,label
a,family;kids;birthday,private
b,sunset;landscape,private
c,,private
d,sunset;mountains,public
=e,baby;family,public
f,lake,
"""


def written(folder, text=PHOTOS, name="photos.csv"):
    (folder / name).write_text(text)
    return folder / name


def test_on_a_runs_test_photos_it_gives_that_runs_scores(table, linear_run):
    for theirs in json.loads((linear_run / "results.json").read_text())["rows"]:
        results = tagkd.evaluate(table, linear_run / "split1" / theirs["model"], part="test")
        (ours,) = results["rows"]
        assert ours["model"] == theirs["model"]
        assert [ours[x] for x in SCORES] == pytest.approx([theirs[x] for x in SCORES])
        assert all(
            results["intervals"][x][0] <= ours[x] <= results["intervals"][x][1] for x in SCORES
        )
        assert not any("learnt from" in note for note in results["notes"])


def test_it_warns_of_the_models_own_training_photos(table, linear_run, tmp_path):
    notes = tagkd.evaluate(table, linear_run / "split1/ngram")["notes"]
    assert any("not its test photos: 340 of 400" in note for note in notes)
    marked = "id,tags,label,split\na,baby,private,train\nb,lake,public,test\n"
    assert (
        "training or validation: 1 of 2" in tagkd.evaluate(written(tmp_path, marked))["notes"][-1]
    )


@pytest.mark.parametrize("recall", [0.5, 0.95])
def test_the_decisions_are_those_of_predict(table, recall, capsys):
    main(["predict", "--format=csv", f"--recall={recall}", table])
    said = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    labels = [photo.label for photo in tagkd.read_records(table)]
    expected = collections.Counter(zip(labels, (row["decision"] for row in said), strict=True))
    results = tagkd.evaluate(table, recall=recall)
    counts = {(x, y): n for x, own in results["decisions"].items() for y, n in own.items() if n}
    assert counts == expected
    p = [float(row["p_private"]) for row in said]
    brier = sklearn.metrics.brier_score_loss(np.array(labels) == "private", p)
    assert results["calibration"]["brier"] == pytest.approx(brier, abs=1e-5)


def test_every_photo_is_accounted_for(tmp_path, capsys):
    assert main(["evaluate", str(written(tmp_path)), f"--workdir={tmp_path}/out"]) == 0
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["decisions"]["private"] == {"private": 1, "review": 0, "public": 1, "unknown": 1}
    missed = results["shares"]["private_called_public"]
    assert (missed["count"], missed["of"]) == (1, 3)
    assert (results["rows"][0]["photos"], results["rows"][0]["unscored"]) == (5, 1)
    shown = capsys.readouterr().out
    for note in ("Do not trust", "without a usable tag: 1 ('c')", "want of a label: 1 ('f')"):
        assert note in shown
    assert "\n'=e,public," in (tmp_path / "out/predictions.csv").read_text()
    assert "data:image/png" in (tmp_path / "out/report.html").read_text()

    before = snapshot(tmp_path / "out")
    written(tmp_path, PHOTOS.replace("sunset;landscape", "baby"))
    with pytest.raises(tagkd.UserError, match="the data has changed"):
        tagkd.evaluate(tmp_path / "photos.csv", workdir=tmp_path / "out")
    assert snapshot(tmp_path / "out") == before


def test_one_class_has_decisions_and_no_scores(tmp_path, capsys):
    path = written(tmp_path, "tags,label\nbaby,private\nsunset,private\n")
    assert main(["evaluate", str(path), f"--workdir={tmp_path}/out"]) == 0
    assert "No public photo" in capsys.readouterr().out
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert [results["rows"][0][name] for name in SCORES] == [None] * 5
    assert results["shares"]["private_called_public"]["share"] == 0.5
    assert tagkd.compare_runs(tmp_path / "out").rows()[0]["private_called_public"] == 0.5


def test_labels_may_be_in_another_file_or_in_the_names_of_folders(tmp_path):
    tags = written(tmp_path, "id,tags\na,baby\nb,sunset\na,family\n")
    labels = written(tmp_path, "id,secret\na,ja\nb,nein\nc,ja\n", "labels.csv")
    options = tagkd.TableOptions(label_column="secret", private_value="ja")
    joined = tagkd.evaluate(tags, labels_path=labels, options=options)["decisions"]
    assert joined["private"] == {"private": 1, "review": 0, "public": 0, "unknown": 1}
    photo_with(tmp_path / "sorted/Private/a.jpg", ["baby", "family"])
    photo_with(tmp_path / "sorted/public/b.jpg", ["sunset"])
    (tmp_path / "sorted/Private/c.jpg").write_bytes(b"\xff\xd8\xff broken")
    assert tagkd.evaluate(tmp_path / "sorted")["decisions"] == joined


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("id,tags\na,b\n", [], "has no labels; name their column with --label_column"),
        ("tags,label\na,1\nb,0\n", [], "which mean private with --private_value"),
        ("id,tags,label\na,,private\n", [], "has a usable tag"),
        (PHOTOS, ["--part=test"], "no labelled photo in a test part"),
        (PHOTOS, ["--part=tset"], "did you mean 'test'"),
        (PHOTOS, ["--split=2"], "--split is for a named data set"),
        (PHOTOS, [f"--model={ROOT}/tagkd/privacy/pixels/bundled"], "names no photo's file"),
    ],
)
def test_a_mistake_gets_one_line_and_nothing_is_written(text, flags, message, tmp_path, capsys):
    assert (
        main(["evaluate", str(written(tmp_path, text)), f"--workdir={tmp_path}/out", *flags]) == 2
    )
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_intervals_match_the_textbook():
    hits = np.arange(400) < 100
    mean = lambda counts: {"mean": np.average(hits, weights=counts)}  # noqa: E731
    half = 1.96 * np.sqrt(0.25 * 0.75 / 400)
    found = uncertainty.bootstrap(mean, np.zeros(400))["mean"]
    assert found == pytest.approx([0.25 - half, 0.25 + half], abs=0.005)
    assert uncertainty.share(np.zeros(10, bool))["interval"] == pytest.approx([0, 0.2775], abs=1e-4)


def test_the_bundled_model_needs_no_jax(tmp_path):
    program = (
        f"import sys, tagkd; tagkd.evaluate('sample', workdir={str(tmp_path)!r})\n"
        f"assert 'bundled' in tagkd.compare_runs({str(tmp_path)!r}).text()\n"
        "assert 'jax' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_image_classifier_counts_unread_photos_and_strange_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)  # The classifier names its network from there.
    model = FIXTURES / "release1/classifier"
    classifier = tagkd.ImageClassifier.load(model)
    originals = sorted((FIXTURES / "release1/photos").glob("*.jpg"))[:6]
    backbone = tagkd.load_backbone(classifier.backbone, classifier.image_size)
    features = tagkd.extract_features(originals, backbone).features
    labels = [name.upper() for name in classifier.predict(features)[:5]] + ["zebra"]
    ids = [f"{label}/{path.name}" for label, path in zip(labels, originals, strict=True)]
    for name, original in zip(ids, originals, strict=True):
        (tmp_path / "album" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "album" / name).write_bytes(original.read_bytes())
    (tmp_path / "album" / ids[0]).write_bytes(originals[0].read_bytes()[:200])

    results = tagkd.evaluate(tmp_path / "album", model, tmp_path / "pixels")
    assert results["rows"][0]["accuracy"] == pytest.approx(4 / 6)
    assert "lacks the classes 'zebra'" in " ".join(results["notes"])
    assert "cannot be read are mistakes: 1" in results["notes"][-1]
    np.savez(tmp_path / "f.npz", ids=ids, features=features)
    tagkd.evaluate(tmp_path / "album", model, tmp_path / "file", features=tmp_path / "f.npz")
    _, line = tagkd.compare_runs([tmp_path / "pixels", tmp_path / "file"]).rows()
    assert (line["accuracy"], line["difference"]) == pytest.approx((5 / 6, 1 / 6))
