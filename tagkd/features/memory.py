"""Remembers what was read in each file, for as long as it is untouched, or by its content."""

import functools
import json
import os
import pathlib
import threading
import time
from typing import Any

from tagkd.features.database import Database
from tagkd.media.metadata import inspection
from tagkd.media.metadata.fields import Metadata

FORMAT = 2  # Raise it when the reading of a file changes: old entries are then never read.

_WRITTEN_AT_ONCE = 1000
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000  # Nanoseconds. The second is that of a memory card.


def signature(path: pathlib.Path) -> str:
    """What any change to a file changes. It is empty if a change could yet leave it as it is."""
    try:
        status = path.stat()
    except OSError:
        return ""
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = _TICK if status.st_ctime_ns % 10**9 else _COARSE_TICK
    if abs(time.time_ns() - changed) < tick:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


class _Notes:
    """A table whose rows are written many at a time. It is safe under threads."""

    def __init__(self, topic: str, columns: str):
        self._database = Database(f"v{FORMAT}-{topic}.notes", f"notes ({columns})")
        self._unwritten: list[tuple[bytes | str, ...]] = []
        self._lock = threading.Lock()

    def _write(self, *row: bytes | str) -> None:
        with self._lock:
            self._unwritten.append(row)
        if len(self._unwritten) >= _WRITTEN_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Stores the notes that are still only in memory."""
        with self._lock:
            rows = self._unwritten
            self._unwritten = []
        if rows:
            slots = ", ".join("?" for _ in rows[0])
            with self._database.transaction() as connection:
                connection.executemany(f"INSERT OR REPLACE INTO notes VALUES ({slots})", rows)


class ContentMemory(_Notes):
    """JSON values of one topic, by the digest of a file's content."""

    def __init__(self, topic: str):
        super().__init__(topic, "digest TEXT PRIMARY KEY, note")

    def get(self, digest: str) -> Any:
        """What was noted before the last `flush`, or None."""
        query = "SELECT note FROM notes WHERE digest = ?"
        with self._database.transaction() as connection:
            row = connection.execute(query, (digest,)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, digest: str, value: Any) -> None:
        """Notes `value`."""
        self._write(digest, json.dumps(value))


class FileMemory(_Notes):
    """JSON values of one topic, by file."""

    def __init__(self, topic: str):
        super().__init__(
            topic, "folder BLOB, name BLOB, signature, note, PRIMARY KEY (folder, name)"
        )
        self._notes_in = functools.lru_cache(maxsize=16)(self._read_folder)

    def _read_folder(self, folder: bytes) -> dict[bytes, tuple[str, str]]:
        query = "SELECT name, signature, note FROM notes WHERE folder = ?"
        with self._database.transaction() as connection:
            return {name: (seen, note) for name, seen, note in connection.execute(query, (folder,))}

    def get(self, path: pathlib.Path, current: str) -> Any:
        """What was noted of a file while it had the signature `current`, or None."""
        folder, name = os.path.split(os.fsencode(os.path.abspath(path)))
        seen, note = self._notes_in(folder).get(name, ("", ""))
        return json.loads(note) if current and seen == current else None

    def put(self, path: pathlib.Path, before: str, value: Any) -> None:
        """Notes `value`, unless the file has changed since it had the signature `before`."""
        if not before or signature(path) != before:
            return
        folder, name = os.path.split(os.fsencode(os.path.abspath(path)))
        note = json.dumps(value)
        self._notes_in(folder)[name] = (before, note)
        self._write(folder, name, before, note)


class FactsMemory(FileMemory):
    """The facts of files' metadata. Its `inspect` is for a `Reading`."""

    def __init__(self) -> None:
        super().__init__("facts")

    def inspect(self, path: pathlib.Path) -> Metadata:
        """What a file says. It is opened only if that is not known."""
        current = signature(path)
        if (noted := self.get(path, current)) is not None:
            kind, keywords, exposes, orientation = noted
            return Metadata(kind, tuple(keywords), tuple(exposes), orientation)
        facts = inspection.inspect(path)
        if not facts.faults:  # One may pass, as that of a network's disk does.
            self.put(path, current, [facts.kind, facts.keywords, facts.exposes, facts.orientation])
        return facts
