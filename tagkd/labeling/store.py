"""The labels of a project, in one SQLite file. A method returns once its change is on disk."""

import hashlib
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tagkd.core.console import report_count
from tagkd.core.database import Database, Format
from tagkd.core.errors import require
from tagkd.labeling.identity import File, match

# The answers that are not the id of a class.
NONE_OF_THESE = 0
SKIP = -1

_CHECK_SHARE = 0.1
_MOST_CHECKS = 200
_SCHEMA = (
    # A photo's look is some of its features, its draw is uniform from 0 to 1, and its hint is
    # the class of its concept.
    "CREATE TABLE photos (id INTEGER PRIMARY KEY, path TEXT NOT NULL, digest TEXT NOT NULL,"
    " look BLOB NOT NULL, draw REAL NOT NULL, hint INTEGER REFERENCES classes ON DELETE SET NULL)",
    "CREATE TABLE classes (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    " first_name TEXT NOT NULL)",
    # No answer is deleted. A photo's answer is that of its last action that is not undone.
    "CREATE TABLE answers (action INTEGER REFERENCES actions, photo INTEGER REFERENCES photos,"
    " answer INTEGER NOT NULL, PRIMARY KEY (action, photo))",
)
_TO_FORMAT_2 = (
    "ALTER TABLE actions ADD COLUMN tab TEXT",
    "ALTER TABLE actions ADD COLUMN about TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE actions ADD COLUMN undoable INTEGER NOT NULL DEFAULT 1",
)
FORMAT = Format("label store", b"tgkd", _SCHEMA, upgrades=[_TO_FORMAT_2])


class Entry(NamedTuple):
    """What the store knows of a photo that is in the folder."""

    id: int
    check_draw: float | None  # For a check photo, its place in their random order.


def _draw(file: File) -> float:
    """A number from 0 to 1 that looks random, and is the same for the same file."""
    digest = hashlib.sha256(f"{file.path} {file.digest}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


class Store(Database):
    """Photos, classes and answers. Callers take turns; it has no lock of its own."""

    def __init__(self, path: pathlib.Path):
        super().__init__(path, FORMAT)

    def register(self, root: str, files: Sequence[File]) -> list[Entry]:
        """The entry of each file. New photos join; those that are gone stay stored."""
        with self.transaction():
            stored = self._rows("SELECT id, path, digest, look FROM photos")
            known = {number: File(*fields) for number, *fields in stored}
            ids = match(known, files)
            before = self.fact("root") or root
            require(
                ids or before == root,
                f"{self.path} holds labels of other photos, in {before}; choose another --workdir",
            )
            # The share never grows, so no photo that has been learnt from becomes a check photo.
            share = min(self.fact("check_share") or _CHECK_SHARE, _MOST_CHECKS / len(files))
            self.set_fact("check_share", share)
            self.set_fact("root", root)
            found = {number: files[place] for place, number in ids.items()}
            for number, file in found.items():
                if file != known[number]:
                    self._update_photo(number, file)
            for place, file in enumerate(files):
                if place not in ids:
                    ids[place] = self._add_photo(file)
        self._report_changes(known, found)
        draws = dict(self._rows("SELECT id, draw FROM photos WHERE draw < ?", share))
        return [Entry(ids[place], draws.get(ids[place])) for place in range(len(files))]

    def _update_photo(self, number: int, file: File) -> None:
        self._rows("UPDATE photos SET path = ?, digest = ?, look = ? WHERE id = ?", *file, number)

    def _add_photo(self, file: File) -> int:
        insert = "INSERT INTO photos (path, digest, look, draw) VALUES (?, ?, ?, ?)"
        return self._insert(insert, *file, _draw(file))

    def _report_changes(self, known: Mapping[int, File], found: Mapping[int, File]) -> None:
        """Says what has become of the labelled photos since the last start."""
        answers = self.answers()
        edited = []
        for number, file in found.items():
            was = known[number]
            if number in answers and (was.path != file.path or was.digest != file.digest):
                edited.append(file.path)
        report_count("photos that were moved or edited, and keep their labels", edited)
        gone = [known[number].path for number in answers if number not in found]
        report_count("labelled photos that are gone; their labels are kept", gone)

    def paths(self) -> dict[int, str]:
        """The last known path of each photo, by id."""
        return dict(self._rows("SELECT id, path FROM photos"))

    def classes(self) -> dict[int, str]:
        """The names of the classes by id, the oldest first."""
        return dict(self._rows("SELECT id, name FROM classes ORDER BY id"))

    def first_names(self) -> list[str]:
        """What each class was called before any renaming."""
        return [name for (name,) in self._rows("SELECT first_name FROM classes")]

    def add_class(self, name: str) -> int:
        """Adds a class, and returns its id."""
        with self.transaction():
            insert = "INSERT INTO classes (name, first_name) VALUES (?, ?)"
            return self._insert(insert, name, name)

    def rename_class(self, number: int, name: str) -> None:
        """Changes a name. The class keeps its id and its photos."""
        with self.transaction():
            self._rows("UPDATE classes SET name = ? WHERE id = ?", name, number)

    def remove_class(self, number: int) -> None:
        """Removes a class, unless it is an answer, or would be one again after an undo."""
        with self.transaction():
            used = (number,) in self._standing("answer")
            require(not used, "photos have or have had this class; undo those answers first")
            self._rows("DELETE FROM classes WHERE id = ?", number)

    def hints(self) -> dict[int, int]:
        """For each photo in a concept that was named, the class of that name."""
        return dict(self._rows("SELECT id, hint FROM photos WHERE hint IS NOT NULL"))

    def set_hints(self, hints: Mapping[int, int]) -> None:
        """Stores such classes, by photo."""
        with self.transaction():
            self._write_all(
                "UPDATE photos SET hint = ? WHERE id = ?",
                ((hint, photo) for photo, hint in hints.items()),
            )

    def _standing(self, columns: str) -> list[Any]:
        joined = "answers JOIN actions ON action = actions.id"
        return self._rows(f"SELECT {columns} FROM {joined} WHERE NOT undone ORDER BY action")

    def answers(self) -> dict[int, int]:
        """Each answered photo's class, or `NONE_OF_THESE` or `SKIP`."""
        return dict(self._standing("photo, answer"))

    def sources(self) -> dict[int, list[str]]:
        """How each photo got its answers, the last one last."""
        sources: dict[int, list[str]] = {}
        for photo, source in self._standing("photo, source"):
            sources.setdefault(photo, []).append(source)
        return sources

    def record(self, source: str, answers: Mapping[int, int]) -> None:
        """Stores answers as one action."""
        with self.action(source, "answers") as action:
            rows = ((action, photo, answer) for photo, answer in answers.items())
            self._write_all("INSERT INTO answers VALUES (?, ?, ?)", rows)

    def last_action_of(self, photo: int) -> int | None:
        """The newest action that has answered a photo, and is not undone."""
        return dict(self._standing("photo, action")).get(photo)

    def photos_of(self, action: int) -> list[int]:
        """The photos that an action answered."""
        return [x for (x,) in self._rows("SELECT photo FROM answers WHERE action = ?", action)]
