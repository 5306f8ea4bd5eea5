"""The photos under review, and their owner's verdicts. It is safe under threads.

A photo's *place* is its number here. A place never comes to mean other content, so a click cannot
land on another photo than the one that was drawn for it.
"""

import collections
import operator
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tagkd.core.console import log
from tagkd.core.database import ConflictError, StorageError
from tagkd.core.errors import require
from tagkd.inference.findings import Look, conclude
from tagkd.inference.owner import Owner
from tagkd.owner.store import Answer, VerdictStore
from tagkd.privacy.pixels.model import PixelModel
from tagkd.web.review.entries import Entry, Facet, Sighting
from tagkd.web.review.similar import Sketches

_AT_ONCE = 1024  # Photos that long work handles between two chances for a verdict to be saved.


class Undone(NamedTuple):
    """What an undo took back."""

    about: str | None  # None if it had been taken back already.
    place: int | None  # One of its photos, if any is here.


def _name_in_store(look: Look) -> str:
    return look.digest or look.photo.id


def _is_unchanged(earlier: Look, look: Look) -> bool:
    """Scores cannot tell: their last digits depend on the photos that were judged beside it."""
    fields = operator.attrgetter("digest", "photo", "twin", "unread", "doubts")
    return fields(earlier) == fields(look)


class Collection:
    """A verdict shows at once. What it teaches about other photos shows after `relearn`."""

    def __init__(self, store: VerdictStore, model: PixelModel):
        self.identity = store.identity()
        self.entries: list[Entry] = []  # By place. It only grows.
        self.sketches = Sketches()
        self.revision = 0  # It rises with each change to what is said of any photo.
        self._store = store
        self._model = model
        self._turn = threading.Lock()
        self._answers = store.answers()
        self.owner = Owner(dict(self._answers), model)
        self._by_id: dict[str, int] = {}
        self._by_digest: dict[str, list[int]] = {}
        self._counts = collections.Counter[Facet]()
        self._listed_before = store.listed()
        self._noted_up_to = 0
        self._lessons = 0  # How often `relearn` has been made necessary.
        self._lessons_learned = 0

    @property
    def answer_count(self) -> int:
        """How many verdicts stand, also on photos that have left the folder."""
        return len(self._answers)

    @property
    def needs_relearning(self) -> bool:
        """Whether some findings do not yet follow from all the verdicts."""
        return self._lessons_learned < self._lessons

    def counts(self) -> dict[Facet, int]:
        """How many photos each choice of filter has, if it has any."""
        with self._turn:
            return +self._counts

    def present(self) -> list[int]:
        """The places of the photos that are in the folder."""
        with self._turn:
            return list(self._by_id.values())

    def _restate(self, entry: Entry) -> None:
        for facet in entry.facets:
            self._counts[facet] -= 1
        entry.facets = entry.current_facets()
        for facet in entry.facets:
            self._counts[facet] += 1
        self.revision += 1

    def add(self, sightings: Sequence[Sighting]) -> None:
        """Takes in what a scan saw. A photo that an earlier scan saw just so keeps its place."""
        owner = self.owner
        findings = owner.findings([sighting.look for sighting in sightings])
        for (look, signature), found in zip(sightings, findings, strict=True):
            prior = conclude(look)
            is_new = _name_in_store(look) not in self._listed_before
            learned = found if found.decided_by == "model" else prior
            with self._turn:
                self._add(Entry(look, signature, is_new, prior, learned))
                if self.owner is not owner:
                    self._lessons += 1

    def _add(self, entry: Entry) -> None:
        look = entry.look
        if look.photo.id in self._by_id:
            earlier = self.entries[self._by_id[look.photo.id]]
            if _is_unchanged(earlier.look, look):
                earlier.signature = entry.signature
                return
            self._retire(look.photo.id)
        place = len(self.entries)
        if look.digest in self._answers:
            entry.verdict = self._answers[look.digest].is_private
        self.sketches.put(place, look.features)
        self._by_id[look.photo.id] = place
        self._by_digest.setdefault(look.digest, []).append(place)
        self._restate(entry)
        self.entries.append(entry)

    def _retire(self, name: str) -> None:
        place = self._by_id.pop(name)
        self.entries[place].is_gone = True
        self.sketches.put(place, None)
        self._restate(self.entries[place])

    def keep_only(self, ids: Iterable[str]) -> None:
        """Retires the photos that a new reading of the folder does not have."""
        kept = set(ids)
        with self._turn:
            for name in self._by_id.keys() - kept:
                self._retire(name)

    def mark(self, places: Sequence[int], is_private: bool, tab: str | None) -> list[Look]:
        """Stores a verdict on those of `places` that were seen, and returns them."""
        entries = [self.entries[place] for place in places]
        for entry in entries:
            if entry.is_gone or entry.has_other_content():
                raise ConflictError(
                    f"nothing was marked: {entry.look.photo.id} has changed since it was scanned. "
                    + ("Press “Sort”" if entry.is_gone else "Press “Scan again”")
                )
        looks = [entry.look for entry in entries if entry.look.digest]
        require(looks or not entries, "a file that could not be seen takes no verdict")
        with self._turn, self._store.acting_for(tab):
            self._store.mark(looks, is_private)
            for look in looks:
                assert look.features is not None
                answer = Answer(is_private, look.network, look.features, look.margin)
                self._answers[look.digest] = answer
            self._follow_answers({look.digest for look in looks})
        return looks

    def undo(self, action: int) -> Undone:
        """Takes an action back. Each of its photos has its verdict from before again, if any."""
        with self._turn:
            with self._store.transaction():
                about = self._store.undo(action)
                digests = self._store.photos_of(action)
                standing = self._store.answers(on_photos_of=action)
            for digest in digests:
                self._answers.pop(digest, None)
            self._answers |= standing
            self._follow_answers(digests)
            places = (place for digest in digests for place in self._by_digest.get(digest, ()))
            return Undone(about, next((x for x in places if not self.entries[x].is_gone), None))

    def last_action(self, tab: str | None) -> int | None:
        """What an undo in that tab would take back."""
        with self._turn, self._store.acting_for(tab):
            return self._store.last_action()

    def _follow_answers(self, digests: Iterable[str]) -> None:
        for digest in digests:
            answer = self._answers.get(digest)
            for place in self._by_digest.get(digest, ()):
                self.entries[place].verdict = answer.is_private if answer else None
                self._restate(self.entries[place])
        self.owner = Owner(dict(self._answers), self._model)  # It is fitted at its first use.
        self._lessons += 1

    def relearn(self) -> None:
        """Lets the owner's taste decide every photo anew. Verdicts are taken meanwhile."""
        with self._turn:
            owner, lessons = self.owner, self._lessons
            entries = list(self.entries)
        for start in range(0, len(entries), _AT_ONCE):
            part = entries[start : start + _AT_ONCE]
            findings = owner.findings([entry.look for entry in part])
            with self._turn:
                for entry, found in zip(part, findings, strict=True):
                    if found.decided_by == "model":
                        before, entry.learned = entry.learned, found
                        if (before.decision, before.because) != (found.decision, found.because):
                            self._restate(entry)
        self._lessons_learned = lessons

    def note_listed(self, end: int) -> None:
        """Notes that a page has listed the places before `end`: at a later start, none is new."""
        while self._noted_up_to < end:
            with self._turn:
                part = self.entries[self._noted_up_to : min(end, self._noted_up_to + 8 * _AT_ONCE)]
                self._noted_up_to += len(part)
                try:
                    self._store.note_listed(_name_in_store(x.look) for x in part if x.is_new)
                except StorageError as error:  # A full disk must not hide the photos.
                    log.warning("some photos will be new again at the next visit: %s", error)
