"""One photo on the page: its file, what is said of it, and the filters that it passes."""

import dataclasses
import hashlib
import pathlib
from typing import NamedTuple

from tagkd.features import memory
from tagkd.inference.findings import Finding, Look
from tagkd.inference.owner import LIKE_PRIVATE
from tagkd.privacy.pixels.model import GENERAL_REASON

LIKE_FINE = "resembles photos that you called fine"
EXPOSED = {"location": "location", "people": "names", "caption": "caption", "owner": "owner"}

_GRAVITY = ("public", "unknown", "review", "private")


class Facet(NamedTuple):
    """One choice in one of the page's filters."""

    filter: str  # "show", "reason", "exposes" or "age".
    value: str


class Sighting(NamedTuple):
    """A look, with the signature that its file had before it was looked at."""

    look: Look
    signature: str


@dataclasses.dataclass(slots=True, eq=False)
class Entry:
    """One content under one name. Other content under that name is another entry."""

    look: Look
    signature: str
    is_new: bool  # No earlier visit has listed it.
    prior: Finding  # The model's, with no answer at all.
    learned: Finding  # With the owner's taste, as it last was while this photo had no verdict.
    verdict: bool | None = None  # Whether the owner called it private.
    is_gone: bool = False  # A later scan did not find it as it was.
    facets: tuple[Facet, ...] = ()

    @property
    def path(self) -> pathlib.Path | None:
        """The file whose pixels were seen."""
        return self.look.twin or self.look.photo.path

    @property
    def decision(self) -> str:
        """The owner's, or else the model's."""
        if self.verdict is None:
            return self.learned.decision
        return "private" if self.verdict else "public"

    def has_other_content(self) -> bool:
        """Whether its file is no longer what was scanned. One that has moved away is not so."""
        if not self.path or not self.look.digest:
            return False
        if self.signature and memory.signature(self.path) == self.signature:
            return False
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() != self.look.digest
        except OSError:
            return False

    def reasons(self) -> list[str]:
        """Why the model decides as it does, in plain words."""
        look, found = self.look, self.learned
        reasons = []
        for reason in found.because:
            if reason in look.seen.because and reason != GENERAL_REASON:
                reasons.append(f"seems to show {reason}")
            elif look.tags and reason in look.tags.because:
                reasons.append(f"tagged “{reason}”")
            else:
                reasons.append(reason)
        if look.tags and not look.tags.because:
            reasons.append("its tags seem private")
        step = _GRAVITY.index(found.decision) - _GRAVITY.index(self.prior.decision)
        if step:
            reasons.append(LIKE_PRIVATE if step > 0 else LIKE_FINE)
        if step < 0 and not found.because:  # What was overruled is what its owner should check.
            named = [reason for reason in look.seen.because if reason != GENERAL_REASON]
            reasons += [f"seems to show {reason}" for reason in named]
        return list(dict.fromkeys(reasons))

    def current_facets(self) -> tuple[Facet, ...]:
        """The choices of filter under which it is shown."""
        if self.is_gone:
            return ()
        facets = [Facet("show", self.decision)]
        if self.verdict is not None:
            facets.append(Facet("show", "mine"))
        elif self.decision != self.prior.decision:
            facets.append(Facet("show", "changed"))
        if self.is_new:
            facets.append(Facet("age", "new"))
        facets += [Facet("reason", reason) for reason in self.reasons()]
        facets += [Facet("exposes", EXPOSED[kind]) for kind in self.prior.exposes]
        return tuple(facets)
