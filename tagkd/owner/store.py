"""An owner's verdicts and preferences, in one SQLite file."""

import dataclasses
import json
import pathlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core.database import Database, StoreFormat
from tagkd.core.settings import from_config
from tagkd.media.identity import Identity
from tagkd.media.regions import Region
from tagkd.owner.preferences import Preferences
from tagkd.owner.verdicts import Verdict, Verdicts

# No row of verdicts is deleted. A picture's verdict is that of its last action that is not undone,
# and one whose `is_private` is NULL takes the verdict away.
_VERDICTS = (
    "(action INTEGER REFERENCES actions, digest TEXT REFERENCES photos, is_private INTEGER,"
    " marks TEXT NOT NULL, boxes TEXT NOT NULL, PRIMARY KEY (action, digest))"
)
_SCHEMA = (
    # `digest` is the file's. The features stay, so that a photo teaches after it has been deleted.
    "CREATE TABLE photos (digest TEXT PRIMARY KEY, network TEXT NOT NULL, features BLOB NOT NULL,"
    " picture TEXT NOT NULL, thumbnail BLOB NOT NULL)",
    f"CREATE TABLE verdicts {_VERDICTS}",
    # What the review page has shown: a digest, or the id of a file that has none.
    "CREATE TABLE listed (photo TEXT PRIMARY KEY) WITHOUT ROWID",
)
_TO_FORMAT_2 = (
    "CREATE TABLE new_photos (digest TEXT PRIMARY KEY, network TEXT NOT NULL,"
    " features BLOB NOT NULL, picture TEXT NOT NULL, thumbnail BLOB NOT NULL)",
    "INSERT INTO new_photos SELECT digest, network, features, '', x'' FROM photos",
    "DROP TABLE photos",
    "ALTER TABLE new_photos RENAME TO photos",
    f"CREATE TABLE new_verdicts {_VERDICTS}",
    "INSERT INTO new_verdicts SELECT action, digest, is_private, '', '[]' FROM verdicts",
    "DROP TABLE verdicts",
    "ALTER TABLE new_verdicts RENAME TO verdicts",
    "UPDATE facts SET name = 'preferences', value = '{\"also\": ' || value || '}'"
    " WHERE name = 'concepts'",
)
FORMAT = StoreFormat("verdict store", b"tgkv", _SCHEMA, upgrades=[_TO_FORMAT_2])
_FEATURES = np.dtype("<f4")


class SeenPhoto(NamedTuple):
    """What the store keeps of a photo that has a verdict. These are fields of a `Verdict`."""

    identity: Identity
    network: str
    features: np.ndarray
    marks: tuple[str, ...] = ()


class VerdictStore(Database):
    """Callers take turns; it has no lock of its own."""

    def __init__(self, path: pathlib.Path):
        super().__init__(path, FORMAT)
        self._photos: dict[str, SeenPhoto] = {}  # Those that have been read, by their files.
        self._data_version: list[int] = []  # It changes when another connection writes.

    def mark(self, photos: Sequence[SeenPhoto], is_private: bool | None, about: str) -> int:
        """Stores one verdict for all of `photos`, or with None removes theirs.

        Returns the action, which `undo` takes back. `about` says what it was, for a message.
        """
        return self._add([(photo, ()) for photo in photos], is_private, about)

    def mark_covered(self, photos: Sequence[tuple[SeenPhoto, Sequence[Region]]], about: str) -> int:
        """Stores that each photo is private, and is fine under its boxes. Returns the action."""
        return self._add(photos, True, about)

    def _add(
        self,
        photos: Sequence[tuple[SeenPhoto, Sequence[Region]]],
        is_private: bool | None,
        about: str,
    ) -> int:
        with self.action("verdict", about) as action:
            self.remember(photo for photo, _ in photos)
            marks: dict[str, set[str]] = {}  # Of all the files that have a picture.
            for photo, _ in photos:
                marks.setdefault(photo.identity.picture, set()).update(photo.marks)
            rows = [
                (action, file, is_private, " ".join(marks[picture]), json.dumps(boxes))
                for ((file, picture, _), *_), boxes in photos
            ]
            self._write_all("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", rows)
        return action

    def remember(self, photos: Iterable[SeenPhoto]) -> None:
        """Stores what is known of photos now, in place of what was known when they were marked."""
        rows = []
        for (file, picture, thumbnail), network, features, _ in photos:
            self._photos.pop(file, None)
            rows.append((file, network, features.astype(_FEATURES).tobytes(), picture, thumbnail))
        self._write_all("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?, ?)", rows)

    def _photo(self, file: str) -> SeenPhoto:
        if file not in self._photos:
            query = "SELECT network, features, picture, thumbnail FROM photos WHERE digest = ?"
            [(network, features, picture, thumbnail)] = self._rows(query, file)
            identity = Identity(file, picture, thumbnail)
            self._photos[file] = SeenPhoto(identity, network, np.frombuffer(features, _FEATURES))
        return self._photos[file]

    def verdicts(self) -> Verdicts:
        """The verdicts that stand."""
        if (version := self._rows("PRAGMA data_version")) != self._data_version:
            self._data_version = version
            self._photos.clear()
        query = (
            "SELECT digest, is_private, marks, boxes FROM verdicts"
            " JOIN actions ON action = actions.id WHERE NOT undone ORDER BY action"
        )
        standing: dict[str, Verdict | None] = {}
        for file, is_private, own_marks, stored in self._rows(query):
            photo = self._photo(file)._replace(marks=tuple(own_marks.split()))
            boxes = () if stored == "[]" else tuple(Region(*x) for x in json.loads(stored))
            verdict = None if is_private is None else Verdict(bool(is_private), *photo, boxes)
            standing.pop(photo.identity.picture or file, None)  # The newest comes last.
            standing[photo.identity.picture or file] = verdict
        return Verdicts([verdict for verdict in standing.values() if verdict])

    def photos_of(self, action: int, most: int = -1) -> list[Identity]:
        """The photos that an action marked, also if it is undone: all of them, or `most`."""
        rows = self._rows("SELECT digest FROM verdicts WHERE action = ? LIMIT ?", action, most)
        return [self._photo(file).identity for (file,) in rows]

    def preferences(self) -> Preferences:
        """Those that were last stored."""
        return from_config(Preferences, json.loads(self.fact("preferences") or "{}"))

    def set_preferences(self, preferences: Preferences) -> None:
        """Stores `preferences` in place of the earlier ones."""
        self.set_fact("preferences", json.dumps(dataclasses.asdict(preferences)))

    def shown(self) -> set[str]:
        """The photos that the review page has shown so far, each as a digest or as an id."""
        return {photo for (photo,) in self._rows("SELECT photo FROM listed")}

    def note_shown(self, photos: Iterable[str]) -> None:
        """Adds to the photos that the review page has shown."""
        self._write_all("INSERT OR IGNORE INTO listed VALUES (?)", [(photo,) for photo in photos])
