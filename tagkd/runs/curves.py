"""A run's `metrics.jsonl`, and TensorBoard's copy of it. Each curve is set as a whole."""

import contextlib
import json
import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from etils import epath

from tagkd.core import files
from tagkd.core.console import log
from tagkd.runs import event_files

NAME = "metrics.jsonl"
_REMOTE_SECONDS = 10  # Between writes to an object store, for each of which training waits.


def parse(stored: bytes) -> dict[str, str]:
    """The lines of each curve, by its name. Any line that cannot be read is left out."""
    curves: dict[str, str] = {}
    for line in stored.splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            name = json.loads(line)["curve"]
            curves[name] = curves.get(name, "") + line.decode() + "\n"
    return curves


def points(curves: Iterable[str]) -> list[dict[str, Any]]:
    """The content of each line of `curves`."""
    return [json.loads(line) for lines in curves for line in lines.splitlines()]


class CurveFile:
    """Writes the file of an open run."""

    def __init__(self, folder: epath.Path, recorded: Mapping[str, str]):
        """Mends the file from the curves that stages have `recorded`.

        A damaged file's other curves may be wrong, so they are dropped.
        """
        self._path = folder / NAME
        self._interval = 0 if files.is_local(folder) else _REMOTE_SECONDS
        self._written_at = -math.inf
        self._unwritten: set[str] = set()
        stored = files.read_if_there(self._path) or b""
        self._curves = parse(stored)
        if not (recorded.items() <= self._curves.items() and self._content() == stored):
            log.warning("%s is missing or damaged; keeping the curves that are known", self._path)
            kept = {k: lines for k, lines in self._curves.items() if k in recorded}
            self._curves = kept | dict(recorded)
            files.write(self._path, self._content())
        event_files.write(folder, points(recorded.values()))

    def _content(self) -> bytes:
        return "".join(self._curves.values()).encode()

    def replace(self, name: str, lines: str) -> None:
        """Replaces a curve. In an object store, that may wait for a later call or for `flush`."""
        self._curves[name] = lines
        self._unwritten.add(name)
        if time.monotonic() - self._written_at >= self._interval:
            self.flush()

    def flush(self) -> None:
        """Writes whatever is not yet written."""
        if self._unwritten:
            files.write(self._path, self._content())
            event_files.write(
                self._path.parent, points(self._curves[name] for name in self._unwritten)
            )
            self._unwritten.clear()
            self._written_at = time.monotonic()
