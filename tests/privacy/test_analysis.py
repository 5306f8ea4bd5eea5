import csv
import json

import numpy as np
import pytest
import scipy.special
import sklearn.metrics

from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.data.inputs import Inputs
from tagkd.data.resources import nrc, wordnet
from tagkd.privacy.analyses import analyze, attacks, emotions
from tagkd.privacy.experiments import kd
from tests.helpers import sample_head, snapshot

LISTS = [("sky", "kid", "sea"), ("sky",), ("sky", "kid", "sea"), ("baby", "lake")]
SYNONYMS = {"sky": ["heaven"], "kid": ["goat", "sea", "baby", "infant"], "sea": ["baby"]}


def test_a_random_attack_changes_exactly_one_tag():
    rng = np.random.default_rng(0)
    for _ in range(30):
        attacked = attacks.random_attack(Inputs(LISTS), ["sky", "sea", "x"], rng)
        for old, new in zip(LISTS, attacked.tags, strict=True):
            assert sum(a != b for a, b in zip(old, new, strict=True)) == 1
            assert len(set(new)) == len(old)


def test_the_synonym_attack_finds_the_first_planted_flip_and_scores_nothing_twice():
    scored = []

    def log_odds(inputs):
        scored.extend(inputs.tags)
        return np.array([1.0 if {"baby", "infant"} & set(tags) else -1.0 for tags in inputs.tags])

    attacked = attacks.synonym_attack(
        Inputs(LISTS), lambda tag: SYNONYMS.get(tag, []), attacks.CachedDecisions(log_odds)
    )
    assert attacked.tags == [("sky", "baby", "sea"), LISTS[1], ("sky", "baby", "sea"), LISTS[3]]
    assert len(scored) == len(set(scored)) and ("sky", "kid", "baby") not in scored


def test_an_attacked_photo_keeps_its_own_features():
    def log_odds(inputs):
        return inputs.features[:, 0] + np.array([2.0 * ("baby" in tags) for tags in inputs.tags])

    twins = Inputs([("sea",), ("sea",)], features=np.array([[-5.0], [-1.0]]))
    attacked = attacks.synonym_attack(twins, SYNONYMS.get, attacks.CachedDecisions(log_odds))
    assert attacked.tags == [("sea",), ("baby",)]


def test_attack_scores_by_hand():
    scores = attacks.attack_scores(np.array([1, 1, 0, 0]), np.array([[1, 1, 0, 0], [0, 1, 0, 0]]))
    assert scores["f1_private"] == pytest.approx(5 / 6)
    assert (scores["success_rate"], scores["private_to_public_rate"]) == (1 / 8, 1 / 4)


@pytest.mark.parametrize(
    ("counting", "expected"),
    [
        ("all", {"fear": 1 / 5, "joy": 2 / 5, "trust": 2 / 5}),
        ("paper", {"fear": 1 / 3, "trust": 2 / 3}),
    ],
)
def test_emotion_shares_match_a_hand_count(counting, expected):
    lexicon = {"baby": frozenset({"joy", "trust", "positive"}), "storm": frozenset({"fear"})}
    lists = [("baby", "storm"), ("baby",), ("baby shower", "sky")]
    rows = emotions.shares(lists, lexicon, nrc.EMOTIONS, counting, np.random.default_rng(0))
    assert {row["emotion"]: row["share"] for row in rows if row["share"]} == pytest.approx(expected)
    assert all(row["low"] <= row["share"] <= row["high"] for row in rows)
    assert rows[-1]["tags"] == "baby (2)"


@pytest.fixture
def source(tmp_path):
    data = {"path": sample_head(tmp_path / "data.csv", 600)}
    kd.run({"data": data, "models": ("bot", "ngram")}, tmp_path / "run")
    return tmp_path / "run"


def test_what_is_skipped_runs_once_its_resource_is_there(source, tmp_path, capfd, monkeypatch):
    before, flags = snapshot(source), ["analyze", f"--run={source}", "--config.attack.draws=3"]
    monkeypatch.setattr(wordnet, "find_wordnet", lambda: "")
    assert main(flags) == 0
    output = capfd.readouterr().out
    assert "random: ngram" in output and "wordnet-base" in output and "nrc_path" in output

    (tmp_path / "nrc").write_text("baby\tjoy\t1\nsunset\ttrust\t1\nparty\tjoy\t1\n")
    monkeypatch.setattr(wordnet, "WordNet", lambda _: lambda tag: ["selfie", "landscape"])
    assert main([*flags, f"--config.nrc_path={tmp_path}/nrc", "--config.wordnet_path=x"]) == 0
    output = capfd.readouterr().out
    assert "synonym: ngram" in output and "\njoy " in output and "skipped" not in output
    assert "Examples of flips" in (source / "analysis/report.html").read_text()
    assert before.items() <= snapshot(source).items()


def expected_calibration_error(labels, p):
    confidence = np.maximum(p, 1 - p)
    is_right = (p >= 0.5) == labels
    bins = np.digitize(confidence, [0.6, 0.7, 0.8, 0.9])
    error = 0.0
    for number in set(bins):
        inside = bins == number
        error += inside.mean() * abs(confidence[inside].mean() - is_right[inside].mean())
    return error


def test_calibration_scores_follow_from_the_predictions_and_the_temperature(source, tmp_path):
    results = analyze.run({"analyses": ("calibration",)}, tmp_path / "a", source)
    with (source / "split1/predictions.csv").open() as file:
        tested = [line for line in csv.DictReader(file) if line["part"] == "test"]
    labels = np.array([line["label"] == "private" for line in tested])
    assert [row["model"] for row in results["rows"]] == ["bot", "ngram"]
    for row in results["rows"]:
        before, after = (bins for bins in results["reliability"] if bins["model"] == row["model"])
        assert sum(before["correct"]) == sum(after["correct"])  # Scaling changes no decision.
        stored = json.loads((source / "split1" / row["model"] / "model.json").read_text())
        temperature = stored["settings"]["calibration"]["temperature"]
        assert row["temperature"] == temperature != pytest.approx(1, abs=0.05)
        plain = np.array([float(line[f"p_{row['model']}"]) for line in tested])
        scaled = scipy.special.expit(scipy.special.logit(plain) / temperature)
        for suffix, p in [("", plain), ("_scaled", scaled)]:
            expected = {
                f"ece{suffix}": expected_calibration_error(labels, p),
                f"brier{suffix}": sklearn.metrics.brier_score_loss(labels, p),
                f"nll{suffix}": sklearn.metrics.log_loss(labels, p),
            }
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_changed_data_is_refused(source, tmp_path):
    sample_head(tmp_path / "data.csv", 599)
    with pytest.raises(UserError, match="has changed since"):
        analyze.run({}, tmp_path / "a", source)
    assert not (tmp_path / "a").exists()
