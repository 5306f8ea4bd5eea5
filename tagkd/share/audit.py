"""Finds what must not stay in a shared folder: by the record, and by looking at its files."""

import os
import pathlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tagkd.core.console import log
from tagkd.media import paths, walk
from tagkd.owner import workdirs
from tagkd.owner.verdicts import Verdict, Verdicts
from tagkd.scan.scanner import Judged, Scanner
from tagkd.share.folder import is_unchanged
from tagkd.share.originals import MARKED_PRIVATE, Original
from tagkd.share.record import CopyRecord, RecordedCopy, read_copies

CHANGED = "its original has been edited or replaced since"
UNCOVERED = "it shows something that you have since covered"


class StaleFile(NamedTuple):
    """A file in a shared folder that is not, or is no longer, fine to share."""

    path: pathlib.Path
    why: str
    copy: RecordedCopy | None = None  # If tagkd wrote it.

    @property
    def can_be_removed(self) -> bool:
        """Whether it is our own copy, unchanged. No other file is ever deleted."""
        return self.copy is not None and is_unchanged(self.copy)


class OriginalIndex:
    """Finds the original of a recorded copy, also if it has moved or its metadata has changed."""

    def __init__(self, originals: Iterable[Original]):
        self.by_path: dict[pathlib.Path, Original] = {}
        self._by_digest: dict[str, list[Original]] = {}
        for original in originals:
            if original.path:
                self.by_path[original.path] = original
            for digest in original.identity[:2] if original.identity else ():
                self._by_digest.setdefault(digest, []).append(original)

    def with_picture_of(self, copy: RecordedCopy) -> list[Original]:
        """The originals that have the picture from which `copy` was made."""
        file, picture, _ = copy.identity
        return self._by_digest.get(picture) or self._by_digest.get(file, [])


def allows(verdict: Verdict, copy: RecordedCopy) -> bool:
    """Whether the owner has called a picture fine as this copy shows it."""
    confirmed = copy.options._replace(boxes=verdict.boxes)
    is_covered = bool(verdict.boxes) and copy.options.shows_no_more_than(confirmed)
    return is_covered or not verdict.is_private


def objection_to_copy(copy: RecordedCopy, originals: OriginalIndex, verdicts: Verdicts) -> str:
    """Why a copy is no longer fine, by all that is known of its original. Nothing if it is fine."""
    verdict = verdicts.on(copy.identity)
    if verdict and not allows(verdict, copy):
        return UNCOVERED if verdict.boxes else MARKED_PRIVATE
    if same := originals.with_picture_of(copy):
        public = [original for original in same if not original.objection]
        if not public:
            return same[0].objection
        return "" if any(copy.options.shows_no_more_than(x.options) for x in public) else CHANGED
    if replaced := originals.by_path.get(copy.original):
        return replaced.objection or CHANGED
    # Its original has left this library, so the last objection to it still stands.
    is_answered = verdict and copy.objection != CHANGED
    return "" if is_answered else copy.objection


def stale_copies(
    copies: Iterable[RecordedCopy], originals: Iterable[Original], verdicts: Verdicts
) -> list[StaleFile]:
    """The recorded `copies` that are still there, in any folder, and are no longer fine."""
    index = OriginalIndex(originals)
    objections = ((copy, objection_to_copy(copy, index, verdicts)) for copy in copies)
    return [StaleFile(x.path, why, x) for x, why in objections if why and os.path.lexists(x.path)]


def stale_covered_copies(verdicts: Verdicts) -> list[StaleFile]:
    """The copies from `tagkd cover`, in any folder, that show more than a verdict allows."""
    copies = (copy for report in workdirs.cover_reports() for copy in read_copies(report))
    judged = ((copy, verdicts.on(copy.identity)) for copy in copies)
    return [
        StaleFile(copy.path, UNCOVERED if verdict.boxes else MARKED_PRIVATE, copy)
        for copy, verdict in judged
        if verdict and not allows(verdict, copy) and os.path.lexists(copy.path)
    ]


def judge_files(
    folder: pathlib.Path, scanner: Scanner, except_for: Collection[pathlib.Path]
) -> dict[pathlib.Path, Judged]:
    """Scans the files in a shared folder, also those in its bins and caches."""
    found = (pathlib.Path(top, name) for top, _, names in os.walk(folder) for name in sorted(names))
    others = [x for x in found if x not in except_for and x.is_file() and not walk.is_clutter(x)]
    judged = [one for group in scanner.judged(others) for one in group] if others else []
    return dict(zip(others, judged, strict=True))


def remove(stale: Sequence[StaleFile], record: CopyRecord) -> list[StaleFile]:
    """Deletes those that are our own copies, and returns the others."""
    left = []
    for file in stale:
        if file.copy and file.can_be_removed:
            file.path.unlink()
            record.forget(file.copy)
        else:
            left.append(file)
    return left


def warn_of(stale: Iterable[StaleFile]) -> None:
    """Says why each file is not fine."""
    for file in stale:
        log.warning("NOT FINE TO SHARE: %s: %s", paths.as_text(file.path), file.why)


def advice(stale: Sequence[StaleFile], removed: int) -> list[str]:
    """The lines that tell an owner what was deleted, and what they must still delete."""
    lines = [f"{removed:,} earlier copies removed, which were no longer fine"] if removed else []
    if stale:
        lines.append("NOT FINE TO SHARE. Delete these files, or mark their photos as fine:")
        lines += [f"  {paths.as_text(file.path)}" for file in stale]
    if ours := sum(file.can_be_removed for file in stale):
        lines.append(f"--remove_stale deletes the {ours:,} of them that tagkd wrote")
    return lines
