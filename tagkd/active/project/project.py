"""One labelling project: what a person can do to it, and what follows.

Every change goes to the store first, as one action. The learner catches up on a thread of its own.
"""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tagkd.active.project import matching, questions
from tagkd.active.project.advisor import Advisor
from tagkd.active.project.decisions import CLEARED, NONE_OF_THESE, SKIP, Origin, clean_name
from tagkd.active.project.discovery import Discovery
from tagkd.active.project.library import Library
from tagkd.active.project.refitting import AdvisorUpdater, Estimates, LabelSnapshot, Refitter
from tagkd.active.project.store import LabelStore, StoredPhoto
from tagkd.core.console import log, report_count
from tagkd.core.database import ConflictError
from tagkd.core.errors import UserError, require, suggestion
from tagkd.data.labels import name_key
from tagkd.media.paths import as_text

MAX_CLASSES = 500


def _files_of(library: Library) -> list[matching.PhotoFile]:
    photos = zip(library.photos, library.identities, library.features, strict=True)
    return [
        matching.PhotoFile(photo.id, known.file, matching.feature_sample(features), known.picture)
        for photo, known, features in photos
    ]


def _check_photos(entries: Sequence[StoredPhoto]) -> list[int]:
    """The photos that measure accuracy, in their random order. None, if they would be all."""
    draws = {entry.id: entry.check_draw for entry in entries if entry.check_draw is not None}
    if len(draws) == len(entries):
        return []
    return sorted(draws, key=lambda photo: draws[photo])


class Project:
    """Photos and classes are given by the store's ids. Callers take turns."""

    def __init__(self, library: Library, store: LabelStore, classes: Iterable[str] = ()):
        self.library = library
        self.store = store
        with store.transaction():
            entries = store.register(as_text(library.root), _files_of(library))
            store.set_fact("backbone", library.backbone)
            store.set_fact("image_size", library.image_size)
            store.set_fact("feature_file", os.fsencode(library.feature_file))
        self.identity = store.identity()
        self.indices = {entry.id: index for index, entry in enumerate(entries)}
        self.checks = _check_photos(entries)
        # Check photos are not in this pool, so its learner neither chooses nor learns from them.
        members = sorted(self.indices.keys() - set(self.checks))
        pool = library.pool({photo: self.indices[photo] for photo in members})
        self.discovery = Discovery(pool)
        self.refitter = Refitter(pool, library.features)
        self.questions = questions.Questions(self.indices, self.checks)
        self.decisions = store.decisions()
        self._add_given_classes(classes)
        self._catch_up()
        if self.refitter.failure:
            raise self.refitter.failure

    def close(self) -> None:
        """Ends the learner's thread."""
        self.refitter.close()

    def _add_given_classes(self, names: Iterable[str]) -> None:
        """What was renamed, merged or removed does not come back when the same command is run."""
        new, gone = [], []
        for name in names:
            if name_key(name) not in self.decisions.once_named:
                new.append(name)
            elif self.decisions.meaning_of(name) is None:
                gone.append(name)
        report_count("classes that were removed on the page, and can be added again there", gone)
        if new:
            with self.store.action("given", "the classes", undoable=False) as action:
                self._class_ids(action, new)
            self.decisions = self.store.decisions()

    def _catch_up(self) -> None:
        """Tells the learner of the decisions. It is waited for only if no question is left."""
        decisions = self.decisions
        if decisions.classes:
            snapshot = LabelSnapshot.of(decisions, without=self.checks)
            self.refitter.submit(
                snapshot, set(self.questions.queue), questions.newcomers(decisions)
            )
        self.advance()
        if not self.questions.queue:
            self.refitter.wait()
            self.advance()

    def advance(self) -> None:
        """Fills the queue of questions from the newest estimates."""
        self.questions.advance(self.decisions, self.refitter.estimates)

    @contextlib.contextmanager
    def _action(self, source: str, about: str) -> Iterator[int]:
        with self.store.action(source, about) as action:
            yield action
        self.decisions = self.store.decisions()
        self._catch_up()

    def estimates(self) -> Estimates:
        """What the learner makes of the photos. It may lack the last few answers."""
        if self.refitter.estimates is None:
            raise self.refitter.failure or UserError("there are no classes yet")
        return self.refitter.estimates

    @functools.cached_property
    def _final_updater(self) -> AdvisorUpdater:
        return AdvisorUpdater(self.library.pool(self.indices), self.library.features)

    def final_advisor(self) -> Advisor:
        """A learner that knows every label, those of check photos too. It is what leaves here."""
        require(self.decisions.classes, "there are no classes yet, and so no classifier")
        self.refitter.wait()  # The two share the networks that read the names.
        return self._final_updater.follow(LabelSnapshot.of(self.decisions))

    def _name_of_class(self, number: int) -> str:
        require(number in self.decisions.classes, f"there is no class {number}")
        return self.decisions.classes[number]

    def answer(self, photo: int, answer: int, replaces: int | None = None) -> None:
        """Stores an answer. Giving the same one again changes nothing.

        Raises:
            ConflictError: If the photo has another answer than `replaces`.
        """
        classes = self.decisions.classes
        require(photo in self.indices, f"there is no photo {photo}")
        is_known = answer in classes or (answer in (NONE_OF_THESE, SKIP, CLEARED) and classes)
        require(is_known, f"there is no class {answer}")
        before = self.decisions.answers.get(photo, CLEARED)
        if photo in self.questions.queue and answer != CLEARED:
            source = "check" if photo in self.checks else "asked"
            if answer == SKIP and before == NONE_OF_THESE:  # Asked again, it keeps its label.
                answer = before
        elif before == answer:
            return
        elif before in (replaces, SKIP, CLEARED):
            source = "corrected"
        else:
            raise ConflictError(
                f"another tab has labelled this photo {self.decisions.name_of(before)!r}; "
                "answer again to replace that"
            )
        what = {CLEARED: "the clearing of", SKIP: "the skip of"}.get(answer, "the answer for")
        name = self.library.photos[self.indices[photo]].id
        with self.store.action(source, f"{what} {name}") as action:
            self.store.add_answers(action, {photo: answer})
        self.decisions.answer(photo, answer, Origin(action, source))
        self._catch_up()

    def undo(self, expected: int | None = None) -> str:
        """Takes the last action back, and says what it was."""
        action = self.store.undo(expected)
        self.decisions = self.store.decisions()
        if photo := self.store.question_of(action.id):
            self.questions.put_first(photo)
        self._catch_up()
        if photo:
            self.refitter.wait()  # Else its suggestion would be the answer that was taken back.
        return f"took back {action.about}"

    def redo(self, expected: int | None = None) -> str:
        """Restores the action that was last taken back, and says what it was."""
        action = self.store.redo(expected)
        self.decisions = self.store.decisions()
        self._catch_up()
        return f"restored {action.about}"

    def _class_ids(self, action: int, names: Iterable[str]) -> list[int]:
        """The id of each name's class, which is added if it is new."""
        ids = {name_key(name): number for number, name in self.decisions.classes.items()}
        found = []
        for name in map(clean_name, names):
            if name_key(name) not in ids:
                require(len(ids) < MAX_CLASSES, f"there can be at most {MAX_CLASSES} classes")
                ids[name_key(name)] = self.store.add_class(action, name)
            found.append(ids[name_key(name)])
        return found

    def add_class(self, name: str) -> str:
        """Adds a class, unless there is one of that name, and says which it was."""
        name = clean_name(name)
        if number := self.decisions.class_named(name):
            return f"there is a class “{self.decisions.classes[number]}” already"
        names = self.decisions.telling_names().items()
        for number in (x for x, own in names if name_key(name) in map(name_key, own)):
            log.warning(
                "“%s” had the photos that fit “%s”, and the new class takes "
                "those without a label, unless they look like a labelled one",
                *(self.decisions.classes[number], name),
            )
        with self._action("added", f"the new class “{name}”") as action:
            self._class_ids(action, [name])
        return f"added “{name}”"

    def rename_class(self, number: int, name: str) -> str:
        """Changes the name that is shown, and no prediction."""
        before = self._name_of_class(number)
        name = clean_name(name)
        owner = self.decisions.class_named(name) or number
        taken = self.decisions.classes[owner]
        require(owner == number, f"there is a class “{taken}” already; you can merge the two")
        if name == before:
            return f"“{name}” is its name already"
        with self._action("renamed", f"the renaming of “{before}” to “{name}”") as action:
            self.store.rename_class(action, number, name)
        return f"renamed “{before}” to “{name}”"

    def merge_classes(self, number: int, heir: int) -> str:
        """Gives a class's labels, names and groups to `heir`, and ends it."""
        both = f"“{self._name_of_class(number)}” into “{self._name_of_class(heir)}”"
        require(number != heir, "a class cannot be merged into itself")
        # One prototype for two kinds of photo would lean to the one with more labels. So the photos
        # that either class has now become a group, as if the person had named it. The doubtful
        # ones join too, since to be outside a group speaks against its class.
        groups = self._predicted_in([number, heir]) | dict(self.decisions.groups)
        with self._action("merged", f"the merging of {both}") as action:
            self.store.add_members(action, groups)
            self.store.end_class(action, number, heir)
        return f"merged {both}"

    def _predicted_in(self, classes: Sequence[int]) -> dict[int, int]:
        """The class of each photo that the learner gives to one of `classes`."""
        self.refitter.wait()
        found = self.refitter.estimates
        if found is None:
            return {}
        is_in = np.isin(found.predictions, classes) & found.has_opinion
        return {x: int(found.predictions[at]) for x, at in self.indices.items() if is_in[at]}

    def remove_class(self, number: int) -> str:
        """Removes a class that has no labels."""
        name = self._name_of_class(number)
        photos = [photo for photo, answer in self.decisions.answers.items() if answer == number]
        is_here = any(photo in self.indices for photo in photos)
        require(not is_here, f"“{name}” has labels; clear them, or merge it into another class")
        require(not photos, f"“{name}” has labels of photos that have left the folder; merge it")
        with self._action("removed", f"the removal of “{name}”") as action:
            self.store.end_class(action, number, None)
        return f"removed “{name}”"

    def name_concepts(self, count: int, names: Sequence[str]) -> str:
        """Makes classes of the concepts. An empty name drops one, and a shared name merges them."""
        if self.decisions.classes:
            raise ConflictError("the classes have been named already; reload the page")
        concepts = self.discovery.concepts(count)
        require(len(names) == len(concepts), f"there are {len(concepts)} concepts to name")
        named = [(x, name) for x, name in zip(concepts, names, strict=True) if name.strip()]
        require(named, "name at least one group")
        with self._action("named", "the naming of the groups") as action:
            numbers = self._class_ids(action, (name for _, name in named))
            for (concept, _), number in zip(named, numbers, strict=True):
                self.store.add_members(action, dict.fromkeys(concept.members, number))
        return f"named {len(named)} of {len(concepts)} groups; Undo goes back to them"

    def import_labels(self, labels: Mapping[int, str], table: str) -> None:
        """Stores labels, by name, as one action. Classes that are new are added."""
        meanings = {x: self.decisions.meaning_of(x) for x in dict.fromkeys(labels.values())}
        ids = {name: number for name, number in meanings.items() if number is not None}
        new = [name for name in meanings if name not in ids]
        require(self.decisions.classes or new, "every label is 'none of these'; name classes first")
        if new and self.decisions.classes:
            firsts = {name_key(name): name for name in reversed(new)}.values()
            known = self.decisions.classes.values()
            hints = [f"“{x}”{suggestion(x, known)}" for x in new if x in firsts]
            log.warning(
                "%s adds classes; Undo takes the import back: %s", table, ", ".join(hints[:9])
            )
        with self._action("imported", f"an import from {table}") as action:
            ids |= zip(new, self._class_ids(action, new), strict=True)
            self.store.add_answers(action, {photo: ids[name] for photo, name in labels.items()})
