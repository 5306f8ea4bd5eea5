"""The workdir's record of every copy that was made, in any folder. docs/share.md has its format."""

import contextlib
import dataclasses
import os
import pathlib
from collections.abc import Iterator

import filelock

from tagkd.core.database import Database, Format
from tagkd.core.errors import UserError

_SCHEMA = (
    # Paths are bytes, since a file's name need not be text.
    "CREATE TABLE copies (path BLOB, original BLOB, original_digest TEXT, orientation INTEGER,"
    " keep_date INTEGER, digest TEXT, size INTEGER, is_placed INTEGER,"
    " PRIMARY KEY (path, is_placed))",
)
FORMAT = Format("record of copies", b"tgks", _SCHEMA)


@dataclasses.dataclass(frozen=True)
class Entry:
    """One copy, and what it was made from. Paths are absolute, and digests are SHA-256."""

    path: pathlib.Path
    original: pathlib.Path
    original_digest: str
    orientation: int
    keep_date: bool
    digest: str
    size: int


class Record(Database):
    """An entry is begun before its file appears, so that no copy is ever unknown."""

    def entries(self, is_placed: bool = True) -> list[Entry]:
        """The copies that reached their places, or those that were only begun."""
        rows = self._rows("SELECT * FROM copies WHERE is_placed = ? ORDER BY path", is_placed)
        return [Entry(_path(path), _path(original), *rest) for path, original, *rest, _ in rows]

    def begin(self, entry: Entry) -> None:
        """Notes a copy that is about to appear."""
        path, original, *rest = dataclasses.astuple(entry)
        statement = "INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?, ?, ?, 0)"
        self._rows(statement, os.fsencode(path), os.fsencode(original), *rest)

    def finish(self, entry: Entry) -> None:
        """Notes that it is there, in place of any other at its path."""
        statement = "UPDATE OR REPLACE copies SET is_placed = 1 WHERE path = ? AND NOT is_placed"
        self._rows(statement, os.fsencode(entry.path))

    def add(self, entry: Entry) -> None:
        """Notes a copy that is there already."""
        with self.transaction():
            self.begin(entry)
            self.finish(entry)

    def forget(self, entry: Entry, is_placed: bool = True) -> None:
        """Drops an entry."""
        statement = "DELETE FROM copies WHERE path = ? AND is_placed = ?"
        self._rows(statement, os.fsencode(entry.path), is_placed)


def _path(stored: bytes) -> pathlib.Path:
    return pathlib.Path(os.fsdecode(stored))


@contextlib.contextmanager
def opened(workdir: pathlib.Path) -> Iterator[Record]:
    """The record, for one job at a time."""
    workdir.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with (
            # Not the workdir's own lock, which the review page holds for as long as it is open.
            filelock.FileLock(workdir / ".share.lock", timeout=0),
            contextlib.closing(Record(workdir / "shares.sqlite", FORMAT)) as record,
        ):
            yield record
    except filelock.Timeout as error:
        raise UserError(f"photos are already being shared from {workdir}") from error
