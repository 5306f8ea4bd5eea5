import csv
import json
import shutil

import numpy as np
import pytest
import sklearn.metrics

from tagkd.core import metrics, odds
from tagkd.core.errors import UserError
from tagkd.data.catalogue import SAMPLE
from tagkd.data.inputs import Inputs
from tagkd.inference.predictor import Predictor
from tagkd.privacy import synonyms
from tagkd.privacy.experiments import kd
from tagkd.privacy.model import PrivacyModel
from tagkd.privacy.settings import KdSettings
from tests.helpers import TINY_BERT, change_family, read_examples, sample_head, snapshot, spy_on

MODELS = KdSettings().models


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return {
        "encoder": TINY_BERT,
        "precision": "float32",
        "splits": (1, 2),
        "data": {"path": sample_head(tmp_path_factory.mktemp("data") / "<b>.csv", 400)},
        "bert": {"learning_rate": 0.01, "epochs": 1},
        "tagcnn": {"epochs": 1, "filters": 8},
        "distill": {"temperatures": (1, 3), "choose_once": True},
    }


@pytest.fixture(scope="module")
def folder(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    kd.run(config, folder)
    return folder


def predictions(folder, part, split=1):
    with (folder / f"split{split}/predictions.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["part"] == part]


def column(rows, model):
    return np.array([float(row[f"p_{model}"]) for row in rows])


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_every_score_can_be_recomputed_from_the_predictions(folder):
    rows = results(folder)["rows"]
    assert [(row["split"], row["model"]) for row in rows] == [
        (k, m) for k in (1, 2) for m in MODELS
    ]
    for row in rows:
        parts = [predictions(folder, part, row["split"]) for part in ("validation", "test")]
        chosen_on, test = (np.array([r["label"] == "private" for r in part]) for part in parts)
        before, p = (column(part, row["model"]) for part in parts)
        threshold = metrics.best_threshold(chosen_on, np.log(before / (1 - before)))
        f1 = sklearn.metrics.f1_score
        assert row["f1_private"] == pytest.approx(f1(test, p >= 0.5))
        assert row["f1_overall"] == pytest.approx(f1(test, p >= 0.5, average="weighted"))
        assert row["f1_private_tuned"] == pytest.approx(f1(test, np.log(p / (1 - p)) >= threshold))
        assert row["train_examples_per_second"] > 0


def test_the_paired_difference_is_that_of_the_rows(folder):
    scores = {(r["model"], r["split"]): r["f1_private_tuned"] for r in results(folder)["rows"]}
    (pair,) = (d for d in results(folder)["differences"] if d["model"] == "bert_kd")
    assert pair["mean"] == pytest.approx(
        np.mean([scores["bert_kd", k] - scores["bert", k] for k in (1, 2)])
    )


def test_the_temperature_is_the_first_splits_best_on_validation(folder):
    first, second = (row for row in results(folder)["rows"] if row["model"] == "bert_kd")
    tried = {t: first[f"validation_average_precision_T{t}"] for t in (1, 3)}
    assert first["temperature"] == second["temperature"] == max(tried, key=tried.get)
    assert {path.name for path in (folder / "split1").iterdir()} == {
        *MODELS,
        "scores",
        "predictions.csv",
    }


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_gives_the_runs_predictions(config, folder, model):
    photos, rows = read_examples(config["data"]["path"]), predictions(folder, "validation", 2)
    tags = [[tag.upper() for tag in photos.tags[photos.ids.index(row["id"])]] for row in rows]
    saved, p = PrivacyModel.load(folder / "split2" / model), column(rows, model)
    *calibrated, untagged = saved.probabilities([*tags, ["!"]])
    expected = odds.probabilities(np.log(p / (1 - p)) / saved.calibration.temperature)
    np.testing.assert_allclose(calibrated, expected, atol=1e-4)
    assert np.isnan(untagged)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", lambda x: x[:-1] + b"?", "fails its checksum"),
        ("weights.safetensors", lambda _: b"version https://git-lfs", "is a Git LFS pointer; run"),
        ("model.json", lambda x: x[:50], "is damaged"),
        ("model.json", lambda x: x.replace(b'"format": 1', b'"format": 2'), "upgrade tagkd"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(folder, tmp_path, name, damage, message):
    shutil.copytree(folder / "split1/bert", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        PrivacyModel.load(tmp_path)


def test_the_report_is_self_contained_and_escaped(folder):
    page = (folder / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 2
    assert "&lt;b&gt;.csv" in page and "<b>" not in page and " ± " in page


def test_a_finished_run_trains_nothing_again_and_loads_no_model(config, folder, monkeypatch):
    monkeypatch.setattr(PrivacyModel, "from_files", None)
    before = snapshot(folder)
    kd.run(config, folder)
    assert snapshot(folder) == before  # A new training would have a new rate in its row.


def test_the_seed_fixes_the_result(config, folder, tmp_path):
    def student(seed):
        kd.run(
            config | {"seed": seed, "splits": (1,), "models": ("bert_kd",)}, tmp_path / str(seed)
        )
        return column(predictions(tmp_path / str(seed), "test"), "bert_kd").tolist()

    assert student(0) == column(predictions(folder, "test"), "bert_kd").tolist() != student(1)


def test_test_labels_change_no_model_and_no_threshold(config, tmp_path):
    lines = SAMPLE.read_text(encoding="utf-8").splitlines()[1:201]
    (tmp_path / "glove").write_text("baby 1 0\nsunset 0 1\ncat 1 1\n")

    def models(name, flip):
        rows = ["id,tags,label,source,split"]
        for index, line in enumerate(lines):
            part = ("train", "train", "validation", "test")[index % 4]
            change = flip and part == "test" and index % 8 == 3
            rows.append(f"{line.replace(',public', ',private') if change else line},{part}")
        (tmp_path / f"{name}.csv").write_text("\n".join(rows))
        data = {"path": str(tmp_path / f"{name}.csv")}
        tagcnn = config["tagcnn"] | {"vectors": str(tmp_path / "glove")}
        kd.run(config | {"data": data, "splits": (1,), "tagcnn": tagcnn}, tmp_path / name)
        return [(tmp_path / name / "split1" / model / "model.json").read_text() for model in MODELS]

    assert models("a", flip=False) == models("b", flip=True)
    assert (
        results(tmp_path / "a")["rows"][0]["f1_public"]
        != results(tmp_path / "b")["rows"][0]["f1_public"]
    )


def test_an_ensemble_teaches_the_mean_of_its_calibrated_members(config, tmp_path, monkeypatch):
    jobs = spy_on(monkeypatch, "tagcnn")
    distill = {"teachers": ("bot", "ngram"), "temperatures": (1,)}
    kd.run(config | {"splits": (1,), "models": ("tagcnn_kd",), "distill": distill}, tmp_path)
    for tags in (jobs[0].train.tags, [("baby",), ("lake", "sky")]):
        p = np.array(
            [
                PrivacyModel.load(tmp_path / "split1" / m).probabilities(tags)
                for m in ("bot", "ngram")
            ]
        )
        np.testing.assert_allclose(
            jobs[0].teacher(Inputs(tags)), np.log(p / (1 - p)).mean(axis=0), atol=1e-5
        )


def test_another_runs_teacher_gives_the_same_student(config, folder, tmp_path, monkeypatch):
    jobs, before = spy_on(monkeypatch, "bert"), snapshot(folder)
    borrowing = config | {"splits": (1,), "models": ("bert_kd",)}
    borrowing["distill"] = config["distill"] | {"teacher_run": str(folder)}
    kd.run(borrowing, tmp_path / "run")
    assert all(job.teacher for job in jobs) and snapshot(folder) == before
    ours, theirs = (column(predictions(x, "test"), "bert_kd") for x in (tmp_path / "run", folder))
    np.testing.assert_array_equal(ours, theirs)
    assert [pair["minus"] for pair in results(tmp_path / "run")["differences"]] == ["teachers/bert"]
    for change, cause in [
        ({"seed": 1}, "may have seen our test photos"),
        ({"data": config["data"] | {"test_fraction": 0.3}}, "may have seen our test photos"),
        ({"splits": (3,)}, "has no finished bert on split 3"),
        ({"data": {}}, "learned from other data"),
        ({"distill": {"teacher_run": str(tmp_path)}}, "is not the folder of a kd run"),
    ]:
        with pytest.raises(UserError, match=cause):
            kd.run(borrowing | change, tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_student_settings_spare_the_teacher_and_make_order_irrelevant(config, folder, tmp_path):
    student = {"as_sets": True, "drop_tags": 0.2, "warm_start": True}
    kd.run(config | {"splits": (1,), "models": ("bert_kd",), "student": student}, tmp_path)
    assert len({(x / "split1/bert/model.json").read_text() for x in (tmp_path, folder)}) == 1
    orders = [["baby", "lake", "sky"], ["sky", "baby", "lake"]]
    for model, distinct in (("bert", 2), ("bert_kd", 1)):
        saved = PrivacyModel.load(tmp_path / "split1" / model)
        assert len({saved.probabilities([tags]).item() for tags in orders}) == distinct


def test_a_warm_student_that_does_not_move_is_its_teacher(config, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(synonyms, "for_training", lambda pretrained: lambda tag: ["sea"])
    student = {"warm_start": True, "swap_tags": 0.1}  # Its teacher had no synonyms.
    still = config | {"splits": (1,), "models": ("bert_kd",), "student": student}
    still["distill"] = {"teacher_run": str(folder), "temperatures": (1,)}
    kd.run(still | {"bert": {"learning_rate": 1e-12, "epochs": 1}}, tmp_path)
    teacher = column(predictions(folder, "test"), "bert")
    np.testing.assert_allclose(column(predictions(tmp_path, "test"), "bert_kd"), teacher, atol=1e-6)


def test_a_warm_start_needs_its_teacher_with_the_same_shape(config, folder, tmp_path):
    warm = config | {"splits": (1,), "models": ("bert_kd",), "student": {"warm_start": True}}
    with pytest.raises(UserError, match=r"needs bert among distill\.teachers"):
        kd.run(warm | {"distill": {"teachers": ("ngram",)}}, tmp_path / "run")
    (tmp_path / "glove").write_text("baby 1 0\nsunset 0 1\n")
    own_vectors = {"models": ("tagcnn_kd",), "tagcnn": {"vectors": str(tmp_path / "glove")}}
    borrowing = {"teacher_run": str(folder), "teachers": ("bert", "tagcnn"), "temperatures": (1,)}
    with pytest.raises(UserError, match="own encoder or vectors"):
        kd.run(warm | own_vectors | {"distill": borrowing}, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    with pytest.raises(UserError, match="the student's shape and vocabulary"):
        kd.run(warm | {"distill": borrowing, "bert": {"pooling": "mean"}}, tmp_path / "run")


def test_a_model_is_refused_without_the_inputs_that_it_needs(config, folder, tmp_path, monkeypatch):
    change_family(monkeypatch, "ngram", needs=("tags", "features"))
    with pytest.raises(UserError, match="ngram needs the photos' features"):
        kd.run(config | {"models": ("ensemble",), "distill": {"teachers": ("ngram",)}}, tmp_path)
    assert not any(tmp_path.iterdir())
    with pytest.raises(UserError, match="ngram needs the photos' features"):
        Predictor(folder / "split1/ngram").predict([["lake"]])
