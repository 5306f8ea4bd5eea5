"""Remembers feature vectors by the content of the photo and the network that saw it."""

from collections.abc import Sequence

import numpy as np

from tagkd.features.database import Database

FORMAT = 3  # Raise it when decoding or a network changes: old entries are then never read.


class FeatureCache:
    """One network's vectors. Several processes may share it, and each write is atomic."""

    def __init__(self, network_digest: str):
        table = "features (photo TEXT PRIMARY KEY, vector)"
        self.database = Database(f"v{FORMAT}-{network_digest}.sqlite", table)

    def get(self, digests: Sequence[str]) -> dict[str, np.ndarray]:
        """The vectors of those photos that have one."""
        query = "SELECT photo, vector FROM features WHERE photo = ?"
        with self.database.transaction() as database:
            rows = [database.execute(query, (digest,)).fetchone() for digest in digests]
        return {row[0]: np.frombuffer(row[1], "<f4") for row in rows if row}

    def put(self, vectors: dict[str, np.ndarray]) -> None:
        """Stores `vectors`, by their photos' digests."""
        rows = [(digest, vector.astype("<f4").tobytes()) for digest, vector in vectors.items()]
        with self.database.transaction() as database:
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
