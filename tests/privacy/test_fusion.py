"""Scores and features for each photo, from their files through `fusion` to a decision."""

import csv
import json

import numpy as np
import pytest

import tagkd
from benchmarks import fusion as benchmark
from tagkd.__main__ import main
from tagkd.core import metrics, odds
from tagkd.core.errors import UserError
from tagkd.data import catalogue
from tagkd.data.records import Photo
from tagkd.runs.folder import finished_run
from tests.helpers import read_examples, sample_head

TAGS = ["bridge", "night"]


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return str(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Photos with scores and features, each of which knows the label better than tags do."""
    folder = tmp_path_factory.mktemp("fusion")
    photos = read_examples(sample_head(folder / "photos.csv", 700))
    rng = np.random.default_rng(0)
    signs = 2 * photos.labels - 1
    scores = odds.probabilities(2 * (signs + 0.7 * rng.normal(size=len(photos))))
    rows = list(zip(photos.ids, scores.tolist(), strict=True))
    write_rows(folder / "scores.csv", [("id", "p_private"), *reversed(rows)])
    write_rows(folder / "by_split.csv", [("split", "id", "p_private"), *((1, *x) for x in rows)])
    features = 5 + rng.normal(size=(len(photos), 4)) + np.outer(signs, [1, -1, 0, 0])
    np.savez(folder / "features.npz", features=features[::-1], ids=photos.ids[::-1])
    return folder


def config_of(folder, **data):
    paths = {key: str(folder / name) for key, name in {"path": "photos.csv", **data}.items()}
    return {"models": ("ngram", "fusion"), "distill": {"teachers": ("ngram",)}, "data": paths}


@pytest.fixture(scope="module")
def scored(folder):
    tagkd.run_kd(config_of(folder, scores_path="scores.csv"), folder / "scored")
    return folder / "scored"


@pytest.fixture(scope="module")
def featured(folder):
    tagkd.run_kd(config_of(folder, features_path="features.npz"), folder / "featured")
    return folder / "featured"


@pytest.mark.parametrize("run", ["scored", "featured"])
def test_fusion_beats_the_tags_alone(run, request):
    tags, fused = finished_run(request.getfixturevalue(run), "kd").results()["rows"]
    assert fused["average_precision"] > max(0.85, tags["average_precision"] + 0.1)


def test_other_scores_are_other_data(folder, tmp_path):
    config = config_of(folder, scores_path=tmp_path / "scores.csv") | {"models": ("ngram",)}
    text = (folder / "scores.csv").read_text()
    (tmp_path / "scores.csv").write_text(text)
    tagkd.run_kd(config, tmp_path / "run")
    (tmp_path / "scores.csv").write_text(text.replace(",0.", ",0.0", 1))
    with pytest.raises(UserError, match="the data has changed"):
        tagkd.run_kd(config, tmp_path / "run")


def test_fusion_is_refused_with_nothing_to_fuse(folder, tmp_path):
    with pytest.raises(UserError, match="the model fusion needs data"):
        tagkd.run_kd(config_of(folder), tmp_path)
    assert not any(tmp_path.iterdir())


def scores_of(path, text):
    path.write_text(text)
    settings = catalogue.DataSettings(path=str(path), scores_column="pixels")
    return catalogue.load_dataset(settings).photos.inputs.scores.tolist()


def test_a_column_of_the_photos_own_table_is_read_as_people_write_it(tmp_path):
    text = "Label;Pixels;Tags\nprivate;0,75;a;b\npublic;12,5 %;c\npublic;1E-2;d\nprivate;１．０;e\n"
    assert scores_of(tmp_path / "a.csv", text) == [0.75, 0.125, 0.01, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,sea,public,75", "line 3: a score must be a probability from 0 to 1, not '75'"),
        ("b,sea,public,high", "line 3: a score must be a probability"),
        ("b,sea,public,NaN", "has no score for 1 photos: 'b'"),
        ("b,sea,public,0.1\nb,sun,public,0.2", "line 4: the id 'b' has two scores, 0.1 and 0.2"),
    ],
)
def test_training_refuses_a_bad_score(tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        scores_of(tmp_path / "a.csv", f"id,tags,label,pixels\na,kids,private,0.9\n{row}\n")


def test_the_score_decides_and_a_photo_without_one_is_never_public(scored):
    predictor = tagkd.Predictor(scored / "split1/fusion")
    found = predictor.predict([TAGS] * 4 + [[], []], [0, None, 1, np.nan, 0, 1])
    decisions = ["public", "unknown", "private", "unknown", "unknown", "private"]
    assert [x.decision for x in found] == decisions
    assert [x.id for x in found] == list("123456")
    assert predictor.predict_one(TAGS, 0) == found[0]
    assert predictor.predict_one(TAGS).decision == "unknown"
    assert [x.decision for x in predictor.stream([("a", TAGS)])] == ["unknown"]


def test_each_group_of_tags_and_each_second_look_keeps_its_photos_score(scored):
    grouped = Photo("a", tags=tuple(TAGS), tag_groups=(("bridge",), ("night",)), score=0.0)
    strange = Photo("b", tags=(*TAGS, "qqzzxx"), score=1.0)
    found = tagkd.Predictor(scored / "split1/fusion").stream([strange, grouped, strange])
    assert [x.decision for x in found] == ["private", "public", "private"]


def test_the_predictor_takes_just_what_its_model_reads(scored, featured):
    by_features = tagkd.Predictor(featured / "split1/fusion")
    found = by_features.predict([TAGS] * 2, features=[[9, 1, 5, 5], [1, 9, 5, 5]])
    assert [x.decision for x in found] == ["private", "public"]
    by_scores = tagkd.Predictor(scored / "split1/fusion")
    for call, message in [
        (lambda: by_scores.predict([TAGS]), "needs the photos' scores"),
        (lambda: by_scores.predict([TAGS], [0.1, 0.2]), "2 scores for 1 photos"),
        (lambda: by_scores.predict_one(TAGS, 75), "from 0 to 1"),
        (lambda: by_features.predict_one(TAGS, features=[1, 2]), "from 4 features .* not 2"),
        (lambda: tagkd.Predictor().predict_one(TAGS, 0.5), "reads no scores"),
    ]:
        with pytest.raises(UserError, match=message):
            call()


def decisions_of(capsys, *arguments, status=0):
    capsys.readouterr()
    assert main(["predict", "--format=jsonl", *map(str, arguments)]) == status
    return [json.loads(line)["decision"] for line in capsys.readouterr().out.splitlines()]


def test_predict_takes_a_column_or_a_file(scored, featured, tmp_path, capsys):
    rows = [("id", "tags", "pixels")]
    rows += [(name, "bridge;night", x) for name, x in zip("abcd", (0, 1, "", "low"), strict=True)]
    table = write_rows(tmp_path / "photos.csv", rows)
    model = f"--model={scored}/split1/fusion"
    expected = ["public", "private", "unknown", "unknown"]
    assert decisions_of(capsys, model, table, "--scores_column=pixels") == expected
    apart = write_rows(tmp_path / "s.csv", [("id", "p_private"), ("b", 1), ("a", 0)])
    assert decisions_of(capsys, model, table, f"--scores={apart}") == expected
    disputed = write_rows(tmp_path / "s.csv", [("id", "p_private"), ("a", 0), ("a", 1)])
    doubted = decisions_of(
        capsys, model, table, f"--scores={disputed}", "--fail_on_doubt", status=1
    )
    assert doubted == ["unknown"] * 4
    assert decisions_of(capsys, model, table, status=2) == []

    np.savez(tmp_path / "f.npz", ids=list("dcba"), features=[[9, 1, 5, 5]] + [[1, 9, 5, 5]] * 3)
    by_features = [f"--model={featured}/split1/fusion", f"--features={tmp_path}/f.npz"]
    assert decisions_of(capsys, *by_features, table) == ["public"] * 3 + ["private"]
    np.save(tmp_path / "f.npy", [[9, 1, 5, 5]] * 4)
    assert (
        decisions_of(capsys, by_features[0], f"--features={tmp_path}/f.npy", table, status=2) == []
    )


def test_evaluate_takes_the_scores_and_agrees_with_the_run(folder, scored):
    arguments = (folder / "photos.csv", scored / "split1/fusion")
    (row,) = tagkd.evaluate(*arguments, part="test", scores=folder / "scores.csv")["rows"]
    theirs = finished_run(scored, "kd").results()["rows"][1]
    assert row["average_precision"] == pytest.approx(theirs["average_precision"])
    with pytest.raises(UserError, match="needs the photos' scores"):
        tagkd.evaluate(*arguments)


def test_no_cross_fitted_decision_has_seen_its_own_label(monkeypatch):
    """With as many columns as photos, a line learns noise by heart."""
    monkeypatch.setattr(benchmark, "REPEATS", 1)
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    judged = benchmark.cross_fit(rng.normal(size=(200, 200)), labels)
    assert 0.35 < (judged.is_private == labels).mean() < 0.65


def test_the_report_has_tags_pixels_and_both(folder, scored, monkeypatch):
    monkeypatch.setattr(benchmark, "REPEATS", 1)
    tested = benchmark.read_tested(finished_run(scored, "kd"), str(folder / "by_split.csv"))
    results = benchmark.measure(tested, ["ngram"])
    tags, pixels, both = results["rows"]
    assert [x["model"] for x in results["rows"]] == ["ngram", "pixels", "ngram+pixels"]
    plain = metrics.average_precision(tested[1].labels, tested[1].log_odds["pixels"])
    assert tags["average_precision"] < pixels["average_precision"] == pytest.approx(plain, abs=0.02)
    gain = both["f1_private_tuned"] - pixels["f1_private_tuned"]
    assert results["differences"][0]["mean"] == pytest.approx(gain)
    assert "cross-fitted" in benchmark.summary(results)


def test_scores_that_no_model_reads_are_warned_of(folder, tmp_path, caplog):
    tagkd.run_kd(config_of(folder, scores_path="scores.csv") | {"models": ("ngram",)}, tmp_path)
    assert "these models read only tags" in caplog.text
