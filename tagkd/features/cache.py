"""Remembers feature vectors by the content of the photo and the network that saw it."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np

from tagkd.core.caches import cache_folder
from tagkd.core.errors import UserError

FORMAT = 1  # Raise it when decoding or a network changes: old entries are then never read.


class FeatureCache:
    """One network's vectors. Several processes may share it, and each write is atomic."""

    def __init__(self, network_digest: str):
        self.path = cache_folder("features") / f"v{FORMAT}-{network_digest}.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(mode=0o600)  # Vectors tell what a photo shows, or what a user looks for.
        with self._connect() as database:
            database.execute("CREATE TABLE IF NOT EXISTS features (photo TEXT PRIMARY KEY, vector)")

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise UserError(
                f"cannot use the feature cache {self.path} ({error}); it is safe to delete"
            ) from error

    def get(self, digests: Sequence[str]) -> dict[str, np.ndarray]:
        """The vectors of those photos that have one."""
        query = "SELECT photo, vector FROM features WHERE photo = ?"
        with self._connect() as database:
            rows = [database.execute(query, (digest,)).fetchone() for digest in digests]
        return {row[0]: np.frombuffer(row[1], "<f4") for row in rows if row}

    def put(self, vectors: dict[str, np.ndarray]) -> None:
        """Stores `vectors`, by their photos' digests."""
        rows = [(digest, vector.astype("<f4").tobytes()) for digest, vector in vectors.items()]
        with self._connect() as database:
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
