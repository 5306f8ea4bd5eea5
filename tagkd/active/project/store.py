"""The photos, classes and labels of a project, in one SQLite file."""

import hashlib
import json
import pathlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tagkd.active.project.decisions import NONE_NAME, NONE_OF_THESE, Decisions, Origin
from tagkd.active.project.matching import PhotoFile, match
from tagkd.core.console import report_count
from tagkd.core.database import Database, StoreFormat
from tagkd.core.errors import require

_CHECK_SHARE = 0.1
_MOST_CHECKS = 200

# The column `look` is a sample of a photo's features, and its draw is uniform from 0 to 1.
_PHOTOS = (
    "(id INTEGER PRIMARY KEY, path TEXT NOT NULL, digest TEXT NOT NULL, look BLOB NOT NULL,"
    " draw REAL NOT NULL)"
)
_CLASSES = "(id INTEGER PRIMARY KEY, action INTEGER REFERENCES actions, first_name TEXT NOT NULL)"
_NEW_IN_FORMAT_2 = (
    # A change without a name ends a class. Its heir, if it has one, gets its photos.
    "CREATE TABLE class_changes (action INTEGER REFERENCES actions,"
    " class INTEGER REFERENCES classes, name TEXT, heir INTEGER REFERENCES classes)",
    "CREATE TABLE members (action INTEGER REFERENCES actions, photo INTEGER REFERENCES photos,"
    " class INTEGER REFERENCES classes, PRIMARY KEY (action, photo))",
    # What the tables of format 2 said. They lack the column by which an import sees their edits.
    "CREATE TABLE exports (id INTEGER PRIMARY KEY, content BLOB NOT NULL)",
)
_NEW_IN_FORMAT_3 = ("ALTER TABLE photos ADD COLUMN picture TEXT NOT NULL DEFAULT ''",)
_TO_FORMAT_3 = (*_NEW_IN_FORMAT_3, "ALTER TABLE actions DROP COLUMN tab")
# No decision is changed or deleted. A later action overrides it, or its own is undone.
_SCHEMA = (
    f"CREATE TABLE photos {_PHOTOS}",
    f"CREATE TABLE classes {_CLASSES}",
    "CREATE TABLE answers (action INTEGER REFERENCES actions, photo INTEGER REFERENCES photos,"
    " answer INTEGER NOT NULL, PRIMARY KEY (action, photo))",
    *_NEW_IN_FORMAT_2,
    *_NEW_IN_FORMAT_3,
)
# In format 1 only answers were actions. Its classes and named groups become those of action 0.
_TO_FORMAT_2 = (
    "ALTER TABLE actions ADD COLUMN tab TEXT",
    "ALTER TABLE actions ADD COLUMN about TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE actions ADD COLUMN undoable INTEGER NOT NULL DEFAULT 1",
    "UPDATE actions SET about = 'an import' WHERE source = 'imported'",
    "UPDATE actions SET about = 'the answer for ' || (SELECT path FROM answers JOIN photos"
    " ON photo = photos.id WHERE action = actions.id) WHERE source != 'imported'",
    "INSERT INTO actions (id, source, undoable) VALUES (0, 'upgrade', 0)",
    *_NEW_IN_FORMAT_2,
    "INSERT INTO class_changes SELECT 0, id, name, NULL FROM classes WHERE name != first_name",
    "INSERT INTO members SELECT 0, id, hint FROM photos WHERE hint IS NOT NULL",
    f"CREATE TABLE new_photos {_PHOTOS}",
    "INSERT INTO new_photos SELECT id, path, digest, look, draw FROM photos",
    "DROP TABLE photos",
    "ALTER TABLE new_photos RENAME TO photos",
    f"CREATE TABLE new_classes {_CLASSES}",
    "INSERT INTO new_classes SELECT id, 0, first_name FROM classes",
    "DROP TABLE classes",
    "ALTER TABLE new_classes RENAME TO classes",
)
FORMAT = StoreFormat("label store", b"tgkd", _SCHEMA, upgrades=[_TO_FORMAT_2, _TO_FORMAT_3])


class Exported(NamedTuple):
    """What a table of predictions said of a photo."""

    label: str
    probability: float | None  # None for a person's label.


class StoredPhoto(NamedTuple):
    """What the store knows of a photo that is in the folder."""

    id: int
    check_draw: float | None  # For a check photo, its position in their random order.


def _draw(file: PhotoFile) -> float:
    """A number from 0 to 1 that looks random, and is the same for the same file."""
    digest = hashlib.sha256(f"{file.path} {file.digest}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


class LabelStore(Database):
    """A method that takes an `action` belongs within the block of that `Database.action`."""

    def __init__(self, path: pathlib.Path):
        super().__init__(path, FORMAT)
        self._members: dict[int, dict[int, int]] = {}  # By action. They are many, and never change.

    def register(self, root: str, files: Sequence[PhotoFile]) -> list[StoredPhoto]:
        """The entry of each file. New photos join; those that are gone stay stored."""
        with self.transaction():
            stored = self._rows("SELECT id, path, digest, look, picture FROM photos")
            known = {number: PhotoFile(*fields) for number, *fields in stored}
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
            found = {number: files[index] for index, number in ids.items()}
            for number, file in found.items():
                if file != known[number]:
                    self._update_photo(number, file)
            for index, file in enumerate(files):
                if index not in ids:
                    ids[index] = self._add_photo(file)
        self._report_changes(known, found)
        draws = dict(self._rows("SELECT id, draw FROM photos WHERE draw < ?", share))
        return [StoredPhoto(ids[index], draws.get(ids[index])) for index in range(len(files))]

    def _update_photo(self, number: int, file: PhotoFile) -> None:
        update = "UPDATE photos SET path = ?, digest = ?, look = ?, picture = ? WHERE id = ?"
        self._rows(update, *file, number)

    def _add_photo(self, file: PhotoFile) -> int:
        insert = "INSERT INTO photos (path, digest, look, picture, draw) VALUES (?, ?, ?, ?, ?)"
        return self._insert(insert, *file, _draw(file))

    def _report_changes(
        self, known: Mapping[int, PhotoFile], found: Mapping[int, PhotoFile]
    ) -> None:
        """Says what has become of the labelled photos since the last start."""
        answers = self.decisions().answers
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

    def _standing(self, table: str, columns: str) -> list[Any]:
        joined = f"{table} JOIN actions ON action = actions.id"
        return self._rows(f"SELECT {columns} FROM {joined} WHERE NOT undone ORDER BY action")

    def decisions(self) -> Decisions:
        """What the actions that are not undone add up to."""
        decisions = Decisions(groups=self._groups())
        for row in sorted(self._standing("classes", "classes.id, first_name, action")):
            decisions.add_class(*row)
        for row in self._standing("class_changes", "class, name, heir"):
            decisions.change_class(*row)
        for photo, answer, *origin in self._standing("answers", "photo, answer, action, source"):
            decisions.answer(photo, answer, Origin(*origin))
        return decisions

    def _groups(self) -> dict[int, int]:
        has_members = "EXISTS (SELECT 1 FROM members WHERE action = actions.id)"
        [(action,)] = self._rows(f"SELECT max(id) FROM actions WHERE NOT undone AND {has_members}")
        if action not in self._members:
            members = self._rows("SELECT photo, class FROM members WHERE action = ?", action)
            self._members[action] = dict(members)
        return self._members[action]

    def add_class(self, action: int, name: str) -> int:
        """Adds a class, and returns its id."""
        return self._insert("INSERT INTO classes (action, first_name) VALUES (?, ?)", action, name)

    def rename_class(self, action: int, number: int, name: str) -> None:
        """Changes a name. The class keeps its id and its photos."""
        self._insert("INSERT INTO class_changes VALUES (?, ?, ?, NULL)", action, number, name)

    def end_class(self, action: int, number: int, heir: int | None) -> None:
        """Removes a class, or merges it into `heir`."""
        self._insert("INSERT INTO class_changes VALUES (?, ?, NULL, ?)", action, number, heir)

    def add_members(self, action: int, groups: Mapping[int, int]) -> None:
        """Stores the class of each photo in a group. Only the last action's groups count."""
        rows = ((action, photo, number) for photo, number in groups.items())
        self._write_all("INSERT INTO members VALUES (?, ?, ?)", rows)

    def add_answers(self, action: int, answers: Mapping[int, int]) -> None:
        """Stores answers, by photo."""
        rows = ((action, photo, answer) for photo, answer in answers.items())
        self._write_all("INSERT INTO answers VALUES (?, ?, ?)", rows)

    def question_of(self, action: int) -> int | None:
        """The photo that was on the page, if the action answered it there."""
        joined = "answers JOIN actions ON action = actions.id"
        asked = f"SELECT photo FROM {joined} WHERE action = ? AND source IN ('asked', 'check')"
        found = self._rows(asked, action)
        return found[0][0] if found else None

    def ever_imported(self) -> list[tuple[int, str]]:
        """The photos of every import, undone or not, with each name that their class has had."""
        return self._rows(
            "WITH names (class, name) AS (SELECT id, first_name FROM classes"
            " UNION SELECT class, name FROM class_changes WHERE name IS NOT NULL UNION SELECT ?, ?)"
            " SELECT photo, name FROM answers JOIN actions ON action = actions.id"
            " JOIN names ON answer = class WHERE source = 'imported'",
            NONE_OF_THESE,
            NONE_NAME,
        )

    def exports(self) -> Iterator[dict[int, Exported]]:
        """The last tables of predictions that an earlier release exported, the newest first."""
        for (content,) in self._rows("SELECT content FROM exports ORDER BY id DESC"):
            rows = json.loads(zlib.decompress(content))
            yield {int(photo): Exported(*row) for photo, row in rows.items()}
