"""All that a person has decided in a project, as the actions that stand add up."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from tagkd.core.console import printable
from tagkd.core.errors import require
from tagkd.data.labels import name_key

# The answers that are not the id of a class.
NONE_OF_THESE = 0
SKIP = -1
CLEARED = -2  # Leaves a photo as if it had never been answered.

NONE_NAME = "none of these"
MAX_NAME = 100  # Characters.


def clean_name(name: str) -> str:
    """`name` on one line, if it can be that of a class."""
    name = " ".join(printable(name).encode(errors="replace").decode().split())
    require(0 < len(name) <= MAX_NAME, f"a class needs a name of 1 to {MAX_NAME} characters")
    require(name_key(name) != NONE_NAME, f"{NONE_NAME!r} is an answer already")
    return name


class Origin(NamedTuple):
    """The action that gave a photo its answer."""

    action: int
    source: str


@dataclasses.dataclass
class Decisions:
    """Photos and classes are given by the store's ids. Actions are applied in their order.

    Attributes:
        classes: The names of the classes, the oldest class first.
        first_names: What each was called at first, also if it has been merged since. Tags and
            pictures are compared with those.
        added_by: The action that added each.
        heirs: For each class that was merged, the class that has its photos now.
        once_named: The class that last had a name, by the name's key. It may be gone.
        groups: For each photo in a group that was named or merged, that group's class.
        answers: Each answered photo's class, or `NONE_OF_THESE` or `SKIP`.
        origins: How each of them got it.
        drawn: The check photos that were answered in their turn.
    """

    classes: dict[int, str] = dataclasses.field(default_factory=dict)
    first_names: dict[int, str] = dataclasses.field(default_factory=dict)
    added_by: dict[int, int] = dataclasses.field(default_factory=dict)
    heirs: dict[int, int] = dataclasses.field(default_factory=dict)
    once_named: dict[str, int] = dataclasses.field(default_factory=dict)
    groups: Mapping[int, int] = dataclasses.field(default_factory=dict)
    answers: dict[int, int] = dataclasses.field(default_factory=dict)
    origins: dict[int, Origin] = dataclasses.field(default_factory=dict)
    drawn: set[int] = dataclasses.field(default_factory=set)

    def add_class(self, number: int, name: str, action: int) -> None:
        """Applies the making of a class."""
        self.classes[number] = name
        self.first_names[number] = name
        self.added_by[number] = action
        self.once_named[name_key(name)] = number

    def change_class(self, number: int, name: str | None, heir: int | None) -> None:
        """Applies a new name, or without one the end of a class. Comes before any answer."""
        if number not in self.classes:  # Another tab has taken back its making.
            return
        if name is not None:
            self.classes[number] = name
            self.once_named[name_key(name)] = number
            return
        del self.classes[number], self.added_by[number]
        if heir is not None:
            earlier = [merged for merged, into in self.heirs.items() if into == number]
            self.heirs |= dict.fromkeys([*earlier, number], heir)

    def answer(self, photo: int, answer: int, origin: Origin) -> None:
        """Applies an answer."""
        if answer == CLEARED:
            self.answers.pop(photo, None)
            self.origins.pop(photo, None)
            self.drawn.discard(photo)
            return
        self.answers[photo] = self.heirs.get(answer, answer)
        self.origins[photo] = origin
        if origin.source == "check":
            self.drawn.add(photo)

    def successors(self) -> dict[int, int]:
        """For each class, merged or not, the class that its first name and its group speak for.

        That is the newest class of that first name, or else its heir.
        """
        newest = {name_key(self.first_names[number]): number for number in self.classes}
        found = {
            number: newest.get(name_key(name), self.heirs.get(number))
            for number, name in self.first_names.items()
            if number in self.classes or number in self.heirs
        }
        return {x: heir for x, heir in found.items() if heir is not None and heir in self.classes}

    def telling_names(self) -> dict[int, tuple[str, ...]]:
        """By class, the names that tags and pictures are compared with."""
        names: dict[int, dict[str, str]] = {number: {} for number in self.classes}
        for number, successor in self.successors().items():
            names[successor][name_key(self.first_names[number])] = self.first_names[number]
        return {x: tuple(own.values()) or (self.classes[x],) for x, own in names.items()}

    def name_of(self, answer: int) -> str:
        """An answer in words."""
        return self.classes.get(answer) or {NONE_OF_THESE: NONE_NAME, SKIP: "skipped"}[answer]

    def class_named(self, name: str) -> int | None:
        """The class that has this name now, whatever the case and the spacing."""
        key = name_key(name)
        return next((x for x, own in self.classes.items() if name_key(own) == key), None)

    def meaning_of(self, label: str) -> int | None:
        """The answer that a table means by a label, which may be from before a rename or merge."""
        if name_key(label) == NONE_NAME:
            return NONE_OF_THESE
        number = self.class_named(label) or self.once_named.get(name_key(label))
        if number is None:
            return None
        number = self.heirs.get(number, number)
        return number if number in self.classes else None

    def predates(self, photo: int, number: int) -> bool:
        """Whether a photo was called "none of these" before the class `number` was among them."""
        is_rejected = self.answers.get(photo) == NONE_OF_THESE
        return is_rejected and self.origins[photo].action < self.added_by.get(number, 0)
