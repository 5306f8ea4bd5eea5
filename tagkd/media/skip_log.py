"""The account of all that a reading did not read."""

import pathlib
from collections.abc import Callable

from tagkd.core.console import log

_NAMED = 100  # Beyond this many, doubts about rows are only counted. Files are always named.


def _named(path: pathlib.Path, cause: str) -> str:
    return cause if cause.startswith(str(path)) else f"{path}: {cause}"


class SkipLog:
    """Names and counts each doubt once, though a table is read several times.

    Args:
        on_reject: Is told of what cannot be read at all, and may raise, as it does in training.
            Without it, that is one more doubt.
        quiet: Whether to keep the account without a warning for each file.
    """

    def __init__(self, on_reject: Callable[[str], None] | None = None, quiet: bool = False):
        self._on_reject = on_reject
        self._quiet = quiet
        self._messages: set[int] = set()  # Their hashes.
        self.messages: list[str] = []  # The first of them.
        self.left_out: dict[pathlib.Path, str] = {}  # Files that were not judged, with the causes.
        self.ignored: dict[pathlib.Path, str] = {}  # Clutter, and what describes a judged photo.

    @property
    def doubts(self) -> int:
        """How many things were not read, though they may be private."""
        return len(self._messages) + len(self.left_out)

    def doubt(self, message: str) -> None:
        """Notes something that was passed over, and may have held photos or tags."""
        if hash(message) not in self._messages:
            self._messages.add(hash(message))
            if len(self._messages) <= _NAMED:
                self.messages.append(message)
                log.warning("%s", message)

    def reject(self, message: str) -> None:
        """Notes a line that cannot be read."""
        if self._on_reject:
            self._on_reject(message)
        else:
            self.doubt(f"skipped {message}")

    def leave_out(self, path: pathlib.Path, cause: str) -> None:
        """Notes a file or a folder that is not judged."""
        if path not in self.left_out:
            self.left_out[path] = cause
            if not self._quiet:
                log.warning("skipped %s", _named(path, cause))

    def reject_file(self, path: pathlib.Path, cause: str) -> None:
        """The same, for a photo or a table that cannot be read."""
        if self._on_reject:
            self._on_reject(_named(path, cause))
        self.leave_out(path, cause)
