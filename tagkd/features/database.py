"""A cache's SQLite file, which only its owner can read. Several processes may share it."""

import contextlib
import sqlite3
from collections.abc import Iterator

from tagkd.core.caches import cache_folder
from tagkd.core.errors import UserError


class Database:
    """The file `name` in the folder of features, with one table."""

    def __init__(self, name: str, table: str):
        self.path = cache_folder("features") / name
        # What is kept here tells what a photo shows, or what a user looks for.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        with self.transaction() as connection:
            connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection of this thread's own. What it writes is stored whole, or not at all."""
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=60)) as opened, opened:
                yield opened
        except sqlite3.Error as error:
            raise UserError(
                f"cannot use the feature cache {self.path} ({error}); it is safe to delete"
            ) from error
