"""An owner's verdicts, in one SQLite file. They are keyed by content, so they follow a photo."""

import json
import pathlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import files
from tagkd.core.database import Database, Format
from tagkd.core.errors import require
from tagkd.inference.findings import Look
from tagkd.media.walk import VERDICT_STORE
from tagkd.runs.folder import require_unused

_SCHEMA = (
    # The features stay, so that a photo still teaches after it has been deleted.
    "CREATE TABLE photos (digest TEXT PRIMARY KEY, network TEXT NOT NULL, features BLOB NOT NULL,"
    " margin REAL NOT NULL)",
    # No verdict is deleted. A photo's is that of its last action that is not undone.
    "CREATE TABLE verdicts (action INTEGER REFERENCES actions, digest TEXT REFERENCES photos,"
    " is_private INTEGER NOT NULL, PRIMARY KEY (action, digest))",
    # What the review page has listed: a digest, or the id of a file that has none.
    "CREATE TABLE listed (photo TEXT PRIMARY KEY) WITHOUT ROWID",
)
FORMAT = Format("verdict store", b"tgkv", _SCHEMA)
_FEATURES = np.dtype("<f4")


class Answer(NamedTuple):
    """An owner's word on one photo, with what the model saw in it."""

    is_private: bool
    network: str
    features: np.ndarray
    margin: float


class VerdictStore(Database):
    """Callers take turns; it has no lock of its own."""

    def __init__(self, path: pathlib.Path):
        super().__init__(path, FORMAT)

    def mark(self, looks: Sequence[Look], is_private: bool) -> int:
        """Stores one verdict for all of `looks`. Returns the action, which `undo` takes back."""
        require(looks, "no photo is selected")
        photos = {}
        for look in looks:
            require(look.digest, f"{look.photo.id} could not be seen, so it takes no verdict")
            features = np.asarray(look.features, _FEATURES).tobytes()
            photos[look.digest] = (look.digest, look.network, features, look.margin)
        what = looks[0].photo.id if len(looks) == 1 else f"{len(looks):,} photos"
        with self.action("verdict", f"the verdict on {what}") as action:
            self._write_all("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?)", photos.values())
            rows = [(action, digest, is_private) for digest in photos]
            self._write_all("INSERT INTO verdicts VALUES (?, ?, ?)", rows)
        return action

    def answers(self, on_photos_of: int | None = None) -> dict[str, Answer]:
        """The verdicts that stand, by digest: all, or those on the photos of one action."""
        query = (
            "SELECT digest, is_private, network, features, margin FROM verdicts"
            " JOIN actions ON action = actions.id JOIN photos USING (digest)"
            " WHERE NOT undone"
            " AND (? IS NULL OR digest IN (SELECT digest FROM verdicts WHERE action = ?))"
            " ORDER BY action"
        )
        rows = self._rows(query, on_photos_of, on_photos_of)
        return {
            digest: Answer(bool(is_private), network, np.frombuffer(features, _FEATURES), margin)
            for digest, is_private, network, features, margin in rows
        }

    def photos_of(self, action: int) -> list[str]:
        """The digests that an action marked, also if it is undone."""
        rows = self._rows("SELECT digest FROM verdicts WHERE action = ?", action)
        return [digest for (digest,) in rows]

    def concepts(self) -> list[str]:
        """The owner's own concepts, by which the last review judged."""
        return json.loads(self.fact("concepts") or "[]")

    def note_concepts(self, concepts: Iterable[str]) -> None:
        """Replaces those."""
        self.set_fact("concepts", json.dumps(list(concepts)))

    def listed(self) -> set[str]:
        """The photos that the review page has listed so far."""
        return {photo for (photo,) in self._rows("SELECT photo FROM listed")}

    def note_listed(self, photos: Iterable[str]) -> None:
        """Adds to those."""
        self._write_all("INSERT OR IGNORE INTO listed VALUES (?)", [(photo,) for photo in photos])


def store_path(workdir: files.PathLike) -> pathlib.Path:
    """Where an owner's verdicts are, or will be."""
    require(files.is_local(workdir), "--workdir must be a local folder, for SQLite")
    require_unused(files.absolute(workdir), unless=VERDICT_STORE)
    return files.local(workdir).absolute() / VERDICT_STORE


def open_store(workdir: files.PathLike) -> VerdictStore:
    """Opens the store in `workdir`, or creates it, for its owner's eyes alone."""
    path = store_path(workdir)
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    return VerdictStore(path)
