"""The folder that will be shared. A copy appears in it whole, and never over a user's file."""

import dataclasses
import errno
import hashlib
import itertools
import os
import pathlib
import re
import secrets
import unicodedata
from collections.abc import Iterator

from tagkd.core.errors import UserError
from tagkd.share import overlap
from tagkd.share.record import Entry, Record

_PARTIAL = re.compile(r"\.tagkd-[0-9a-f]{16}\.partial")
_FAULTS_OF_A_NAME = (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ)


class NoPlaceError(UserError):
    """One copy cannot have its name, though others can be written."""


def holds(entry: Entry) -> bool:
    """Whether the file at an entry's path is that copy, unchanged."""
    if entry.path.is_symlink() or not entry.path.is_file():
        return False
    return entry.path.stat().st_size == entry.size and _digest(entry.path) == entry.digest


def _digest(path: pathlib.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _key(path: pathlib.Path) -> str:
    """Equal for names that some disk takes as one. The folder may be sent to such a disk."""
    return unicodedata.normalize("NFC", str(path)).casefold()


class Folder:
    """Opening it clears up after a run that was killed, and brings the record up to date."""

    def __init__(self, root: pathlib.Path, record: Record):
        self.root = root
        self._record = record
        root.mkdir(parents=True, exist_ok=True)
        for path in root.iterdir():
            if _PARTIAL.fullmatch(path.name):
                path.unlink()
        for entry in record.entries(is_placed=False):
            if holds(entry):
                record.finish(entry)
            elif entry.path.is_relative_to(root):  # Another folder's disk may only be unplugged.
                record.forget(entry, is_placed=False)
        present = list(root.rglob("*"))
        self._follow_moved_copies(present)
        entries = self.entries()
        if not any(os.path.lexists(entry.path) for entry in entries):  # It was emptied, to restart.
            for entry in entries:
                record.forget(entry)
        self._taken = {_key(path) for path in (*present, *(x.path for x in self.entries()))}

    def entries(self) -> list[Entry]:
        """The copies that were made here, with those that have been deleted since."""
        return [entry for entry in self._record.entries() if entry.path.is_relative_to(self.root)]

    def _follow_moved_copies(self, present: list[pathlib.Path]) -> None:
        """Knows a copy by its content, if it or its whole folder has been renamed or copied."""
        entries = self._record.entries()
        recorded = {entry.path for entry in entries}
        sizes = {entry.size for entry in entries}
        by_digest: dict[str, list[Entry]] = {}
        for entry in entries:
            by_digest.setdefault(entry.digest, []).append(entry)
        for path in sorted(set(present) - recorded):
            if path.is_symlink() or not path.is_file() or path.stat().st_size not in sizes:
                continue
            if alike := by_digest.get(_digest(path)):
                source = min(alike, key=lambda x: (x.path.name != path.name, x.path.exists()))
                self._record.add(dataclasses.replace(source, path=path))
                if source.path.is_relative_to(self.root) and not os.path.lexists(source.path):
                    self._record.forget(source)

    def names(self, wanted: pathlib.Path) -> Iterator[pathlib.Path]:
        """`IMG.jpg`, `IMG-2.jpg` and so on, in the folder, up to the first that is free."""
        numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
        for name in itertools.chain([wanted], numbered):
            yield self.root / name
            if _key(self.root / name) not in self._taken:
                return

    def write(self, entry: Entry, content: bytes, earlier: Entry | None = None) -> None:
        """Puts a copy at a free path, or in place of the `earlier` one if that is unchanged."""
        if overlap.real(entry.path.parent) != entry.path.parent:
            raise NoPlaceError(f"{entry.path.parent} is a link, which may lead out of the output")
        partial = self.root / f".tagkd-{secrets.token_hex(8)}.partial"
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            entry.path.parent.mkdir(parents=True, exist_ok=True)
            self._record.begin(entry)
            # A hard link would refuse by itself, but memory cards and sticks have none.
            if os.path.lexists(entry.path) and not (earlier and holds(earlier)):
                raise FileExistsError(errno.EEXIST, "a file of yours is there")
            partial.replace(entry.path)
        except OSError as error:
            cause = f"{entry.path} cannot be written: {error.strerror}"
            if error.errno not in _FAULTS_OF_A_NAME:
                raise UserError(f"{cause}; the same command goes on from here") from error
            self._record.forget(entry, is_placed=False)
            raise NoPlaceError(cause) from error
        finally:
            partial.unlink(missing_ok=True)
        self._record.finish(entry)
        self._taken.add(_key(entry.path))
