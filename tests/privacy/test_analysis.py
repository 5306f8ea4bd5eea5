import numpy as np
import pytest

from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.data.resources import nrc, wordnet
from tagkd.privacy.analyses import analyze, attacks, emotions
from tagkd.privacy.experiments import kd
from tagkd.privacy.model import PrivacyModel
from tests.helpers import sample_head, snapshot

LISTS = [("sky", "kid", "sea"), ("sky",), ("sky", "kid", "sea"), ("baby", "lake")]
SYNONYMS = {"sky": ["heaven"], "kid": ["goat", "sea", "baby", "infant"], "sea": ["baby"]}


def test_a_random_attack_changes_exactly_one_tag():
    rng = np.random.default_rng(0)
    for _ in range(30):
        for old, new in zip(
            LISTS, attacks.random_attack(LISTS, ["sky", "sea", "x"], rng), strict=True
        ):
            assert sum(a != b for a, b in zip(old, new, strict=True)) == 1
            assert len(set(new)) == len(old)


def test_the_synonym_attack_finds_the_first_planted_flip_and_scores_nothing_twice():
    scored = []

    def log_odds(lists):
        scored.extend(lists)
        return np.array([1.0 if {"baby", "infant"} & set(tags) else -1.0 for tags in lists])

    attacked = attacks.synonym_attack(
        LISTS, lambda tag: SYNONYMS.get(tag, []), attacks.Decisions(log_odds)
    )
    assert attacked == [("sky", "baby", "sea"), LISTS[1], ("sky", "baby", "sea"), LISTS[3]]
    assert len(scored) == len(set(scored)) and ("sky", "kid", "baby") not in scored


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


def test_scaling_changes_confidence_and_no_decision(source, tmp_path):
    results = analyze.run({"analyses": ("calibration",)}, tmp_path / "a", source)
    for row in results["rows"]:
        plain, scaled = (bins for bins in results["reliability"] if bins["model"] == row["model"])
        assert sum(plain["correct"]) == sum(scaled["correct"]) and row["ece"] != row["ece_scaled"]
        model, lists = (
            PrivacyModel.load(source / "split1" / row["model"]),
            [("selfie", "me"), ("lake",)],
        )
        assert (
            (model.probabilities(lists) >= 0.5) == (model.classifier.log_odds(lists) >= 0)
        ).all()


def test_changed_data_is_refused(source, tmp_path):
    sample_head(tmp_path / "data.csv", 599)
    with pytest.raises(UserError, match="has changed since"):
        analyze.run({}, tmp_path / "a", source)
    assert not (tmp_path / "a").exists()
