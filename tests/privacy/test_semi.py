import numpy as np
import pytest

from tagkd.core.errors import UserError
from tagkd.core.settings import from_config
from tagkd.data import catalogue
from tagkd.data.datasets.dataset import make_split
from tagkd.launch import configs
from tagkd.privacy.experiments import semi
from tagkd.privacy.families import ngram
from tagkd.privacy.model import PrivacyModel
from tagkd.privacy.settings import SemiSettings
from tests.helpers import TINY_BERT, change_family, spy_on

LINES = catalogue.SAMPLE.read_text(encoding="utf-8").splitlines()[1:301]
PARTS = ["train"] * 200 + ["validation"] * 50 + ["test"] * 50


def config(path, relabel=None, **more):
    rows = ["id,tags,label,split"]
    for index, (line, part) in enumerate(zip(LINES, PARTS, strict=True)):
        identifier, tags, label, _ = line.split(",")
        rows.append(",".join([identifier, tags, (relabel or {}).get(index, label), part]))
    path.write_text("\n".join(rows), encoding="utf-8")
    networks = {"bert": {"epochs": 1, "learning_rate": 0.01}, "tagcnn": {"epochs": 1, "filters": 8}}
    return {"data": {"path": str(path)}, "encoder": TINY_BERT, "rounds": 2, **networks, **more}


def divided(config):
    settings = from_config(SemiSettings, config)
    dataset = catalogue.load_dataset(settings.data)
    split = make_split(dataset, 1, settings.data, settings.seed)
    return semi.divide(settings, dataset.photos, split, 1)


def test_budgets_are_nested_and_apart_from_the_pool(tmp_path):
    pool, labelled = divided(config(tmp_path / "a.csv", budgets=(0, 20, 60)))
    assert {budget: len(own) for budget, own in labelled.items()} == {20: 20, 60: 60, 0: 100}
    assert set(labelled[20]) < set(labelled[60]) < set(labelled[0])
    assert sorted([*pool, *labelled[0]]) == list(range(200))
    with pytest.raises(UserError, match="has 100 labels to give"):
        semi.run(config(tmp_path / "a.csv", budgets=(101,)), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_hidden_labels_reach_only_the_fully_supervised_reference(tmp_path):
    honest = config(tmp_path / "a.csv", models=("tagcnn_kd",))
    other = config(
        tmp_path / "b.csv",
        dict.fromkeys(divided(honest)[0].tolist(), "private"),
        models=("tagcnn_kd",),
    )
    rows, _ = (semi.run(c, tmp_path / name)["rows"] for c, name in ((honest, "a"), (other, "b")))
    assert [(r["supervision"], r["labels"], r["round"]) for r in rows] == [
        *(("semi", 100, number) for number in range(3)),
        ("full", 200, 0),
    ]
    for file, same in [
        ("predictions.csv", 1),
        ("tagcnn_kd/model.json", 1),
        ("full/tagcnn_kd/model.json", 0),
    ]:
        assert len({(tmp_path / name / "split1" / file).read_text() for name in "ab"}) == 2 - same
    assert (tmp_path / "a/report.html").read_text().count("data:image/png") == 1


def test_each_student_learns_from_the_last_and_a_run_resumes_at_a_round(tmp_path, monkeypatch):
    jobs = []

    def train(job):
        jobs.append(job)
        if len(jobs) == 3:
            raise KeyboardInterrupt
        return ngram.train(job)

    change_family(monkeypatch, "ngram", train=train)
    own_pool = dict.fromkeys(range(120, 200), "")
    settings = config(tmp_path / "a.csv", own_pool, models=("ngram",), pseudo_labels="hard")
    with pytest.raises(KeyboardInterrupt):
        semi.run(settings, tmp_path / "run")
    rows = semi.run(settings, tmp_path / "run")["rows"]
    assert [len(job.train) for job in jobs] == [120, 200, 200, 200]
    assert [(row["round"], row["unlabelled"]) for row in rows] == [(0, 80), (1, 80), (2, 80)]
    teacher = PrivacyModel.load(tmp_path / "run/split1/labels120/ngram/round1")
    guesses = teacher.probabilities(jobs[-1].train.tags[120:]) >= 0.5
    np.testing.assert_array_equal(jobs[-1].train.labels, [*jobs[0].train.labels, *guesses])


def test_the_paper_variant_has_kds_networks():
    settings = from_config(SemiSettings, configs.load_config("semi", ":paper"))
    assert (settings.bert.learning_rate, settings.rounds, len(settings.splits)) == (2e-6, 3, 5)


def test_short_rounds_spare_the_references(tmp_path, monkeypatch):
    jobs = spy_on(monkeypatch, "bert")
    settings = config(tmp_path / "a.csv", models=("bert_kd",), rounds=1, round_epochs=1)
    semi.run(settings | {"bert": {"epochs": 2}}, tmp_path / "run")
    assert [(job.teacher is not None, job.settings.bert.epochs) for job in jobs] == [
        (False, 2), (True, 1), (False, 2), (True, 2),
    ]  # fmt: skip
