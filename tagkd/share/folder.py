"""The folder that will be shared. A copy appears in it whole, and never over a user's file."""

import errno
import hashlib
import itertools
import os
import pathlib
import re
import secrets

from tagkd.core import files
from tagkd.core.errors import UserError
from tagkd.media.names import folded
from tagkd.share.record import CopyRecord, RecordedCopy

_PARTIAL = re.compile(r"\.tagkd-[0-9a-f]{16}\.partial")
_NEUTRAL_NAME = re.compile(r"photo-(\d{6,})")
_FAULTS_OF_A_NAME = (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ)


class NotCopiedError(UserError):
    """One photo gets no copy, though others can be written."""


def is_unchanged(copy: RecordedCopy) -> bool:
    """Whether the file at a copy's path is that copy, as it was written."""
    if copy.path.is_symlink() or not copy.path.is_file():
        return False
    return copy.path.stat().st_size == copy.size and _digest(copy.path) == copy.digest


def _digest(path: pathlib.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _key(path: pathlib.Path) -> str:
    """Equal for names that some disk takes as one. The folder may be sent to such a disk."""
    return folded(str(path))


class OutputFolder:
    """Opening it clears up after a run that was killed, and brings the record up to date."""

    def __init__(self, root: pathlib.Path, record: CopyRecord):
        self.root = root
        self._record = record
        root.mkdir(parents=True, exist_ok=True)
        for path in root.iterdir():
            if _PARTIAL.fullmatch(path.name):
                path.unlink()
        for copy in record.copies(is_placed=False):
            if is_unchanged(copy):
                record.finish(copy)
            elif copy.path.is_relative_to(root):  # Another folder's disk may only be unplugged.
                record.forget(copy, is_placed=False)
        present = list(root.rglob("*"))
        self._follow_moved_copies(present)
        copies = self.copies()
        if not any(os.path.lexists(copy.path) for copy in copies):  # It was emptied, to restart.
            for copy in copies:
                record.forget(copy)
        taken = [*present, *(copy.path for copy in self.copies())]
        self._taken = set(map(_key, taken))
        numbers = (_NEUTRAL_NAME.fullmatch(path.stem.lower()) for path in taken)
        self._last_number = max((int(found[1]) for found in numbers if found), default=0)

    def copies(self) -> list[RecordedCopy]:
        """The copies that were made here, with those that have been deleted since."""
        return [copy for copy in self._record.copies() if copy.path.is_relative_to(self.root)]

    def _follow_moved_copies(self, present: list[pathlib.Path]) -> None:
        """Knows a copy by its content, if it or its whole folder has been renamed or copied."""
        copies = self._record.copies()
        recorded = {copy.path for copy in copies}
        sizes = {copy.size for copy in copies}
        by_digest: dict[str, list[RecordedCopy]] = {}
        for copy in copies:
            by_digest.setdefault(copy.digest, []).append(copy)
        for path in sorted(set(present) - recorded):
            if path.is_symlink() or not path.is_file() or path.stat().st_size not in sizes:
                continue
            if same := by_digest.get(_digest(path)):
                source = min(same, key=lambda x: (x.path.name != path.name, x.path.exists()))
                self._record.add(source._replace(path=path))
                if source.path.is_relative_to(self.root) and not os.path.lexists(source.path):
                    self._record.forget(source)

    def neutral_path(self, suffix: str) -> pathlib.Path:
        """The next of `photo-000001.jpg` and so on, which tell nothing but an order."""
        self._last_number += 1
        return self.root / f"photo-{self._last_number:06}{suffix}"

    def free_path(self, wanted: pathlib.PurePath) -> pathlib.Path:
        """The first of `IMG.jpg`, `IMG-2.jpg` and so on that is free. No part of it is hidden."""
        visible = pathlib.Path(*(re.sub(r"^\.", "_", part) for part in wanted.parts))
        numbered = (visible.with_stem(f"{visible.stem}-{number}") for number in itertools.count(2))
        candidates = (self.root / name for name in itertools.chain([visible], numbered))
        return next(path for path in candidates if _key(path) not in self._taken)

    def write(
        self, copy: RecordedCopy, content: bytes, earlier: RecordedCopy | None = None
    ) -> None:
        """Puts a copy at a free path, or over the `earlier` one if that is unchanged."""
        if files.real(copy.path.parent) != copy.path.parent:
            raise NotCopiedError(f"{copy.path.parent} is a link, which may lead out of the output")
        partial = self.root / f".tagkd-{secrets.token_hex(8)}.partial"
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            copy.path.parent.mkdir(parents=True, exist_ok=True)
            self._record.begin(copy)
            # A hard link would refuse by itself, but memory cards and sticks have none.
            if os.path.lexists(copy.path) and not (earlier and is_unchanged(earlier)):
                raise FileExistsError(errno.EEXIST, "a file of yours is there")
            partial.replace(copy.path)
        except OSError as error:
            cause = f"{copy.path} cannot be written: {error.strerror}"
            if error.errno not in _FAULTS_OF_A_NAME:
                raise UserError(f"{cause}; the same command goes on from here") from error
            self._record.forget(copy, is_placed=False)
            raise NotCopiedError(cause) from error
        finally:
            partial.unlink(missing_ok=True)
        self._record.finish(copy)
        self._taken.add(_key(copy.path))
