"""One photo on the page: its file, what is said of it, and the filters that it passes."""

import dataclasses
import hashlib
import pathlib
from typing import NamedTuple

from tagkd.features import cache
from tagkd.media import orientation
from tagkd.media.issues import Severity
from tagkd.media.regions import Region
from tagkd.scan.detections import Analysis, Detection
from tagkd.scan.findings import phrase_of
from tagkd.scan.judge import VERSION_OF_COVERED, VERSION_OF_PRIVATE, Opinion
from tagkd.scan.policy import Decision
from tagkd.scan.scanner import Judged
from tagkd.share import covering

EXPOSED = {"location": "location", "people": "names", "caption": "caption", "owner": "owner"}

_WORDING = {  # By the source of a detection.
    "scene": "seems to show {}",
    "text": "its text has {}",
    "barcode": "a barcode in it holds {}",
    "related": "its original or an edit of it: {}",
}


class Facet(NamedTuple):
    """One choice in one of the page's filters."""

    filter: str  # "show", "reason", "kind", "exposes" or "age".
    value: str


def _in_words(detection: Detection) -> str:
    if detection.kind == "tags" and detection.phrase:
        return f"tagged “{detection.phrase}”"
    is_sentence = detection.kind == "other" or detection.is_runner_up
    return ("{}" if is_sentence else _WORDING.get(detection.source, "{}")).format(
        phrase_of(detection)
    )


@dataclasses.dataclass(slots=True, eq=False)
class Card:
    """One content under one name. Other content under that name gets another card."""

    analysis: Analysis
    signature: bytes  # Its file's, before it was scanned.
    opinion: Opinion
    decision: Decision
    is_new: bool = False  # The page had not shown it when this visit began.
    is_gone: bool = False  # A later scan did not find it as it was.
    facets: tuple[Facet, ...] = ()
    confirmed: tuple[Region, ...] = ()  # The boxes of its verdict, in its stored picture.

    @property
    def judged(self) -> Judged:
        """The photo as it is decided now."""
        return Judged(self.analysis, self.decision)

    @property
    def path(self) -> pathlib.Path | None:
        """The file whose pixels were seen."""
        return self.analysis.twin or self.analysis.photo.path

    @property
    def is_proposed(self) -> bool:
        """Whether it is flagged, though it resembles photos that its owner called fine."""
        decision = self.decision
        return (
            self.opinion.proposal is not None and bool(decision.reasons) and not decision.is_verdict
        )

    @property
    def is_version_of_private(self) -> bool:
        """Whether it has no verdict, and is a version of a photo that was called private."""
        return VERSION_OF_PRIVATE in self.decision.reasons

    @property
    def is_version_of_covered(self) -> bool:
        """Whether it has no verdict, and is a version of a photo that is fine only if covered."""
        return VERSION_OF_COVERED in self.decision.reasons

    @property
    def can_be_covered(self) -> bool:
        """Whether its own pixels were seen, so that it can have a copy."""
        return bool(self.analysis.identity and not self.analysis.twin and not self.is_gone)

    @property
    def awaits_boxes(self) -> bool:
        """Whether it has no verdict, and is flagged only for things that boxes can cover."""
        decision = self.decision
        if decision.is_verdict or not self.can_be_covered:
            return False
        is_read = all(issue.severity == Severity.EXTRA for issue in self.analysis.issues)
        seen = [x for x in decision.reasons if not x.is_runner_up and x.kind != "similar"]
        return is_read and bool(seen) and all(map(covering.can_cover, seen))

    def confirmed_boxes(self) -> list[Region]:
        """Those of its verdict, in the upright photo."""
        return [orientation.upright_region(x, self.analysis.orientation) for x in self.confirmed]

    def has_other_content(self) -> bool:
        """Whether its file is no longer what was scanned. One that has moved away is not so."""
        if not self.path or not self.analysis.identity:
            return False
        if self.signature and cache.signature(self.path) == self.signature:
            return False
        try:
            with self.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return False
        return digest != self.analysis.identity.file

    def reasons(self) -> list[str]:
        """What speaks against the photo, in plain words."""
        unread = [x.message for x in self.analysis.issues if x.severity > Severity.EXTRA]
        return list(dict.fromkeys([*map(_in_words, self.decision.reasons), *unread]))

    def current_facets(self) -> tuple[Facet, ...]:
        """The choices of filter under which it is shown."""
        if self.is_gone:
            return ()
        decision = self.decision
        facets = [Facet("show", "covered" if self.confirmed else decision.outcome)]
        if self.awaits_boxes:
            facets.append(Facet("show", "coverable"))
        if decision.is_verdict:
            facets.append(Facet("show", "mine"))
        elif self.opinion.detections:
            facets.append(Facet("show", "changed"))
        elif self.is_proposed:
            facets.append(Facet("show", "proposed"))
        elif decision.allowed and decision.outcome == "public":
            facets.append(Facet("show", "allowed"))
        if self.is_new:
            facets.append(Facet("age", "new"))
        facets += [Facet("reason", reason) for reason in self.reasons()]
        facets += {Facet("kind", x.kind) for x in (*decision.reasons, *decision.allowed)}
        facets += [Facet("exposes", EXPOSED[kind]) for kind in self.analysis.photo.exposes]
        return tuple(facets)
