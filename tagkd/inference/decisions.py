"""From a photo's score, the thresholds and what was readable, to a decision with its reasons."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tagkd.data.cleaning import Tags

DECISIONS = ("private", "review", "public", "unknown")

_REASONS = 3
_UNFAMILIAR_SHARE = 1 / 3


@dataclasses.dataclass(frozen=True)
class LogOddsThresholds:
    """The uncalibrated log-odds from which a photo is `review`, and from which it is `private`."""

    review: float
    private: float


@dataclasses.dataclass(slots=True)
class TagEvidence:
    """What a model made of one photo."""

    log_odds: float  # Uncalibrated.
    tags: Tags  # Cleaned, and so distinct.
    unread: Collection[str]  # Those of them that the model cannot read.
    pulls: Sequence[float] = ()  # What each tag adds to the log-odds. Without them, no reasons.
    unfamiliar: Sequence[str] = ()  # The words that the model hardly met, numbers apart.
    familiar_log_odds: float = math.inf  # Without the unread tags, if that was asked.
    is_whole: bool = True  # Whether all of the photo's files and cells could be read.
    is_more_than_tags: bool = False  # Whether the model also saw the photo's score or features.


@dataclasses.dataclass(slots=True)
class TagDecision:
    """A decision, and the tags that it rests on."""

    decision: str  # One of `DECISIONS`.
    because: list[str]  # The weightiest first.


class GateCounts(NamedTuple):
    """What the two gates ask of a whole command."""

    private: int
    doubtful: int  # Photos that are not clear, and whatever else was not read.


def most_private(together: TagEvidence, apart: Iterable[TagEvidence]) -> TagEvidence:
    """Of a photo's tags together and each source's apart, those that look most private."""
    readable = [group for group in apart if len(group.unread) < len(group.tags)]
    gravest = max([together, *readable], key=lambda evidence: evidence.log_odds)
    return dataclasses.replace(gravest, unfamiliar=together.unfamiliar)


def decide_by_tags(evidence: TagEvidence, thresholds: LogOddsThresholds) -> TagDecision:
    """The first rule that applies decides. A photo is `public` only if no rule doubts it."""
    is_flagged = evidence.log_odds >= thresholds.review
    is_flagged_without_tags = is_flagged and evidence.is_more_than_tags
    if len(evidence.unread) == len(evidence.tags) and not is_flagged_without_tags:
        return TagDecision("unknown", [])
    because = _weightiest_tags(evidence, is_flagged) if evidence.pulls else []
    if min(evidence.log_odds, evidence.familiar_log_odds) >= thresholds.private:
        return TagDecision("private", because)
    if is_flagged or not evidence.is_whole or _hides_much(evidence):
        return TagDecision("review", because)
    return TagDecision("public", because)


def _hides_much(evidence: TagEvidence) -> bool:
    """Whether the unfamiliar words are many, or not English by their letters."""
    if not evidence.unfamiliar:
        return False
    words = " ".join(evidence.tags).count(" ") + 1
    is_foreign = not "".join(evidence.unfamiliar).isascii()
    return is_foreign or len(evidence.unfamiliar) >= _UNFAMILIAR_SHARE * words


def _weightiest_tags(evidence: TagEvidence, is_flagged: bool) -> list[str]:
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
