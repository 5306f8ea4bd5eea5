import numpy as np
import pytest

from tagkd.privacy.experiments import kd
from tagkd.runs import doubts
from tests.helpers import sample_head

PRIVATE = np.arange(100) < 30
NOISE = np.linspace(0, 0.1, 10)[np.arange(100) % 10]  # The same in both classes.


@pytest.mark.parametrize(
    ("p_private", "expected"),
    [
        (0.8 * PRIVATE + NOISE, []),
        (np.full(100, 0.3), ["m gives every test photo the same score"]),
        (0.45 + NOISE, ["m ranks the test photos no better than chance could"]),
        (0.8 * ~PRIVATE + NOISE, ["m ranks the test photos no better than chance could"]),
        (0.2 * PRIVATE + NOISE, ["m calls every test photo public at a probability of 0.5"]),
        (0.2 * PRIVATE + 0.6, ["m calls every test photo private at a probability of 0.5"]),
    ],
)
def test_a_model_that_has_learnt_nothing_is_named(p_private, expected):
    assert doubts.of_model("m", PRIVATE, p_private) == expected


def test_twenty_photos_of_each_class_are_enough():
    assert not doubts.of_counts("test", np.arange(40) < 20)
    (doubt,) = doubts.of_counts("test", np.arange(40) < 21)
    assert "21 private and 19 public" in doubt


def test_a_method_is_judged_by_its_last_point_against_the_commonest_class():
    curves = {"learns": (0.1, 0.9), "stalls": (0.9, 0.72)}
    rows = [
        {"method": method, "seed": 0, "labels": labels, "accuracy": accuracy}
        for method, curve in curves.items()
        for labels, accuracy in enumerate(curve)
    ]
    small, stalled = doubts.of_methods(rows, "abc", np.repeat([0, 1, 2], [70, 27, 3]))
    assert small.startswith("1 of 3 classes have fewer than 13 held-out photos ('c')")
    assert stalled.startswith("stalls ends no better")


@pytest.mark.parametrize(("photos", "is_doubted"), [(40, True), (1000, False)])
def test_a_tiny_run_warns_in_its_log_and_its_report(tmp_path, caplog, photos, is_doubted):
    data = {"path": sample_head(tmp_path / "a.csv", photos)}
    results = kd.run({"models": ("ngram",), "splits": (1, 2), "data": data}, tmp_path / "run")
    report = (tmp_path / "run/report.html").read_text()
    for text in (caplog.text, report, str(results)):
        assert text.count("split 1, 2: the validation part has only") == is_doubted
