"""The one cache of results: a SQLite file that only its owner can read.

Each result is stored under a fingerprint of all that changes it, so none is ever out of date.
Several threads and processes may share the file. If it cannot be used, work is only repeated.
"""

import contextlib
import functools
import hashlib
import os
import pathlib
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from tagkd.core import caches

_FILE = "cache.sqlite"
_TABLE = "results (fingerprint TEXT, key BLOB, value BLOB, PRIMARY KEY (fingerprint, key))"
_KEYS_AT_ONCE = 900  # Older versions of SQLite take no more than 999 values in a query.
_WRITTEN_AT_ONCE = 1000
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000  # Nanoseconds. The second is that of a memory card.


class Cache:
    """The results of one computation, by the key of its input.

    Args:
        fingerprint: Its name, and all else that changes its results: weights, sizes, versions.
    """

    def __init__(self, *fingerprint: object):
        self._fingerprint = hashlib.sha256(repr(fingerprint).encode()).hexdigest()[:20]
        folder = caches.writable_cache("results", _FILE)
        self._path = folder / _FILE if folder else None

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        opened = sqlite3.connect(self._path or ":memory:", timeout=60)
        with contextlib.closing(opened), opened:
            opened.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE}")
            yield opened

    def _select(self, condition: str, *values: bytes) -> dict[bytes, bytes]:
        query = f"SELECT key, value FROM results WHERE fingerprint = ? AND {condition}"
        try:
            with self._connection() as connection:
                return dict(connection.execute(query, (self._fingerprint, *values)))
        except sqlite3.Error as error:
            caches.warn_of_fault(str(error))
            return {}

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The results for those of `keys` that have one."""
        found: dict[bytes, bytes] = {}
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            part = keys[start : start + _KEYS_AT_ONCE]
            found |= self._select(f"key IN ({','.join('?' * len(part))})", *part)
        return found

    def starting_with(self, prefix: bytes) -> dict[bytes, bytes]:
        """The results whose keys are `prefix`, a zero byte, and anything after it."""
        return self._select("key BETWEEN ? AND ?", prefix + b"\0", prefix + b"\1")

    def put(self, results: Mapping[bytes, bytes]) -> None:
        """Stores results, all of them or none."""
        if not results:
            return
        rows = [(self._fingerprint, key, value) for key, value in results.items()]
        try:
            with self._connection() as connection:
                connection.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
        except sqlite3.Error as error:
            caches.warn_of_fault(str(error))


def signature(path: pathlib.Path) -> bytes:
    """What any change to a file changes. It is empty if a change could yet leave it as it is."""
    try:
        status = os.stat(path)
    except OSError:
        return b""
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = _TICK if status.st_ctime_ns % 10**9 else _COARSE_TICK
    if abs(time.time_ns() - changed) < tick:
        return b""
    return b"%d %d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


class FileCache:
    """Results by a file's path, for as long as the file is untouched. It is safe under threads."""

    def __init__(self, *fingerprint: object):
        self._cache = Cache(*fingerprint)
        self._in_folder = functools.lru_cache(maxsize=16)(self._cache.starting_with)
        self._unwritten: dict[bytes, bytes] = {}
        self._lock = threading.Lock()

    def get(self, path: pathlib.Path, current: bytes) -> bytes | None:
        """The result that was stored while the file had the `signature` that it has now."""
        folder, key = _folder_and_key(path)
        stored, _, result = self._in_folder(folder).get(key, b"").partition(b"\n")
        return result if current and stored == current else None

    def put(self, path: pathlib.Path, before: bytes, result: bytes) -> None:
        """Keeps a result, unless the file has changed since it had the signature `before`."""
        if not before or signature(path) != before:
            return
        folder, key = _folder_and_key(path)
        with self._lock:
            self._unwritten[key] = self._in_folder(folder)[key] = before + b"\n" + result
        if len(self._unwritten) >= _WRITTEN_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Stores the results that are still only in memory."""
        with self._lock:
            unwritten, self._unwritten = self._unwritten, {}
        self._cache.put(unwritten)


def _folder_and_key(path: pathlib.Path) -> tuple[bytes, bytes]:
    folder, _, name = os.fsencode(os.path.abspath(path)).rpartition(os.sep.encode())
    return folder, folder + b"\0" + name
