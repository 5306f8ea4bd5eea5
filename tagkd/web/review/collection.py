"""The photos under review, and their owner's verdicts and rules. It is safe under threads.

A card's id is its index here. An id never comes to mean other content, so a click cannot land on
another photo than the one that was drawn for it.
"""

import collections
import dataclasses
import operator
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence

from tagkd.core.console import log
from tagkd.core.database import Action, ConflictError, StorageError
from tagkd.core.errors import require
from tagkd.media.identity import Identity
from tagkd.media.regions import Region
from tagkd.owner.store import VerdictStore
from tagkd.scan.detections import Analysis
from tagkd.scan.judge import AT_ONCE, Judge, Opinion
from tagkd.scan.scanner import Scanner
from tagkd.share import covering
from tagkd.web import routes
from tagkd.web.review.cards import Card, Facet
from tagkd.web.review.similar import SimilarPhotos

# Scores cannot tell whether a photo has changed: their last digits depend on its neighbours.
_CONTENT = operator.attrgetter("identity", "photo", "twin", "issues", "related")


def _names_in_store(analysis: Analysis) -> Sequence[str]:
    """The names by which the store may know that a photo was shown. The first is today's."""
    return analysis.identity[1::-1] if analysis.identity else [analysis.photo.id]


class Collection:
    """A verdict shows at once. What it says of other photos, and a new rule, after `relearn`."""

    def __init__(self, store: VerdictStore, scanner: Scanner):
        self.identity = store.identity()
        self.cards: list[Card] = []  # By id. It only grows.
        self.similar = SimilarPhotos()
        self.revision = 0  # It rises with each change to what is said of any photo.
        self.judge = scanner.judge
        self.rules = scanner.preferences.allow
        self._store = store
        self._scanner = scanner
        self._scanners_judge = scanner.judge
        self._turn = threading.Lock()
        self._by_name: dict[str, int] = {}
        self._by_picture: dict[str, list[int]] = {}
        self._counts = collections.Counter[Facet]()
        self._shown = store.shown()
        self._shown_before = frozenset(self._shown)
        self._learned_from = self.judge

    @property
    def needs_relearning(self) -> bool:
        """Whether some decisions do not yet follow from all the verdicts and rules."""
        return self._learned_from is not self.judge

    def counts(self) -> dict[Facet, int]:
        """How many photos each choice of filter has, if it has any."""
        with self._turn:
            return +self._counts

    def present(self) -> list[int]:
        """The ids of the photos that are in the folder."""
        with self._turn:
            return list(self._by_name.values())

    def _decide_again(self, card: Card) -> None:
        card.decision = self.judge.decision(card.analysis, card.opinion)
        card.confirmed = self.judge.verdicts.boxes_on(
            card.analysis.identity, card.analysis.photo.possible_marks
        )
        self._counts.subtract(card.facets)
        card.facets = card.current_facets()
        self._counts.update(card.facets)
        self.revision += 1

    def _renew_judge(self) -> None:
        allowed = self._scanner.models.allowed_kinds(self.rules)
        self.judge = Judge(self.judge.model, allowed, self._store.verdicts())

    def add(self, analyses: Sequence[Analysis], signatures: Sequence[bytes]) -> None:
        """Takes in what a scan found. A photo that an earlier scan found just so keeps its card."""
        judge = self.judge
        opinions = judge.opinions(analyses)
        with self._turn:
            for analysis, signature, opinion in zip(analyses, signatures, opinions, strict=True):
                self._add(Card(analysis, signature, opinion, judge.decision(analysis, opinion)))
            # A verdict came meanwhile, or the scanner has brought stored verdicts up to date.
            if self.judge is not judge or self._scanner.judge is not self._scanners_judge:
                self._scanners_judge = self._scanner.judge
                self._renew_judge()

    def _add(self, card: Card) -> None:
        analysis = card.analysis
        if analysis.photo.id in self._by_name:
            earlier = self.cards[self._by_name[analysis.photo.id]]
            if _CONTENT(earlier.analysis) == _CONTENT(analysis):
                earlier.signature = card.signature
                return
            self._retire(analysis.photo.id)
        index = len(self.cards)
        card.is_new = self._shown_before.isdisjoint(_names_in_store(analysis))
        self.similar.put(index, analysis.features)
        self._by_name[analysis.photo.id] = index
        if analysis.identity:
            self._by_picture.setdefault(analysis.identity.picture, []).append(index)
        self._decide_again(card)
        self.cards.append(card)

    def _retire(self, name: str) -> None:
        index = self._by_name.pop(name)
        self.cards[index].is_gone = True
        self.similar.put(index, None)
        self._decide_again(self.cards[index])

    def keep_only(self, names: Iterable[str]) -> None:
        """Retires the photos that a new reading of the folder does not have."""
        kept = set(names)
        with self._turn:
            for name in self._by_name.keys() - kept:
                self._retire(name)

    def mark(self, ids: Sequence[int], is_private: bool | None) -> list[Card]:
        """Stores a verdict on the photos that were seen, and returns them. None removes theirs."""
        seen = [card for card in self._unchanged(ids) if card.analysis.identity]
        require(seen, "a file that could not be seen takes no verdict")
        photos = [self._scanner.seen_photo(card.analysis) for card in seen]
        what = {True: "“Private” for", False: "“Fine” for", None: "the removal of the verdict on"}
        with self._turn:
            self._store.mark(photos, is_private, f"{what[is_private]} {name_of(seen)}")
            self._follow([photo.identity for photo in photos])
        return seen

    def cover(self, regions: Mapping[int, Sequence[Region]]) -> list[Card]:
        """Stores that each photo is fine under those regions of it, and returns the photos."""
        cards = self._unchanged(list(regions))
        require(all(card.can_be_covered for card in cards), "that file cannot be copied")
        require(all(regions.values()), "add a box, or call the photo fine")
        photos = [
            (self._scanner.seen_photo(card.analysis), covering.stored_regions(card.analysis, own))
            for card, own in zip(cards, regions.values(), strict=True)
        ]
        with self._turn:
            self._store.mark_covered(photos, f"“Fine if covered” for {name_of(cards)}")
            self._follow([photo.identity for photo, _ in photos])
        return cards

    def _unchanged(self, ids: Sequence[int]) -> list[Card]:
        """Those cards, if their files are still what the page shows."""
        cards = [self.cards[index] for index in ids]
        require(cards, "no photo is selected")
        for card in cards:
            if card.is_gone or card.has_other_content():
                raise ConflictError(
                    f"nothing was marked: {card.analysis.photo.id} has changed since it was "
                    "scanned. " + ("Press “Sort”" if card.is_gone else "Press “Scan again”")
                )
        return cards

    def undo(self, expected: int) -> tuple[Action, list[int]]:
        """Takes the last action back. Returns it, and the ids of its photos."""
        return self._travel(self._store.undo, expected)

    def redo(self, expected: int) -> tuple[Action, list[int]]:
        """Restores the action that was last taken back. Returns it, and the ids of its photos."""
        return self._travel(self._store.redo, expected)

    def _travel(self, step: Callable[[int], Action], expected: int) -> tuple[Action, list[int]]:
        with self._turn:
            action = step(expected)
            return action, self._follow(self._store.photos_of(action.id))

    def _follow(self, changed: Iterable[Identity]) -> list[int]:
        """Decides anew on the photos whose verdicts have changed, and returns their ids."""
        self._renew_judge()
        ids = self._ids_of(changed)
        for index in ids:
            self._decide_again(self.cards[index])
        return ids

    def _ids_of(self, identities: Iterable[Identity]) -> list[int]:
        pictures = dict.fromkeys(identity.picture for identity in identities)
        ids = (index for picture in pictures for index in self._by_picture.get(picture, ()))
        return [index for index in ids if not self.cards[index].is_gone]

    def history(self) -> routes.View:
        """What Undo and Redo would do. If Undo would change one photo, `only` has its cards."""
        with self._turn:
            history = routes.history(self._store)
            if undo := history["undo"]:
                photos = self._store.photos_of(undo["id"], most=2)
                undo["only"] = self._ids_of(photos) if len(photos) == 1 else []
            return history

    def set_rule(self, kind: str, is_allowed: bool) -> None:
        """Stores that a kind flags nothing, or that it flags again."""
        self._scanner.models.allowed_kinds([kind])
        with self._turn:
            rules = tuple(name for name in self.rules if name != kind) + (kind,) * is_allowed
            self._store.set_preferences(dataclasses.replace(self._store.preferences(), allow=rules))
            self.rules = rules
            self._renew_judge()

    def follow_store(self) -> None:
        """Takes up the rules that another command has stored since the page was started."""
        with self._turn:
            if (rules := self._store.preferences().allow) != self.rules:
                self.rules = rules
                self._renew_judge()

    def relearn(self, give_way: Callable[[], None] = lambda: None) -> None:
        """Decides every photo anew, and calls `give_way` between parts. Verdicts come meanwhile."""
        with self._turn:
            judge, cards = self.judge, list(self.cards)
            has_new_rules = judge.allowed_kinds != self._learned_from.allowed_kinds
        for start in range(0, len(cards), AT_ONCE):
            give_way()
            part = cards[start : start + AT_ONCE]
            opinions = judge.opinions([card.analysis for card in part])
            with self._turn:
                for card, opinion in zip(part, opinions, strict=True):
                    before, card.opinion = card.opinion, opinion
                    if has_new_rules or _gist(before) != _gist(opinion):
                        self._decide_again(card)
        self._learned_from = judge

    def note_shown(self, ids: Iterable[int]) -> None:
        """Notes that a page has drawn these cards. From the next visit on, they are not new."""
        with self._turn:
            names = {_names_in_store(self.cards[index].analysis)[0] for index in ids} - self._shown
            if not names:
                return
            self._shown |= names
            try:
                self._store.note_shown(names)
            except StorageError as error:  # A full disk must not hide the photos.
                log.warning("some photos will be new again at the next visit: %s", error)

    def begin_visit(self) -> None:
        """From now on, the new photos are those that no page has shown until now."""
        with self._turn:
            self._shown_before = frozenset(self._shown)
            for card in self.cards:
                if card.is_new and not self._shown.isdisjoint(_names_in_store(card.analysis)):
                    card.is_new = False
                    self._decide_again(card)


def _gist(opinion: Opinion) -> tuple:
    """All of an opinion that shows on a card."""
    flags = [(x.kind, x.score >= x.thresholds.private) for x in opinion.detections]
    return flags, opinion.proposal is None


def name_of(cards: Sequence[Card]) -> str:
    """The name of one photo, or the number of several."""
    return cards[0].analysis.photo.id if len(cards) == 1 else f"{len(cards):,} photos"
