"""What every page stores in the same way: one SQLite file, with facts and undoable actions."""

import contextlib
import dataclasses
import json
import pathlib
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tagkd.core import files
from tagkd.core.errors import DamagedError, UserError, require

_SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL)",
    # A store's own rows name the action that made them, and count while it is not undone.
    "CREATE TABLE actions (id INTEGER PRIMARY KEY, source TEXT NOT NULL,"
    " undone INTEGER NOT NULL DEFAULT 0, made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,"
    " about TEXT NOT NULL DEFAULT '', undoable INTEGER NOT NULL DEFAULT 1)",
)


class StorageError(UserError):
    """The store could not be read or written. A change that raises it has not been made."""


class ConflictError(UserError):
    """The page's view is out of date, because another tab has changed the store."""


@dataclasses.dataclass(frozen=True)
class StoreFormat:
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


class Action(NamedTuple):
    """One thing that the owner did."""

    id: int
    about: str  # Words that can follow "took back".


class Database:
    """The base of a store. A change is on disk when its transaction ends. Callers take turns."""

    def __init__(self, path: pathlib.Path, kind: StoreFormat):
        self.path = path
        if not path.exists():
            self._create(kind)
        self._connect(path)
        try:
            self._upgrade(kind)
            self._rows("PRAGMA foreign_keys = ON")  # Only now, as an upgrade may replace a table.
        except UserError:
            self.close()
            raise
        with contextlib.suppress(OSError):  # Earlier releases let others read it.
            path.chmod(files.OWNER_ONLY)

    def _connect(self, path: pathlib.Path) -> None:
        with self._errors():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        # The default journal leaves one whole file at rest, which is safe to copy.
        self._rows("PRAGMA synchronous = EXTRA")

    def _create(self, kind: StoreFormat) -> None:
        """The file appears whole. So one that is empty has been damaged, and is never made anew."""
        partial = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}.partial")
        partial.touch(files.OWNER_ONLY)
        try:
            self._connect(partial)
            with contextlib.closing(self):
                mark = f"PRAGMA application_id = {int.from_bytes(kind.application)}"
                self._apply([*_SCHEMA, *kind.schema, mark], kind)
            if not self.path.exists():
                partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def _upgrade(self, kind: StoreFormat) -> None:
        if not self._rows("SELECT 1 FROM sqlite_master"):
            raise DamagedError(
                f"{self.path} is damaged: it is empty. Restore it from a backup, "
                "or delete it to start again"
            )
        ours = self._rows("PRAGMA application_id") == [(int.from_bytes(kind.application),)]
        require(ours, f"{self.path} is not a tagkd {kind.name}")
        [(version,)] = self._rows("PRAGMA user_version")
        require(
            version <= kind.version,
            f"{self.path} has format {version}, and this tagkd reads up to {kind.version}: "
            "upgrade tagkd",
        )
        if version < kind.version:
            self._apply(
                [line for upgrade in kind.upgrades[version - 1 :] for line in upgrade], kind
            )

    def _apply(self, statements: Iterable[str], kind: StoreFormat) -> None:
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
        """Stores a single value under a name. No undo takes it back."""
        if self.fact(name) != value:
            self._rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value)

    def identity(self) -> str:
        """A random text that tells this project from any other."""
        return self.fact("identity")

    @contextlib.contextmanager
    def action(self, source: str, about: str, undoable: bool = True) -> Iterator[int]:
        """A transaction that is undone as one. Yields the id for the rows that it adds.

        Args:
            source: Its kind, in one word.
            about: Words that can follow "took back", such as "the answer for a.jpg".
            undoable: Whether `last_action` and `undo` know of it.
        """
        insert = "INSERT INTO actions (source, about, undoable) VALUES (?, ?, ?)"
        with self.transaction():
            if undoable:
                self.set_fact("undone", "[]")
            yield self._insert(insert, source, about, undoable)

    def last_action(self) -> Action | None:
        """The action that `undo` takes back: the newest that stands, whichever tab made it."""
        found = self._rows(
            "SELECT id, about FROM actions WHERE undoable AND NOT undone ORDER BY id DESC LIMIT 1"
        )
        return Action(*found[0]) if found else None

    def last_undone(self) -> Action | None:
        """The action that `redo` restores. There is none once a new action has been taken."""
        undone = self._undone()
        return Action(*undone[-1]) if undone else None

    def _undone(self) -> list[Any]:
        return json.loads(self.fact("undone") or "[]")

    def undo(self, expected: int | None = None) -> Action:
        """Takes back the last action, unless a page `expected` another."""
        with self.transaction():
            action = self._switch(self.last_action(), expected, undone=True)
            self.set_fact("undone", json.dumps([*self._undone(), action]))
        return action

    def redo(self, expected: int | None = None) -> Action:
        """Restores the action that was last taken back, unless a page `expected` another."""
        with self.transaction():
            action = self._switch(self.last_undone(), expected, undone=False)
            self.set_fact("undone", json.dumps(self._undone()[:-1]))
        return action

    def _switch(self, action: Action | None, expected: int | None, undone: bool) -> Action:
        if action is None:
            raise ConflictError(f"there is nothing to {'undo' if undone else 'redo'}")
        if expected not in (None, action.id):
            raise ConflictError(f"nothing was done: another tab has gone on, to {action.about}")
        self._rows("UPDATE actions SET undone = ? WHERE id = ?", undone, action.id)
        return action
