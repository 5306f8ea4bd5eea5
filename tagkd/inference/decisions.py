"""From a photo's score, the thresholds and what was readable, to a decision with its reasons."""

import dataclasses
from collections.abc import Sequence, Set

from tagkd.data.cleaning import Tags

DECISIONS = ("private", "review", "public", "unknown")

_REASONS = 3


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """The uncalibrated log-odds from which a photo is `review`, and from which it is `private`."""

    review: float
    private: float


@dataclasses.dataclass(slots=True)
class Evidence:
    """What a model made of one photo."""

    log_odds: float  # Uncalibrated.
    tags: Tags  # Cleaned, and so distinct.
    unread: Set[str]  # Those of them that the model cannot read.
    pulls: Sequence[float] = ()  # What each tag adds to the log-odds. Without them, no reasons.


@dataclasses.dataclass(slots=True)
class Verdict:
    """A decision, and the tags that it rests on."""

    decision: str  # One of `DECISIONS`.
    because: list[str]  # The weightiest first.


def decide(evidence: Evidence, thresholds: Thresholds) -> Verdict:
    """The first rule that applies decides. A photo is `public` only if no rule doubts it."""
    if len(evidence.unread) == len(evidence.tags):
        return Verdict("unknown", [])
    is_flagged = evidence.log_odds >= thresholds.review
    because = _weightiest_tags(evidence, is_flagged) if evidence.pulls else []
    if evidence.log_odds >= thresholds.private:
        return Verdict("private", because)
    if is_flagged:
        return Verdict("review", because)
    if evidence.unread and _is_mostly_foreign(evidence):
        return Verdict("review", because)
    return Verdict("public", because)


def _is_mostly_foreign(evidence: Evidence) -> bool:
    """Whether most tags are in a script that the model does not know, and so could say anything."""
    foreign = [tag for tag in evidence.unread if not tag.isascii()]
    return len(foreign) > len(evidence.tags) / 2


def _weightiest_tags(evidence: Evidence, is_flagged: bool) -> list[str]:
    """The tags without which the photo would most nearly change sides.

    The weightiest tag is always given, and the next ones if they pull the same way.
    """
    tags = evidence.tags
    pulls = evidence.pulls
    order = sorted(range(len(tags)), key=pulls.__getitem__, reverse=is_flagged)
    towards = 1 if is_flagged else -1
    reasons: list[str] = []
    for index in order:
        if tags[index] in evidence.unread:
            continue
        if len(reasons) == _REASONS or (reasons and towards * pulls[index] <= 0):
            break
        reasons.append(tags[index])
    return reasons
