import json

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import tagkd
from tagkd.__main__ import main
from tagkd.active.simulation import references
from tagkd.core.errors import DivergedError
from tagkd.launch.sweep import parse_grid
from tagkd.privacy.families import family_of
from tagkd.runs.folder import Run
from tests.helpers import TINY_BERT, change_family, spy_on


def linear(table):
    return {"models": ("ngram",), "data": {"path": table}}


def rows_of(folder):
    return json.loads((folder / "results.json").read_text())["rows"]


def test_validation_chooses_though_test_disagrees(table, tmp_path, monkeypatch):
    scores = Run.write_results

    def with_test_reversed(run, dataset, rows, *arguments, **more):
        for row in rows:
            if "average_precision" in row:
                row["average_precision"] = 1 - row["validation_average_precision"]
                row["f1_private_tuned"] = row["average_precision"]
        return scores(run, dataset, rows, *arguments, **more)

    monkeypatch.setattr(Run, "write_results", with_test_reversed)
    results = tagkd.run_sweep("kd", linear(table), tmp_path, {"ngram.costs": [1e-3, 3, 1e4]})
    found = {x["trial"]: rows_of(tmp_path / x["trial"])[0] for x in results["rows"]}
    best = max(found, key=lambda name: found[name]["validation_average_precision"])
    assert len({row["average_precision"] for row in found.values()}) == 3
    assert results["best"]["ngram"]["run"] == str(tmp_path / best)
    assert results["best"]["ngram"]["test"]["f1_private"] == [found[best]["f1_private"]]


def test_more_values_run_only_the_new_trials(table, tmp_path, monkeypatch):
    jobs = spy_on(monkeypatch, "ngram")
    tagkd.run_sweep("kd", linear(table), tmp_path, {"ngram.costs": [1]})
    results = tagkd.run_sweep("kd", linear(table), tmp_path, {"ngram.costs": np.array([0.1, 1.0])})
    assert [job.settings.ngram.costs for job in jobs] == [(1.0,), (0.1,)]
    assert [row["trial"] for row in results["rows"]] == ["ngram.costs=0.1", "ngram.costs=1.0"]
    assert len(tagkd.compare_runs(list(tmp_path.glob("[!.]*"))).rows()) == 2
    with pytest.raises(tagkd.UserError, match="seed is 0 there, 1 here"):
        tagkd.run_sweep("kd", linear(table) | {"seed": 1}, tmp_path, {"ngram.costs": [1, 0.1]})
    with pytest.raises(tagkd.UserError, match=r"a sweep that also has 'ngram\.costs=0\.1'"):
        tagkd.run_sweep("kd", linear(table), tmp_path, {"ngram.costs": [1, 5]})
    assert rows_of(tmp_path) == results["rows"]


def test_a_sweep_may_gain_a_seed_and_lose_none(table, tmp_path):
    for seeds in ([1], [1, 2]):
        results = tagkd.run_sweep("kd", linear(table), tmp_path, {"seed": seeds})
    assert len(results["best"]["ngram"]["test"]["f1_private"]) == 2
    with pytest.raises(tagkd.UserError, match="a sweep that also has"):
        tagkd.run_sweep("kd", linear(table), tmp_path, {"seed": [2]})


def test_a_key_without_effect_is_noted(table, tmp_path):
    results = tagkd.run_sweep("kd", linear(table), tmp_path, {"distill.alpha": [0.1, 0.9]})
    assert "Every trial gives ngram the same score" in results["notes"][0]


@pytest.mark.parametrize(
    ("experiment", "over", "message"),
    [
        ("kd", {"distill.alhpa": [1]}, "did you mean 'distill.alpha'"),
        ("kd", {"bert.epochs": [1, 0.5]}, "in the trial bert.epochs=0.5: .* whole number"),
        ("kd", {"models": ["ngram", "bret"]}, "unknown model 'bret'"),
        ("kd", {"distill.loss": ["paper", "absent"]}, "unknown distill.loss 'absent'"),
        ("kd", {"distill.alpha": [1, 1.0]}, "twice"),
        ("kd", {"encoder": "abc"}, "no list of values"),
        ("kd", {}, "nothing to sweep"),
        ("semi", {"models": ["tagcnn", "ngram"]}, "cannot learn from soft labels"),
        ("active", {"methods": ["default", "entropi"]}, "unknown method"),
        ("active", {"evaluate_on": ["test"]}, "cannot sweep evaluate_on"),
        ("analyze", {"seed": [0]}, "unknown experiment"),
    ],
)
def test_a_bad_trial_is_refused_before_any_runs(experiment, over, message, tmp_path):
    with pytest.raises(tagkd.UserError, match=message):
        tagkd.run_sweep(experiment, {}, tmp_path / "sweep", over)
    assert not (tmp_path / "sweep").exists()


def test_losses_share_a_teacher_and_give_the_students_of_separate_runs(
    table, tmp_path, monkeypatch
):
    def squared(logits, teacher_logits, targets, weights):
        return ((logits - teacher_logits) ** 2).sum()

    config = linear(table) | {
        "models": ("compact_kd",),
        "distill": {"teachers": ("ngram",), "temperatures": (1.0,)},
        "compact": {"epochs": 1, "buckets": 256, "encoder_words": False},
        "encoder": TINY_BERT,
    }
    jobs = spy_on(monkeypatch, "ngram")
    over = {"distill.loss": ["paper", tagkd.register_loss("squared/2", squared)]}
    teacher, paper, own = tagkd.run_sweep("kd", config, tmp_path / "sweep", over)["rows"]
    assert len(jobs) == 1 and teacher["trial"] == "shared/base"
    assert own["validation"] != paper["validation"] and "/" not in own["trial"]
    assert list(
        (tmp_path / "sweep" / own["trial"]).glob("tensorboard/model=compact_kd*/*tfevents*")
    )
    (alone,) = tagkd.run_kd(config, tmp_path / "alone")["rows"]
    assert paper["validation"] == alone["validation_average_precision"]
    lines = tagkd.compare_runs(tmp_path / "sweep", against="ngram").rows()
    expected = [("paper", "ngram"), ("squared/2", "ngram"), (None, None)]
    assert [(line["distill.loss"], line["minus"]) for line in lines] == expected
    jobs.clear()
    moved = (tmp_path / "sweep").rename(tmp_path / "moved")
    assert tagkd.run_sweep("kd", config, moved, over)["rows"] == [teacher, paper, own] and not jobs


@pytest.mark.parametrize("over", [{"distill.alpha": [0.5]}, {"compact.hidden": [64]}])
def test_an_edited_loss_trains_its_students_again_and_keeps_the_teacher(
    table, tmp_path, monkeypatch, over
):
    def sweep(power, folder):
        tagkd.register_loss("edited", lambda z, teacher, *_: (abs(z - teacher) ** power).sum())
        return tagkd.run_sweep("kd", config, tmp_path / folder, over)["rows"][-1]["validation"]

    config = linear(table) | {
        "models": ("ngram", "compact_kd"),
        "distill": {"teachers": ("ngram",), "temperatures": (1.0,), "loss": "edited"},
        "compact": {"epochs": 1, "buckets": 256, "encoder_words": False},
        "encoder": TINY_BERT,
    }
    before = sweep(2, "sweep")
    expected = sweep(4, "fresh")
    teachers, students = (spy_on(monkeypatch, kind) for kind in ("ngram", "compact"))
    assert sweep(4, "sweep") == sweep(4, "sweep") == expected != before
    assert (len(teachers), len(students)) == (0, 1)


def test_a_trial_that_diverges_is_named_and_the_rest_go_on(table, tmp_path, monkeypatch):
    train = family_of("ngram").train

    def unstable(job):
        if job.settings.ngram.costs == (9.0,):
            raise DivergedError("not finite")
        return train(job)

    change_family(monkeypatch, "ngram", train=unstable)
    over = [{"ngram.costs": 9}, {"ngram.costs": 1}, {"ngram.costs": 1, "data.test_fraction": 0.2}]
    results = tagkd.run_sweep("kd", linear(table), tmp_path, over)
    assert len(results["rows"]) == len(tagkd.compare_runs(tmp_path).rows()) == 2
    assert "ngram.costs=9.0 diverged" in results["notes"][0]
    assert "different validation photos" in results["notes"][1]


def test_a_config_file_sweeps_self_training(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.py").write_text(
        "import tagkd\nSWEEP = {'rounds': [1, 2]}\n"
        "def get_config():\n    return tagkd.load_config('semi')\n"
    )
    flags = [
        "--config.models=('ngram',)",
        "--config.pseudo_labels=hard",
        "--config.ngram.costs=(1,)",
    ]
    assert main(["sweep", "semi", "--config=study.py", f"--config.data.path={table}", *flags]) == 0
    assert "The chosen ngram is in" in capsys.readouterr().out
    last = [row for row in rows_of(tmp_path / "runs/semi-sweep/rounds=2") if row["round"] == 2]
    swept = rows_of(tmp_path / "runs/semi-sweep")
    assert swept[1]["validation"] == last[0]["validation_average_precision"]


def test_active_trials_never_meet_the_test_photos(tmp_path, monkeypatch):
    quick = lambda x, y, new: RidgeClassifier().fit(x[y >= 0], y[y >= 0]).predict(new)  # noqa: E731
    monkeypatch.setattr(references, "logistic_predictions", quick)
    settings = {"methods": ("trust_tags",), "seeds": (0, 1), "budget": 0, "encoder": TINY_BERT}
    results = tagkd.run_sweep("active", settings, tmp_path, {"data.wrong_tags": [0.9, 0.0]})
    parts = {
        str(path.parent.relative_to(tmp_path)): json.loads(path.read_text())["config"][
            "evaluate_on"
        ]
        for path in tmp_path.glob("**/data.*/config.json")
    }
    assert parts == {
        "data.wrong_tags=0.9": "validation",
        "data.wrong_tags=0.0": "validation",
        "test/data.wrong_tags=0.0": "test",
    }
    tested = [row["accuracy"] for row in rows_of(tmp_path / "test/data.wrong_tags=0.0")]
    assert results["best"]["trust_tags"]["test"]["accuracy"] == tested
    noisy, clean = tagkd.compare_runs(tmp_path).rows()
    assert clean["low"] < clean["difference"] < clean["high"]
    assert clean["difference"] == pytest.approx(clean["accuracy"] - noisy["accuracy"])
    mixed = tagkd.compare_runs(
        [tmp_path / "data.wrong_tags=0.0", tmp_path / "test/data.wrong_tags=0.0"]
    )
    assert "other held-out photos" in mixed.notes[0]


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("rate=1e-4, 3e-4", [1e-4, 3e-4]),
        ("config.rate=[1, 2]", [1, 2]),
        ("rate=true,False", [True, False]),
        ("name=1,org/model-2,'b'", ["1", "org/model-2", "b"]),
        ("widths=(1),(3,4),5", [[1], [3, 4], 5]),
        ("widths=(bert,ngram),('bot',)", [["bert", "ngram"], ["bot"]]),
    ],
)
def test_values_are_read_as_people_type_them(flag, values):
    grid = parse_grid([flag], {"rate": 0.1, "name": "", "widths": (1,)})
    assert list(grid.values()) == [values]
