"""What every page stores in the same way: one SQLite file, with facts and undoable actions."""

import contextlib
import dataclasses
import pathlib
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tagkd.core.errors import UserError, require

_SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL)",
    # A store's own rows name the action that made them, and count while it is not undone.
    # `tab` is the browser's tab that asked for it, if one did.
    "CREATE TABLE actions (id INTEGER PRIMARY KEY, source TEXT NOT NULL,"
    " undone INTEGER NOT NULL DEFAULT 0, made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,"
    " tab TEXT, about TEXT NOT NULL DEFAULT '', undoable INTEGER NOT NULL DEFAULT 1)",
)


class StorageError(UserError):
    """The store could not be read or written. A change that raises it has not been made."""


class ConflictError(UserError):
    """The page's view is out of date, because another tab has changed the store."""


@dataclasses.dataclass(frozen=True)
class Format:
    """One kind of store.

    Attributes:
        name: What messages call it.
        application: Four bytes that tell it from any other SQLite file.
        schema: The statements that make its own tables, in the newest version.
        upgrades: The statements that lead from version 1 to 2, from 2 to 3, and so on.
    """

    name: str
    application: bytes
    schema: Sequence[str]
    upgrades: Sequence[Sequence[str]] = ()

    @property
    def version(self) -> int:
        """The newest version."""
        return len(self.upgrades) + 1


class Database:
    """The base of a store. A change is on disk when its transaction ends. Callers take turns."""

    def __init__(self, path: pathlib.Path, kind: Format):
        self.path = path
        self._tab: str | None = None
        with self._errors():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            # The default journal leaves one whole file at rest, which is safe to copy.
            self._rows("PRAGMA synchronous = EXTRA")
            self._bring_up_to_date(kind)
            self._rows("PRAGMA foreign_keys = ON")  # Only now, as an upgrade may replace a table.
        except UserError:
            self.close()
            raise

    def _bring_up_to_date(self, kind: Format) -> None:
        application = int.from_bytes(kind.application)
        if not self._rows("SELECT 1 FROM sqlite_master"):
            statements = [*_SCHEMA, *kind.schema, f"PRAGMA application_id = {application}"]
        else:
            ours = self._rows("PRAGMA application_id") == [(application,)]
            require(ours, f"{self.path} is not a tagkd {kind.name}")
            [(version,)] = self._rows("PRAGMA user_version")
            require(
                version <= kind.version,
                f"{self.path} has format {version}, and this tagkd reads up to {kind.version}: "
                "upgrade tagkd",
            )
            if version == kind.version:
                return
            statements = [line for upgrade in kind.upgrades[version - 1 :] for line in upgrade]
        with self.transaction():
            for statement in statements:
                self._rows(statement)
            self._rows(f"PRAGMA user_version = {kind.version}")
            self.set_fact("identity", self.identity() or secrets.token_hex(8))

    def close(self) -> None:
        """Closes the file."""
        self._connection.close()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StorageError(f"cannot use {self.path}: {error}") from error

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._errors():
            return self._connection.execute(query, values).fetchall()

    def _insert(self, statement: str, *values: Any) -> int:
        """Adds a row, and returns its id."""
        with self._errors():
            number = self._connection.execute(statement, values).lastrowid
        assert number is not None
        return number

    def _write_all(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection.executemany(statement, rows)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes all the changes in the block, or none. Blocks may be nested."""
        if self._connection.in_transaction:
            yield
            return
        with self._errors(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def fact(self, name: str) -> Any:
        """A single stored value, or None."""
        found = self._rows("SELECT value FROM facts WHERE name = ?", name)
        return found[0][0] if found else None

    def set_fact(self, name: str, value: Any) -> None:
        """Stores such a value. No undo takes it back."""
        if self.fact(name) != value:
            self._rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value)

    def identity(self) -> str:
        """A random text that tells this project from any other."""
        return self.fact("identity")

    @contextlib.contextmanager
    def acting_for(self, tab: str | None) -> Iterator[None]:
        """Within the block, new actions belong to `tab`, and `last_action` is that tab's."""
        self._tab = tab
        try:
            yield
        finally:
            self._tab = None

    @contextlib.contextmanager
    def action(self, source: str, about: str, undoable: bool = True) -> Iterator[int]:
        """A transaction that is undone as one. Yields the id for the rows that it adds.

        Args:
            source: Its kind, in one word.
            about: Words that can follow "took back", such as "the answer for a.jpg".
            undoable: Whether `last_action` and `undo` know of it.
        """
        insert = "INSERT INTO actions (source, about, tab, undoable) VALUES (?, ?, ?, ?)"
        with self.transaction():
            yield self._insert(insert, source, about, self._tab, undoable)

    def last_action(self) -> int | None:
        """The action to undo next. A tab has its own, and after them those of no tab."""
        newest = "SELECT id FROM actions WHERE undoable AND NOT undone {} ORDER BY id DESC LIMIT 1"
        if self._tab is None:
            found = self._rows(newest.format(""))
        else:
            of_tab = newest.format("AND tab IS ?")
            found = self._rows(of_tab, self._tab) or self._rows(of_tab, None)
        return found[0][0] if found else None

    def undo(self, action: int) -> str | None:
        """Takes an action back, and returns what it was about. A second call returns None."""
        with self.transaction():
            standing = "SELECT about FROM actions WHERE id = ? AND undoable AND NOT undone"
            found = self._rows(standing, action)
            if not found:
                return None
            self._rows("UPDATE actions SET undone = 1 WHERE id = ?", action)
            return found[0][0]
