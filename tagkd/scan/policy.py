"""The one decision on a photo. Every command and page calls `decide`, so they cannot disagree."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tagkd.media.issues import ReadIssue, Severity
from tagkd.scan.detections import Detection


class Decision(NamedTuple):
    """What is decided of a photo, and on which grounds."""

    outcome: str  # "private", "review", "public" or "unknown".
    p_private: float | None  # The highest score, whatever the rules allow. None if `unknown`.
    reasons: list[Detection]  # Those that flag it, the gravest first.
    allowed: list[Detection]  # Those that would flag it, but for the owner's rules.
    is_verdict: bool = False  # Whether its owner decided.


def decide(
    detections: Sequence[Detection],
    issues: Sequence[ReadIssue],
    allowed_kinds: Collection[str] = (),
    is_called_private: bool | None = None,
) -> Decision:
    """Takes the first of these that applies.

    1. The owner's verdict on this picture, if `is_called_private` gives one.
    2. A detection of a kind that is not allowed: `private` or `review`, by its score.
    3. Something that could not be read: `unknown` if it is the picture, and otherwise `review`.
    4. `public`.
    """
    found = [x for x in detections if x.score >= x.thresholds.review]
    allowed = [x for x in found if x.kind in allowed_kinds and not x.is_runner_up]
    reasons = [x for x in found if x.kind not in allowed_kinds and (allowed or not x.is_runner_up)]
    reasons.sort(key=lambda x: (x.is_runner_up, not _is_private(x)))
    if is_called_private is not None:
        outcome = "private" if is_called_private else "public"
        return Decision(outcome, float(is_called_private), reasons, allowed, is_verdict=True)

    worst = max((issue.severity for issue in issues), default=None)
    if reasons:
        outcome = "private" if any(map(_is_private, reasons)) else "review"
    elif worst == Severity.UNSEEN:
        return Decision("unknown", None, reasons, allowed)
    else:
        outcome = "review" if worst == Severity.PARTIAL else "public"
    return Decision(outcome, max((x.score for x in detections), default=0.0), reasons, allowed)


def _is_private(detection: Detection) -> bool:
    return detection.score >= detection.thresholds.private
