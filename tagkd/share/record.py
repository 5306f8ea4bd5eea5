"""The workdir's record of every copy that was made, in any folder."""

import contextlib
import json
import os
import pathlib
from collections.abc import Iterator
from typing import NamedTuple

import filelock

from tagkd.core.database import Database, StoreFormat
from tagkd.core.errors import UserError
from tagkd.media.identity import Identity
from tagkd.media.regions import Region
from tagkd.share.copies import CopyOptions

NAME = "shares.sqlite"

_NEW_IN_FORMAT_2 = tuple(
    f"ALTER TABLE copies ADD COLUMN {column} TEXT NOT NULL DEFAULT {default}"
    for column, default in (("original_picture", "''"), ("edits", "'{}'"), ("objection", "''"))
)
_SCHEMA = (
    # Paths are bytes, since a file's name need not be text.
    "CREATE TABLE copies (path BLOB, original BLOB, original_digest TEXT, orientation INTEGER,"
    " keep_date INTEGER, digest TEXT, size INTEGER, is_placed INTEGER,"
    " PRIMARY KEY (path, is_placed))",
    *_NEW_IN_FORMAT_2,
)
FORMAT = StoreFormat("record of copies", b"tgks", _SCHEMA, upgrades=[_NEW_IN_FORMAT_2])
_COLUMNS = (
    "path, original, original_digest, original_picture, orientation, keep_date, edits, digest,"
    " size, objection"
)


class RecordedCopy(NamedTuple):
    """One copy, and what it was made from. Paths are absolute."""

    path: pathlib.Path
    original: pathlib.Path
    identity: Identity  # The original's, without a thumbnail. In format 1 it had only `file`.
    options: CopyOptions
    digest: str  # The SHA-256 of the copy as it was written.
    size: int
    objection: str = ""  # Why it was last found to be no longer fine, if it was.


def _as_row(copy: RecordedCopy) -> tuple:
    options = copy.options
    edits = {"crop": options.crop, "boxes": options.boxes}
    return (
        *map(os.fsencode, (copy.path, copy.original)),
        *copy.identity[:2],
        *(options.orientation, options.keep_date, json.dumps(edits)),
        *(copy.digest, copy.size, copy.objection),
    )


def _from_row(row: tuple) -> RecordedCopy:
    path, original, file, picture, orientation, keep_date, stored, digest, size, objection = row
    edits = json.loads(stored)
    crop = Region(*edits["crop"]) if edits.get("crop") else None
    boxes = tuple(Region(*edges) for edges in edits.get("boxes", ()))
    options = CopyOptions(orientation, bool(keep_date), crop, boxes)
    paths = (pathlib.Path(os.fsdecode(path)), pathlib.Path(os.fsdecode(original)))
    return RecordedCopy(*paths, Identity(file, picture, b""), options, digest, size, objection)


class CopyRecord(Database):
    """A copy is noted before its file appears, so that none is ever unknown."""

    def copies(self, is_placed: bool = True) -> list[RecordedCopy]:
        """The copies that reached their folders, or those that were only begun."""
        query = f"SELECT {_COLUMNS} FROM copies WHERE is_placed = ? ORDER BY path"
        return list(map(_from_row, self._rows(query, is_placed)))

    def begin(self, copy: RecordedCopy) -> None:
        """Notes a copy that is about to appear."""
        row = _as_row(copy)
        insert = (
            f"INSERT OR REPLACE INTO copies ({_COLUMNS}, is_placed) VALUES ({'?, ' * len(row)}0)"
        )
        self._rows(insert, *row)

    def finish(self, copy: RecordedCopy) -> None:
        """Notes that a copy that was begun is there, instead of any other at its path."""
        statement = "UPDATE OR REPLACE copies SET is_placed = 1 WHERE path = ? AND NOT is_placed"
        self._rows(statement, os.fsencode(copy.path))

    def add(self, copy: RecordedCopy) -> None:
        """Notes a copy that is there already."""
        with self.transaction():
            self.begin(copy)
            self.finish(copy)

    def forget(self, copy: RecordedCopy, is_placed: bool = True) -> None:
        """Drops a copy from the record."""
        statement = "DELETE FROM copies WHERE path = ? AND is_placed = ?"
        self._rows(statement, os.fsencode(copy.path), is_placed)


def read_copies(workdir: pathlib.Path) -> list[RecordedCopy]:
    """The copies that a workdir has made. Another job may be adding to them."""
    if not (workdir / NAME).exists():
        return []
    with contextlib.closing(CopyRecord(workdir / NAME, FORMAT)) as record:
        return record.copies()


@contextlib.contextmanager
def opened(workdir: pathlib.Path) -> Iterator[CopyRecord]:
    """The record, for one job at a time."""
    try:
        with (
            # Not the workdir's own lock, which the review page holds for as long as it is open.
            filelock.FileLock(workdir / ".share.lock", timeout=0),
            contextlib.closing(CopyRecord(workdir / NAME, FORMAT)) as record,
        ):
            yield record
    except filelock.Timeout as error:
        raise UserError(f"photos are already being shared from {workdir}") from error
