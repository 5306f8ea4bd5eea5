"""One labelling project: what to ask next, and what follows from each answer.

Every change goes to the store first. All else is rebuilt from the store at the start.
"""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tagkd.active.pool import Pool
from tagkd.core.console import printable
from tagkd.core.errors import UserError, require
from tagkd.data.labels import name_key
from tagkd.data.library import folders
from tagkd.labeling import identity
from tagkd.labeling.advisor import Advisor
from tagkd.labeling.discovery import Discovery
from tagkd.labeling.library import Library
from tagkd.labeling.store import NONE, SKIP, Store

NONE_NAME = "none of these"
MAX_CLASSES, MAX_NAME = 500, 100
CHECK_EVERY = 5  # Questions.
CHANGE_WINDOW = 10  # Answers.


class ConflictError(UserError):
    """The page's view is out of date, because another tab has changed the project."""


def clean_name(name: str) -> str:
    """`name` on one line, if it can be that of a class."""
    name = " ".join(printable(name).encode(errors="replace").decode().split())
    require(0 < len(name) <= MAX_NAME, f"a class needs a name of 1 to {MAX_NAME} characters")
    require(name_key(name) != NONE_NAME, f"{NONE_NAME!r} is an answer already")
    return name


class Project:
    """Photos and classes are given by the store's ids. Callers take turns."""

    def __init__(self, library: Library, store: Store, classes: Iterable[str] = ()):
        self.library, self.store = library, store
        looks = map(identity.look_of, library.features)
        files = list(map(identity.File, (x.id for x in library.photos), library.digests, looks))
        entries = store.register(folders.as_text(library.root), files)
        self.identity = store.identity()
        self.places = {entry.id: place for place, entry in enumerate(entries)}
        draws = {x.id: x.check_draw for x in entries if x.check_draw is not None}
        # Check photos are never in the pool, so the learner neither chooses nor learns from them.
        self.checks = sorted(draws, key=draws.__getitem__) if len(draws) < len(entries) else []
        members = sorted(self.places.keys() - set(self.checks))
        at, tags = [self.places[photo] for photo in members], library.telling_tags()
        self._pool = Pool.create(
            map(str, members), library.features[at], [tags[i] for i in at], library.vectors
        )
        self.discovery = Discovery(self._pool)
        self.queue: list[int] = []  # The photo on the page, then the one to load meanwhile.
        self.advisor: Advisor | None = None
        self._recent: collections.deque[np.ndarray] = collections.deque(maxlen=CHANGE_WINDOW + 1)
        # A class that was renamed on the page does not come back when the same command is run.
        earlier = set(map(name_key, store.first_names()))
        with store.transaction():
            self._class_ids(name for name in classes if name_key(name) not in earlier)
        self._rebuild()

    def _wanted_classes(self) -> dict[int, str]:
        """The classes, with `NONE` once a label teaches it, or beside a single class."""
        rejected = {photo for photo, answer in self.answers.items() if answer == NONE}
        rejects = len(self.classes) == 1 or rejected.difference(self.checks)
        return self.classes | ({NONE: NONE_NAME} if self.classes and rejects else {})

    def _rebuild(self) -> None:
        self.classes, self.answers = self.store.classes(), self.store.answers()
        self.drawn = {photo for photo, how in self.store.sources().items() if "check" in how}
        self.advisor, self.queue = None, self.queue[: bool(self.classes)]  # The page's photo stays.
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
        assert self.advisor
        self.queue = [photo for photo in self.queue if photo not in self.answers]
        while len(self.queue) < 2:
            waiting = (x for x in self.checks if x not in self.answers and x not in self.queue)
            due = (len(self.answers) + len(self.queue) + 1) % CHECK_EVERY == 0
            photo = (next(waiting, None) if due else None) or self.advisor.ask()
            if not (photo := photo or next(waiting, None)):
                break
            if photo not in self.queue:
                self.queue.append(photo)

    def recent_change(self) -> tuple[int, float] | None:
        """A number of latest labels, and the share of predictions that they have changed."""
        steps = len(self._recent) - 1
        return (steps, float((self._recent[0] != self._recent[-1]).mean())) if steps > 0 else None

    def name_of(self, answer: int) -> str:
        """An answer in words."""
        return (self.classes | {NONE: NONE_NAME, SKIP: "skipped"})[answer]

    def answer(self, photo: int, answer: int, replaces: int | None = None) -> None:
        """Stores and learns an answer. Giving the same one again changes nothing.

        Raises:
            ConflictError: If the photo has another answer than `replaces`.
        """
        require(photo in self.places, f"there is no photo {photo}")
        known = answer in self.classes or (answer in (NONE, SKIP) and self.classes)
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
        photos = self.store.undo(action)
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
            self.store.record("imported", {x: ids.get(name, NONE) for x, name in labels.items()})
        self._rebuild()
