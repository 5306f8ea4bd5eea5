"""Each figure of each table, against a calculation by hand.

The deviation of two values is their distance over √2, and their standard error is half of it.
"""

import dataclasses

import pytest

from tagkd.active.settings import ActiveSettings
from tagkd.core.settings import from_config
from tagkd.reports import active, analyze, kd, semi
from tagkd.reports.tables import Table


def grid(table):
    """The header and the rows, each as one line with `|` between its cells."""
    assert {len(row) for row in table.rows} == {len(table.header)}
    return ["|".join(row) for row in (table.header, *table.rows)]


def test_a_table_is_aligned_and_obeys_no_control_code():
    table = Table("Title", ["name", "n"], [["a\x1b", "100"], ["longer", "5"]], "Note.")
    assert table.text() == "Title\nname      n\n------  ---\na       100\nlonger    5\nNote."


def kd_row(model, split, scores, rate, **chosen):
    keys = ("f1_private", "f1_public", "f1_overall", "f1_private_tuned", "average_precision")
    named = dict(zip(keys, scores, strict=True)) | {"f1_macro": 0.6}
    return {"model": model, "split": split, "train_examples_per_second": rate, **named, **chosen}


KD = {
    "dataset": "mine",
    "rows": [
        kd_row("ngram", 1, (0.4, 0.80, 0.70, 0.5, 0.3), 0, cost=10.0),
        kd_row("bert", 1, (0.5, 0.90, 0.80, 0.6, 0.1), 1000, best_epoch=2),
        kd_row("ngram", 2, (0.5, 0.80, 0.72, 0.5, 0.3), 0, cost=1.0),
        kd_row("bert", 2, (0.7, 0.92, 0.80, 0.6, 0.1), 2000, best_epoch=3),
        kd_row("ngram", 3, (0.6, 0.80, 0.74, 0.8, 0.3), 0, cost=1.0),
        kd_row("bert", 3, (0.9, 0.94, 0.80, 0.9, 0.7), 9000, best_epoch=1),
    ],
    "differences": [
        {"model": "bert", "minus": "ngram", "mean": 0.1, "low": -0.02, "high": 0.2}
        | {"low_over_splits": 0.0, "high_over_splits": 0.15},
        {"model": "bot", "minus": "bert", "mean": -0.0126, "low": -0.03, "high": -0.001}
        | {"low_over_splits": -0.04, "high_over_splits": 0.02},
    ],
}


def test_kd_gives_sample_deviations_the_median_speed_and_signed_intervals():
    scores, differences = kd.tables(KD)
    assert scores.title == "Test scores on mine, mean ± deviation of 3 splits"
    assert grid(scores) == [  # (a, a, a + 0.3) has the deviation √0.03 = 0.173.
        "model|F1 private|F1 public|F1 overall|F1 macro|F1 private, tuned|avg. precision|photos/s",
        "ngram|0.500 ± 0.100|0.800 ± 0.000|0.720 ± 0.020|0.600 ± 0.000|"
        "0.600 ± 0.173|0.300 ± 0.000|-",
        "bert|0.700 ± 0.200|0.920 ± 0.020|0.800 ± 0.000|0.600 ± 0.000|"
        "0.700 ± 0.173|0.300 ± 0.346|2,000",
    ]
    assert grid(differences) == [
        "pair|mean|over splits|over test photos",
        "bert - ngram|+0.100|+0.000 to +0.150|-0.020 to +0.200",
        "bot - bert|-0.013|-0.040 to +0.020|-0.030 to -0.001",
    ]


def test_kd_lists_each_models_choices_by_split():
    assert grid(kd.choices_table(KD | {"rows": KD["rows"][:4]})) == [
        "model|split|cost|best epoch",
        "ngram|1|10.0|",
        "ngram|2|1.0|",
        "bert|1||2",
        "bert|2||3",
    ]


def test_one_split_of_picalert_has_no_spread_and_stands_beside_the_paper():
    results = {"dataset": "picalert", "rows": KD["rows"][3:4], "differences": []}
    scores, theirs = kd.tables(results)
    assert scores.title.endswith("split 2")
    assert grid(scores)[1] == "bert|0.700|0.920|0.800|0.600|0.600|0.100|2,000"
    assert grid(theirs)[-1] == "bert_kd|0.681 ± 0.010|0.907 ± 0.003|0.855 ± 0.005"
    assert "not comparable" in kd.summary(results).splitlines()[-1]


def semi_row(model, split, budget, labels, number, f1):
    return {
        "model": model,
        "split": split,
        "supervision": "full" if budget is None else "semi",
        "budget": budget,
        "labels": labels,
        "round": number,
        "f1_private": f1,
        "f1_private_tuned": f1 / 2,
        "unlabelled": 5000,
        "validation_labels": 1200,
    }


def test_semi_averages_over_splits_and_never_over_budgets_or_rounds():
    rows = [
        semi_row("bert", 1, 100, 100, 0, 0.2),
        semi_row("bert", 1, 100, 100, 1, 0.3),
        semi_row("bert", 1, 0, 1500, 0, 0.5),
        semi_row("bert", 1, 0, 1500, 1, 0.6),
        semi_row("bert", 1, None, 6500, 0, 0.7),
        semi_row("bert", 2, 100, 100, 0, 0.4),
        semi_row("bert", 2, 100, 100, 1, 0.7),
        semi_row("bert", 2, 0, 1504, 0, 0.5),
        semi_row("bert", 2, 0, 1504, 1, 0.8),
        semi_row("bert", 2, None, 6504, 0, 0.9),
    ]
    plain, tuned = semi.tables({"dataset": "mine", "rows": rows})
    assert plain.title == "F1 private on mine, mean ± deviation of 2 splits"
    assert grid(plain) == [
        "model|labels|teacher|round 1|all labels",
        "bert|100|0.300 ± 0.141|0.500 ± 0.283|0.800 ± 0.141",
        "bert|1,502|0.500 ± 0.000|0.700 ± 0.141|0.800 ± 0.141",
    ]
    assert grid(tuned)[1] == "bert|100|0.150 ± 0.071|0.250 ± 0.141|0.400 ± 0.071"
    assert "5,000 unlabelled" in plain.note and "1,200 more labels" in plain.note
    alone, _ = semi.tables({"dataset": "mine", "rows": rows[:2]})
    assert alone.title.endswith("split 1") and grid(alone)[1] == "bert|100|0.200|0.300|-"


def test_calibration_is_in_percent_and_the_papers_figures_have_a_cell_each():
    keys = ("ece", "ece_scaled", "brier", "brier_scaled", "nll", "nll_scaled")
    rows = [
        {"analysis": "calibration", "model": model, **dict(zip(keys, values, strict=True))}
        for model, values in [
            ("bert", (0.04, 0.01, 0.2, 0.1, 0.5, 0.3)),
            ("ngram", (0.1234, 0.02, 0.25, 0.24, 0.7, 0.6)),
            ("bert", (0.06, 0.01, 0.4, 0.1, 0.9, 0.5)),
        ]
    ]
    (table,) = analyze.tables({"rows": rows})
    assert grid(table) == [
        "model|ECE %|scaled|Brier|scaled|NLL|scaled|paper's ECE|scaled",
        "bert|5.00 ± 1.41|1.00 ± 0.00|0.300 ± 0.141|0.100 ± 0.000|0.700 ± 0.283|0.400 ± 0.141"
        "|11.07|4.39",
        "ngram|12.34|2.00|0.250|0.240|0.700|0.600|-|-",
    ]


def attack_row(attack, model, sample, f1, success, lost):
    return {
        "analysis": "attack",
        "attack": attack,
        "model": model,
        "sample": sample,
        "photos": 100 if sample == "paper" else 1000,
        "f1_private": f1,
        "f1_public": f1 + 0.05,
        "f1_overall": f1 + 0.03,
        "success_rate": success,
        "private_to_public_rate": lost,
    }


def test_attacks_take_f1_from_the_papers_sample_and_rates_from_the_large_one():
    rows = [
        attack_row("random", "bert", "paper", 0.9, 0.5, 0.5),
        attack_row("random", "bert", "large", 0.1, 0.02, 0.1),
        attack_row("random", "bert", "paper", 0.7, 0.5, 0.5),
        attack_row("random", "bert", "large", 0.1, 0.04, None),  # It drew no private photo.
        attack_row("synonym", "ngram", "paper", 0.6, 0.5, 0.5),
        attack_row("synonym", "ngram", "large", 0.1, 0.0, None),
    ]
    (table,) = analyze.tables({"rows": rows})
    assert grid(table) == [
        "|F1 private|F1 public|F1 overall|flipped %|private lost %|paper's F1",
        "random: bert|0.800 ± 0.141|0.850 ± 0.141|0.830 ± 0.141|3.00 ± 1.41|10.00|0.976",
        "synonym: ngram|0.600|0.650|0.630|0.00|-|",
    ]
    assert table.note == "The F1s are of 100 photos, and the rates of 1000."


def test_each_way_of_counting_emotions_has_its_own_table():
    keys = ("counting", "emotion", "label", "share", "low", "high", "tags")
    rows = [
        {"analysis": "emotion", **dict(zip(keys, values, strict=True))}
        for values in [
            ("all", "joy", "public", 0.2, 0.15, 0.25, "sun"),
            ("all", "joy", "private", 0.333, 0.3, 0.4, "baby, party"),
            ("paper", "fear", "public", 0.05, 0.0, 0.1, ""),
        ]
    ]
    every, last = analyze.tables({"rows": rows})
    assert grid(every) == [
        "|private|public|paper's private|paper's public",
        "joy|33.3 (30.0 to 40.0)|20.0 (15.0 to 25.0)|25.1|23.0",
    ]
    assert grid(last)[1:] == ["fear|-|5.0 (0.0 to 10.0)|11.0|17.0"] and "last" in last.title
    on_a_page, _ = analyze.tables({"rows": rows}, with_tags=True)
    assert grid(on_a_page)[1].endswith("|23.0|public: sun; private: baby, party")


def active_results(accuracies, **changes):
    """`accuracies` has each seed's, by method and count of labels."""
    rows = [
        {"method": method, "labels": labels, "seed": seed, "accuracy": accuracy}
        for (method, labels), values in accuracies.items()
        for seed, accuracy in enumerate(values)
    ]
    sizes = {"pool": 1200, "held_out": 300, "classes": 4}
    base = {"dataset": "mine", "sizes": sizes, "table_points": [0, 25, 50], "spaces": []}
    return base | {"rows": rows} | changes


def test_accuracy_has_standard_errors_and_stops_where_the_labels_ran_out():
    accuracies = {
        ("default", 0): (0.5, 0.6),
        ("default", 10): (0.1, 0.1),  # A point of the curve alone.
        ("default", 25): (0.7, 0.9),
        ("default", 40): (0.9, 0.92),
        ("trust_tags", 0): (0.4, 0.44),
        ("full", 1200): (0.95, 0.95),
    }
    (table,) = active.tables(active_results(accuracies))
    assert grid(table) == [
        "method|0|25|40|1200",
        "default|55.0 ± 5.0|80.0 ± 10.0|91.0 ± 1.0|",
        "trust_tags|42.0 ± 2.0|||",
        "full||||95.0 ± 0.0",
    ]
    assert table.note == (
        "Mean ± standard error of 2 seeds; 1,200 photos in the pool, 300 held out, 4 classes."
    )


def test_the_sweep_and_the_papers_accuracies():
    keys = ("accuracy_all_labels", "accuracy_no_labels", "accuracy_at_budget")
    spaces = [
        space | dict(zip(keys, values, strict=True))
        for space, values in [
            ({"penalty": 0.0}, (0.8, 0.3, 0.5)),
            ({"dimensions": 60}, (0.9, 0.4, 0.6)),
            ({"penalty": 0.0}, (0.82, 0.5, 0.56)),
        ]
    ]
    results = active_results({("full", 9): (0.5,)}, dataset="cifar10", spaces=spaces)
    ours, theirs, sweep = active.tables(results)
    assert grid(ours) == ["method|0|9", "full||50.0"] and ours.note.startswith("One seed")
    assert grid(theirs)[:3] == [
        "method|150|600|900",
        "entropy|89.6|90.0|90.2",
        "margin|87.2|88.8|89.0",
    ]
    assert grid(sweep) == [
        "space|all labels|no labels|entropy, at the budget",
        "ridge, λ = 0|81.0 ± 1.0|40.0 ± 10.0|53.0 ± 3.0",
        "VAE, d = 60|90.0|40.0|60.0",
    ]


@pytest.mark.parametrize(
    ("config", "facts"),
    [
        ({}, ["made up"]),
        ({"data": {"path": "photos"}}, []),
        ({"data": {"tags": "class_names", "noisy_vectors": 0.3}}, ["noise on 30%"]),
        ({"data": {"tags": "shuffled"}, "evaluate_on": "validation"}, ["shuffled", "validation"]),
        (
            {"data": {"tags": "none"}, "oracle": {"error_rate": 0.1}},
            ["No tags", "10% of the oracle"],
        ),
        (
            {"data": {"name": "dogs", "wrong_tags": 0.2, "missing_tags": 0.4}},
            ["20% of the photos have another", "40% of the photos have lost"],
        ),
        ({"oracle": {"kind": "imagenet", "classes": ("a", "b")}}, ["made up", "agreement"]),
        ({"methods": ("margin",)}, ["made up", "our step in the place of Eq. 4: ε = 0.5"]),
        (
            {"methods": ("margin",), "paper": {"update": "linearised", "max_step": 0}},
            ["made up", "Eq. 4 as printed"],
        ),
    ],
)
def test_the_notes_say_what_was_done_to_the_data(config, facts):
    settings = from_config(ActiveSettings, {"methods": ("default",)} | config)
    notes = active.notes(dataclasses.asdict(settings))
    for note, fact in zip(notes, facts, strict=True):
        assert fact in note
