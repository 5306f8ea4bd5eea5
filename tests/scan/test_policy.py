"""The one decision, on detections that are written by hand."""

import pytest

from tagkd.media.issues import ReadIssue, Severity
from tagkd.privacy.pixels.model import Thresholds
from tagkd.scan.detections import ALWAYS_PRIVATE, ALWAYS_REVIEW, Detection
from tagkd.scan.policy import decide


def seen(kind, score):
    return Detection(kind, score, "scene", Thresholds(review=0.3, private=0.5))


SECRET = Detection("password", 0.6, "text", ALWAYS_PRIVATE)
PERHAPS_CHILDREN = Detection("children", 0.3, "scene", ALWAYS_REVIEW, is_runner_up=True)
EXTRA, PARTIAL, UNSEEN = (ReadIssue(severity, "") for severity in Severity)


@pytest.mark.parametrize(
    ("detections", "issues", "allowed", "outcome", "reasons"),
    [
        ([seen("other", 0.29)], [EXTRA], [], "public", []),
        ([seen("other", 0.29)], [PARTIAL], [], "review", []),
        ([], [PARTIAL, UNSEEN], [], "unknown", []),
        ([seen("tags", 0.3)], [UNSEEN], [], "review", ["tags"]),
        ([seen("home", 0.3), seen("people", 0.5)], [], [], "private", ["people", "home"]),
        ([seen("home", 0.9)], [], ["home"], "public", []),
        ([seen("home", 0.9)], [PARTIAL], ["home"], "review", []),
        ([seen("home", 0.9), seen("other", 0.4)], [], ["home"], "review", ["other"]),
        ([seen("screen", 0.9), SECRET], [], ["screen"], "private", ["password"]),
        ([seen("people", 0.9), PERHAPS_CHILDREN], [], [], "private", ["people"]),
        ([seen("people", 0.9), PERHAPS_CHILDREN], [], ["people"], "review", ["children"]),
        ([seen("people", 0.9), PERHAPS_CHILDREN], [], ["people", "children"], "public", []),
    ],
)
def test_the_first_rule_that_applies_decides(detections, issues, allowed, outcome, reasons):
    decision = decide(detections, issues, allowed)
    assert (decision.outcome, [x.kind for x in decision.reasons]) == (outcome, reasons)
    assert (decision.p_private is None) == (outcome == "unknown")


def test_a_verdict_beats_all_else():
    assert decide([SECRET], [PARTIAL], [], is_called_private=False)[:2] == ("public", 0)
    assert decide([seen("home", 0.9)], [], ["home"], is_called_private=True)[:2] == ("private", 1)
