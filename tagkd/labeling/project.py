"""One labelling project: what to ask next, and what follows from each answer.

Every change goes to the store first. All else is rebuilt from the store at the start.
"""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.active.pool import Pool
from tagkd.core.console import printable
from tagkd.core.database import ConflictError
from tagkd.core.errors import require
from tagkd.data.labels import name_key
from tagkd.data.library.paths import as_text
from tagkd.labeling import identity
from tagkd.labeling.advisor import Advisor
from tagkd.labeling.discovery import Discovery
from tagkd.labeling.library import Library
from tagkd.labeling.store import NONE_OF_THESE, SKIP, Entry, Store

NONE_NAME = "none of these"
MAX_CLASSES = 500
MAX_NAME = 100  # Characters.
CHECK_EVERY = 5  # Questions.
CHANGE_WINDOW = 10  # Answers.


class Change(NamedTuple):
    """How much the latest labels have changed the classifier."""

    steps: int  # How many labels.
    share: float  # Of the predictions.


def clean_name(name: str) -> str:
    """`name` on one line, if it can be that of a class."""
    name = " ".join(printable(name).encode(errors="replace").decode().split())
    require(0 < len(name) <= MAX_NAME, f"a class needs a name of 1 to {MAX_NAME} characters")
    require(name_key(name) != NONE_NAME, f"{NONE_NAME!r} is an answer already")
    return name


def _files_of(library: Library) -> list[identity.File]:
    photos = zip(library.photos, library.digests, library.features, strict=True)
    return [
        identity.File(photo.id, digest, identity.look_of(features))
        for photo, digest, features in photos
    ]


def _check_photos(entries: Sequence[Entry]) -> list[int]:
    """The photos that measure accuracy, in their random order. None, if they would be all."""
    draws = {entry.id: entry.check_draw for entry in entries if entry.check_draw is not None}
    if len(draws) == len(entries):
        return []
    return sorted(draws, key=lambda photo: draws[photo])


class Project:
    """Photos and classes are given by the store's ids. Callers take turns."""

    def __init__(self, library: Library, store: Store, classes: Iterable[str] = ()):
        self.library = library
        self.store = store
        entries = store.register(as_text(library.root), _files_of(library))
        self.identity = store.identity()
        self.places = {entry.id: place for place, entry in enumerate(entries)}
        self.checks = _check_photos(entries)
        # Check photos are never in the pool, so the learner neither chooses nor learns from them.
        self._pool = self._pool_of(sorted(self.places.keys() - set(self.checks)))
        self.discovery = Discovery(self._pool)
        self.queue: list[int] = []  # The photo on the page, then the one to load meanwhile.
        self.advisor: Advisor | None = None
        self._recent: collections.deque[np.ndarray] = collections.deque(maxlen=CHANGE_WINDOW + 1)
        # A class that was renamed on the page does not come back when the same command is run.
        earlier = set(map(name_key, store.first_names()))
        with store.transaction():
            self._class_ids(name for name in classes if name_key(name) not in earlier)
        self._rebuild()

    def _pool_of(self, photos: Sequence[int]) -> Pool:
        return self.library.pool({photo: self.places[photo] for photo in photos})

    def _wanted_classes(self) -> dict[int, str]:
        """The classes, with `NONE_OF_THESE` once a label teaches it, or beside a single class."""
        rejected = {photo for photo, answer in self.answers.items() if answer == NONE_OF_THESE}
        rejects = len(self.classes) == 1 or rejected.difference(self.checks)
        if self.classes and rejects:
            return self.classes | {NONE_OF_THESE: NONE_NAME}
        return dict(self.classes)

    def _rebuild(self) -> None:
        self.classes = self.store.classes()
        self.answers = self.store.answers()
        self.drawn = {photo for photo, how in self.store.sources().items() if "check" in how}
        self.advisor = None
        self.queue = self.queue[:1] if self.classes else []  # The page's photo stays.
        self._recent.clear()
        if self.classes:
            self.advisor = Advisor(
                self._pool, self.library.features, self._wanted_classes(), self.store.hints()
            )
            self.advisor.learn(self.answers)
            self._recent.append(self.advisor.predictions())
            self._advance()

    def _learn(self, photos: Iterable[int]) -> None:
        """Brings the learner and the queue up to date with the answers for `photos`."""
        if self.advisor is None or self.advisor.classes != self._wanted_classes():
            self._rebuild()
            return
        answers = {photo: self.answers.get(photo, SKIP) for photo in photos}
        self.advisor.learn(answers)
        # A skip or a check changes no prediction, and must not pass for a sign of being done.
        if any(answer != SKIP and photo not in self.checks for photo, answer in answers.items()):
            self._recent.append(self.advisor.predictions())
        self._advance()

    def _advance(self) -> None:
        self.queue = [photo for photo in self.queue if photo not in self.answers]
        while len(self.queue) < 2:
            photo = self._next_question()
            if photo is None:
                break
            if photo not in self.queue:
                self.queue.append(photo)

    def _next_question(self) -> int | None:
        """A check photo if one is due or the learner has no more, and otherwise its choice."""
        assert self.advisor
        waiting = (x for x in self.checks if x not in self.answers and x not in self.queue)
        check = next(waiting, None)
        is_due = (len(self.answers) + len(self.queue) + 1) % CHECK_EVERY == 0
        if is_due and check is not None:
            return check
        chosen = self.advisor.ask()
        return chosen[0] if chosen else check

    def recent_change(self) -> Change | None:
        """What the latest labels have changed, once there are any."""
        if len(self._recent) < 2:
            return None
        changed = self._recent[0] != self._recent[-1]
        return Change(steps=len(self._recent) - 1, share=float(changed.mean()))

    def name_of(self, answer: int) -> str:
        """An answer in words."""
        return (self.classes | {NONE_OF_THESE: NONE_NAME, SKIP: "skipped"})[answer]

    def answer(self, photo: int, answer: int, replaces: int | None = None) -> None:
        """Stores and learns an answer. Giving the same one again changes nothing.

        Raises:
            ConflictError: If the photo has another answer than `replaces`.
        """
        require(photo in self.places, f"there is no photo {photo}")
        known = answer in self.classes or (answer in (NONE_OF_THESE, SKIP) and self.classes)
        require(known, f"there is no class {answer}")
        before = self.answers.get(photo)
        if before == answer:
            return
        if before is not None and before not in (replaces, SKIP):
            raise ConflictError(
                f"another tab has labelled this photo {self.name_of(before)!r}; "
                "answer again to replace that"
            )
        source = "corrected"
        if photo in self.queue:
            source = "check" if photo in self.checks else "asked"
        self.store.record(source, {photo: answer})
        self.answers[photo] = answer
        if source == "check":
            self.drawn.add(photo)
        self._learn([photo])

    def undo(self, action: int) -> str:
        """Takes an action back, and says what it was. A question that it answered comes again."""
        was = self.store.sources()
        photos = [] if self.store.undo(action) is None else self.store.photos_of(action)
        self.answers = self.store.answers()
        open_again = [x for x in photos if x in self.places and x not in self.answers]
        self.drawn -= set(open_again)
        asked = [photo for photo in open_again if was[photo][-1] in ("asked", "check")]
        self.queue = asked + self.queue
        if len(asked) < len(open_again):
            self._rebuild()  # Only a new learner would ask about the others.
        elif photos:
            self._learn(photos)
        if len(photos) == 1:
            return f"took back the answer for {self.store.paths()[photos[0]]}"
        return f"took back an import of {len(photos):,} labels" if photos else "undone already"

    def _class_ids(self, names: Iterable[str]) -> list[int]:
        """The id of each name's class, which is added if it is new."""
        ids = {name_key(name): number for number, name in self.store.classes().items()}
        found = []
        for name in map(clean_name, names):
            if name_key(name) not in ids:
                require(len(ids) < MAX_CLASSES, f"there can be at most {MAX_CLASSES} classes")
                ids[name_key(name)] = self.store.add_class(name)
            found.append(ids[name_key(name)])
        return found

    def add_class(self, name: str) -> None:
        """Adds a class, unless there is one of that name."""
        if self._class_ids([name])[0] not in self.classes:
            self._rebuild()

    def rename_class(self, number: int, name: str) -> None:
        """Renames a class. Tags are compared with the new name from now on."""
        require(number in self.classes, f"there is no class {number}")
        others = [name_key(other) for at, other in self.classes.items() if at != number]
        require(name_key(clean_name(name)) not in others, f"there is a class {name!r} already")
        self.store.rename_class(number, clean_name(name))
        self._rebuild()

    def remove_class(self, number: int) -> None:
        """Removes a class that no photo has been given."""
        self.store.remove_class(number)
        self._rebuild()

    def name_concepts(self, count: int, names: Sequence[str]) -> None:
        """Makes classes of the concepts. An empty name drops one, and a shared name merges them."""
        if self.classes:
            raise ConflictError("the classes have been named already")
        concepts = self.discovery.concepts(count)
        require(len(names) == len(concepts), f"there are {len(concepts)} concepts to name")
        named = [(x, name) for x, name in zip(concepts, names, strict=True) if name.strip()]
        require(named, "name at least one concept")
        with self.store.transaction():
            numbers = self._class_ids(name for _, name in named)
            for (concept, _), number in zip(named, numbers, strict=True):
                self.store.set_hints(dict.fromkeys(concept.members, number))
        self._rebuild()

    def import_labels(self, labels: Mapping[int, str]) -> None:
        """Stores labels, by name, as one action. Classes that are new are added."""
        names = [name for name in dict.fromkeys(labels.values()) if name_key(name) != NONE_NAME]
        require(self.classes or names, f"every label is {NONE_NAME!r}, and there are no classes")
        with self.store.transaction():
            ids = dict(zip(names, self._class_ids(names), strict=True))
            self.store.record(
                "imported", {x: ids.get(name, NONE_OF_THESE) for x, name in labels.items()}
            )
        self._rebuild()
