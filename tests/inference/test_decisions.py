import pytest

from tagkd.inference.decisions import Evidence, Thresholds, Verdict, decide

THRESHOLDS = Thresholds(review=-1.0, private=0.5)
TAGS = ("a", "b", "c", "d", "e")


@pytest.mark.parametrize(
    ("log_odds", "decision"),
    [(0.5, "private"), (0.49, "review"), (-1.0, "review"), (-1.01, "public")],
)
def test_a_threshold_belongs_to_the_more_careful_side(log_odds, decision):
    assert decide(Evidence(log_odds, TAGS, set()), THRESHOLDS) == Verdict(decision, [])


@pytest.mark.parametrize("log_odds", [-9.0, 9.0])
@pytest.mark.parametrize("tags", [(), ("zzz", "семья")])
def test_a_photo_of_which_nothing_was_read_is_unknown(log_odds, tags):
    evidence = Evidence(log_odds, tags, set(tags), pulls=[1.0] * len(tags))
    assert decide(evidence, THRESHOLDS) == Verdict("unknown", [])


@pytest.mark.parametrize(
    ("log_odds", "unread", "decision"),
    [
        (-9.0, ["семья", "дети"], "review"),
        (-9.0, ["семья"], "public"),  # Half is not most.
        (-9.0, ["zzz", "qqq"], "public"),
        (9.0, ["семья", "дети"], "private"),
    ],
)
def test_a_photo_that_is_mostly_in_an_unknown_script_is_not_public(log_odds, unread, decision):
    evidence = Evidence(log_odds, ("sky", *unread), set(unread))
    assert decide(evidence, THRESHOLDS).decision == decision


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
    assert decide(Evidence(log_odds, TAGS, set(unread), pulls), THRESHOLDS).because == list(because)
