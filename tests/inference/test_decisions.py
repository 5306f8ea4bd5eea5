import pytest

from tagkd.inference.decisions import LogOddsThresholds, TagDecision, TagEvidence, decide_by_tags

THRESHOLDS = LogOddsThresholds(review=-1.0, private=0.5)
TAGS = ("a", "b", "c", "d", "e")


@pytest.mark.parametrize(
    ("log_odds", "decision"),
    [(0.5, "private"), (0.49, "review"), (-1.0, "review"), (-1.01, "public")],
)
def test_a_threshold_belongs_to_the_more_careful_side(log_odds, decision):
    assert decide_by_tags(TagEvidence(log_odds, TAGS, set()), THRESHOLDS) == TagDecision(
        decision, []
    )


@pytest.mark.parametrize("log_odds", [-9.0, 9.0])
@pytest.mark.parametrize("tags", [(), ("zzz", "семья")])
def test_a_photo_of_which_nothing_was_read_is_unknown(log_odds, tags):
    evidence = TagEvidence(log_odds, tags, set(tags), pulls=[1.0] * len(tags))
    assert decide_by_tags(evidence, THRESHOLDS) == TagDecision("unknown", [])


@pytest.mark.parametrize(
    ("log_odds", "unread", "decision"),
    [
        (-9.0, ["семья", "дети"], "review"),
        (-9.0, ["семья"], "review"),
        (-9.0, ["zzz", "qqq"], "review"),
        (-9.0, ["zzz"], "public"),  # One word in four.
        (9.0, ["семья", "дети"], "private"),
    ],
)
def test_a_photo_with_many_or_foreign_unfamiliar_words_is_not_public(log_odds, unread, decision):
    evidence = TagEvidence(log_odds, ("blue sky", "sea", *unread), set(unread), unfamiliar=unread)
    assert decide_by_tags(evidence, THRESHOLDS).decision == decision


@pytest.mark.parametrize(
    ("log_odds", "pulls", "unread", "because"),
    [
        (2.0, [1, 4, 2, 3, -9], "", "bdc"),  # At most three.
        (0.0, [0, 1, -2, 3, -9], "", "db"),  # Under review, they are those that pull to private.
        (-2.0, [0, 1, -2, 3, -9], "", "ec"),
        (2.0, [-3, -1, -2, -4, -5], "", "b"),  # There is always one.
        (2.0, [1, 1, 9, 1, 1], "c", "abd"),  # Ties keep their order.
        (-2.0, [-1, -1, -9, -1, -1], "c", "abd"),
    ],
)
def test_reasons_are_the_read_tags_that_pull_hardest(log_odds, pulls, unread, because):
    assert decide_by_tags(
        TagEvidence(log_odds, TAGS, set(unread), pulls), THRESHOLDS
    ).because == list(because)


def test_unread_tags_convict_no_photo_and_unread_files_clear_none():
    accused = TagEvidence(2.0, ("sky", "zzz"), {"zzz"}, familiar_log_odds=-3.0)
    assert decide_by_tags(accused, THRESHOLDS).decision == "review"
    assert (
        decide_by_tags(TagEvidence(-9.0, TAGS, set(), is_whole=False), THRESHOLDS).decision
        == "review"
    )
