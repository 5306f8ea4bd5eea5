"""Copies the photos that are public into a folder, and accounts for all the others."""

import dataclasses
import hashlib
import os
import pathlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from etils import epath

from tagkd.core import files, spreadsheets
from tagkd.core.console import log, progress, report_count
from tagkd.data.records import Photo
from tagkd.inference.findings import Finding
from tagkd.media import image_files, paths
from tagkd.media.image_files import BadImageError
from tagkd.share import copies, overlap, record
from tagkd.share.folder import Folder, NoPlaceError, holds
from tagkd.share.record import Entry, Record

LISTING = "left-out.csv"

_REASONS = {
    "private": "it is private",
    "review": "it needs your review",
    "unknown": "it could not be judged",
}


@dataclasses.dataclass
class Summary:
    """What a run did."""

    copied: int
    already_there: int
    left_out: dict[str, str]  # From an id to why.
    no_longer_public: list[pathlib.Path]  # Copies from earlier runs, in any folder.
    listing: pathlib.Path  # `left_out` as a table, in the workdir.


class _Original(NamedTuple):
    id: str
    path: pathlib.Path  # Absolute.
    digest: str
    orientation: int
    objection: str  # Why it is not to be shared. Empty if it is public.


def share(
    judged: Iterable[tuple[Photo, Finding]],
    library: pathlib.Path,
    workdir: pathlib.Path,
    output: pathlib.Path,
    keep_date: bool = False,
    skipped: Mapping[str, str] | None = None,
) -> Summary:
    """Gives each public photo a clean copy in `output`, unless it has one. Nothing is deleted.

    Args:
        judged: Every photo of the library, public or not, with its finding.
        library: The folder of photos, whose subfolders the output repeats.
        workdir: Where the record of copies, and the list of what was left out, are kept.
        output: The folder to share. One that overlaps the library is a `UserError`.
        keep_date: Whether a copy says when its photo was taken.
        skipped: The library's other files, with the causes, for that list.
    """
    overlap.check_output(output, library, workdir)
    workdir = files.local(workdir).absolute()
    summary = Summary(0, 0, {}, [], workdir / LISTING)
    originals = _originals(judged, library, summary)
    summary.left_out |= skipped or {}
    with record.opened(workdir) as made:
        try:
            folder = Folder(overlap.real(output), made)
            _Job(folder, made, overlap.real(library), keep_date, summary).run(originals)
        finally:  # A full disk must not silence this.
            summary.no_longer_public = _no_longer_public(made.entries(), originals)
        rows = [("id", "why"), *summary.left_out.items()]
        files.write(epath.Path(summary.listing), spreadsheets.csv_text(rows))
    return summary


def _originals(
    judged: Iterable[tuple[Photo, Finding]], library: pathlib.Path, summary: Summary
) -> list[_Original]:
    """The photos that have files. All that are not public go into the summary."""
    judged = list(judged)
    private = {x.digest: x.id for _, x in judged if x.decision == "private" and x.digest}
    given = os.path.abspath(files.local(library))
    root = overlap.real(library)
    originals = []
    for photo, found in judged:
        if objection := _objection(photo, found, private):
            summary.left_out[found.id] = objection
        if photo.path:
            path = pathlib.Path(os.path.abspath(photo.path))
            path = root / path.relative_to(given) if path.is_relative_to(given) else path
            originals.append(_Original(found.id, path, found.digest, photo.orientation, objection))
    return originals


def _objection(photo: Photo, found: Finding, private: Mapping[str, str]) -> str:
    if found.decision == "private" and found.decided_by == "person":
        return "you marked it private"
    if found.decision != "public":
        reason = _REASONS[found.decision]
        return f"{reason}: {', '.join(found.because)}" if found.because else reason
    if not (photo.path and found.digest):
        return "its own pixels were not seen"
    if found.digest in private:  # Only one of them may have the sidecar that says so.
        return f"it is the same photo as {private[found.digest]}, which is private"
    return ""


def _no_longer_public(
    entries: Sequence[Entry], originals: Sequence[_Original]
) -> list[pathlib.Path]:
    """Names each copy whose original, known by its path or else by its content, is held back."""
    held_back = [original for original in originals if original.objection]
    public = {original.digest for original in originals if not original.objection}
    by_path = {x.path: x for x in held_back}
    by_digest = {x.digest: x for x in held_back}
    found = []
    for entry in entries:
        original = by_path.get(entry.original) or by_digest.get(entry.original_digest)
        if original and entry.original_digest not in public and os.path.lexists(entry.path):
            found.append(entry.path)
            log.warning(
                "NO LONGER PUBLIC: %s is a copy of %s, and %s",
                paths.as_text(entry.path),
                original.id,
                original.objection,
            )
    return found


def _pairs(public: Sequence[_Original], entries: Sequence[Entry]) -> dict[pathlib.Path, Entry]:
    """The earlier copy of each original that has one, though the original has moved since."""
    digests = {original.path: original.digest for original in public}
    pairs: dict[pathlib.Path, Entry] = {}
    spare: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: os.path.lexists(entry.path)):
        if digests.get(entry.original) == entry.original_digest:
            pairs[entry.original] = entry
        else:
            spare.setdefault(entry.original_digest, []).append(entry)
    for original in public:
        if original.path not in pairs and spare.get(original.digest):
            pairs[original.path] = spare[original.digest].pop()
    return pairs


@dataclasses.dataclass
class _Job:
    folder: Folder
    record: Record
    library: pathlib.Path
    keep_date: bool
    summary: Summary
    claimed: set[pathlib.Path] = dataclasses.field(default_factory=set)  # Copies with an original.

    def run(self, originals: Sequence[_Original]) -> None:
        public = [original for original in originals if not original.objection]
        # `IMG.JPG` comes before `IMG.HEIC`, and so keeps its name.
        public.sort(key=lambda x: x.path.suffix.lower() not in copies.SUFFIXES["JPEG"])
        earlier = _pairs(public, self.folder.entries())
        self.claimed = {entry.path for entry in earlier.values()}
        with progress("copying", len(public), "photos") as bar:
            for original in public:
                try:
                    self._share(original, earlier.get(original.path))
                except (BadImageError, NoPlaceError) as error:
                    why = paths.as_text(str(error))
                    self.summary.left_out[original.id] = why
                    log.warning("left out %s: %s", original.id, why)
                bar.update()
        self._review_the_rest(originals)

    def _review_the_rest(self, originals: Sequence[_Original]) -> None:
        """Looks over the copies that belong to no public photo."""
        digests = {original.digest for original in originals}
        held_back = digests - {x.digest for x in originals if not x.objection}
        orphans = []
        for entry in self.folder.entries():
            is_there = os.path.lexists(entry.path)
            if is_there and entry.original_digest not in digests and entry.path not in self.claimed:
                orphans.append(entry.path.relative_to(self.folder.root))
            elif not is_there and entry.original_digest in held_back:
                self.record.forget(entry)  # Removed as we advised, so it may return once public.
        report_count("earlier copies whose originals have changed or gone", orphans)

    def _share(self, original: _Original, earlier: Entry | None) -> None:
        if earlier is None:
            self._copy(original)
        elif not os.path.lexists(earlier.path):
            raise NoPlaceError("its copy was removed from the output; a new output gets it again")
        elif (earlier.orientation, earlier.keep_date) != (original.orientation, self.keep_date):
            self._copy_again(original, earlier)
        else:
            if earlier.original != original.path:
                self.record.add(dataclasses.replace(earlier, original=original.path))
            self.summary.already_there += 1

    def _copy(self, original: _Original) -> None:
        copy = self._clean_copy(original)
        entry = self._entry(original, copy, self._name(original, copy))
        for path in self.folder.names(entry.path):
            entry = dataclasses.replace(entry, path=path)
            # Only the original's metadata has changed, or the record was lost.
            if path not in self.claimed and holds(entry):
                self.record.add(entry)
                self.summary.already_there += 1
                break
        else:
            self.folder.write(entry, copy.content)
            self.summary.copied += 1
        self.claimed.add(entry.path)

    def _copy_again(self, original: _Original, earlier: Entry) -> None:
        if not holds(earlier):
            raise NoPlaceError(
                f"you have edited {earlier.path}, so it keeps its earlier date and rotation"
            )
        copy = self._clean_copy(original)
        self.folder.write(self._entry(original, copy, earlier.path), copy.content, earlier)
        self.summary.copied += 1

    def _clean_copy(self, original: _Original) -> copies.CleanCopy:
        content = image_files.read_bytes(original.path)
        if hashlib.sha256(content).hexdigest() != original.digest:
            raise BadImageError("it has changed since the scan, or only its JPEG twin was seen")
        return copies.clean_copy(content, original.orientation, self.keep_date)

    def _name(self, original: _Original, copy: copies.CleanCopy) -> pathlib.Path:
        """Its path within the output. A table in the library may name a photo outside it."""
        is_inside = original.path.is_relative_to(self.library)
        name = original.path.relative_to(self.library if is_inside else original.path.parent)
        suffixes = copies.SUFFIXES[copy.format]
        return name if name.suffix.lower() in suffixes else name.with_suffix(suffixes[0])

    def _entry(self, original: _Original, copy: copies.CleanCopy, path: pathlib.Path) -> Entry:
        return Entry(
            path=path,
            original=original.path,
            original_digest=original.digest,
            orientation=original.orientation,
            keep_date=self.keep_date,
            digest=hashlib.sha256(copy.content).hexdigest(),
            size=len(copy.content),
        )
