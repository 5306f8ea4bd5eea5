"""A decision in the words and the fields in which programs and people get it."""

import dataclasses
from typing import Any, Self

from tagkd.media.issues import Severity
from tagkd.scan.detections import Analysis, Detection
from tagkd.scan.detectors import marks
from tagkd.scan.kinds import KINDS
from tagkd.scan.policy import Decision, decide


@dataclasses.dataclass(slots=True)
class Finding:
    """What a scan says of one photo or video."""

    id: str
    p_private: float | None  # None if the decision is `unknown`.
    decision: str  # "private", "review", "public" or "unknown".
    because: list[str]  # What flags it, the gravest first; and what could not be read.
    exposes: list[str]  # Of "location", "people", "caption" and "owner".
    decided_by: str  # "model" or "person".
    doubts: list[str]  # Parts of the file that were not checked.
    detections: list[dict[str, Any]]  # Each has a `kind`, a `score`, a `source` and a `box`.
    model_score: float | None  # `p_private` as it would be without the owner's verdicts and marks.

    @property
    def is_clear(self) -> bool:
        """Whether it passes `--fail_on_doubt`: it is public, read whole, and exposes nothing."""
        return self.decision == "public" and not self.exposes and not self.doubts

    @classmethod
    def of(cls, analysis: Analysis, decision: Decision) -> Self:
        """What was not read stays a doubt, whatever the owner says of the picture."""
        unread = [x.message for x in analysis.issues if x.severity > Severity.EXTRA]
        doubts = [x.message for x in analysis.issues if x.severity == Severity.EXTRA]
        because = [*map(phrase_of, decision.reasons), *unread]
        fields = [as_fields(x, analysis.size) for x in (*decision.reasons, *decision.allowed)]
        seen = [x for x in analysis.detections if x.source != marks.SOURCE]
        return cls(
            id=analysis.photo.id,
            p_private=decision.p_private,
            decision=decision.outcome,
            because=[] if decision.is_verdict else list(dict.fromkeys(because)),
            exposes=list(analysis.photo.exposes),
            decided_by="person" if decision.is_verdict else "model",
            doubts=unread + doubts if decision.is_verdict else doubts,
            detections=[x for index, x in enumerate(fields) if x not in fields[:index]],
            model_score=decide(seen, analysis.issues).p_private,
        )


def phrase_of(detection: Detection) -> str:
    """A detection as a reason, such as "a number plate"."""
    phrase = detection.phrase or KINDS[detection.kind].phrase
    return f"perhaps {phrase}" if detection.is_runner_up else phrase


def as_fields(detection: Detection, size: tuple[int, int]) -> dict[str, Any]:
    """A detection as JSON, with its box in the pixels of a photo of that size."""
    return {
        "kind": detection.kind,
        "score": round(detection.score, 6),
        "source": detection.source,
        "box": detection.region.box(size) if detection.region else None,
    }
