"""Copies the photos that are public into a folder, and accounts for all else that is there."""

import dataclasses
import os
import pathlib
from collections.abc import Mapping, Sequence

from etils import epath

from tagkd.core import files, spreadsheets
from tagkd.core.console import log, progress, report_count
from tagkd.media import paths
from tagkd.media.image_files import BadImageError
from tagkd.owner import workdirs
from tagkd.scan.library import require_present
from tagkd.scan.scanner import Judged, Scanner
from tagkd.share import audit, overlap, record
from tagkd.share.audit import StaleFile
from tagkd.share.copier import Copier, earlier_copies
from tagkd.share.folder import NotCopiedError, OutputFolder, is_unchanged
from tagkd.share.originals import Original, objection_to, originals_of
from tagkd.share.record import CopyRecord

LISTING = "left-out.csv"


@dataclasses.dataclass(frozen=True)
class ShareJob:
    """Where photos come from and go to, and how they are copied."""

    library: pathlib.Path
    workdir: pathlib.Path  # Keeps the record of copies, and the list of what was left out.
    output: pathlib.Path
    keep_date: bool = False  # Whether a copy says when its photo was taken.
    keep_names: bool = False  # Whether copies have their originals' names and subfolders.
    remove_stale: bool = False  # Whether to delete our own copies that are no longer fine.


@dataclasses.dataclass
class ShareSummary:
    """What a run did."""

    listing: pathlib.Path  # `left_out` as a table, in the workdir.
    copied: int = 0
    already_there: int = 0
    removed: int = 0
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)  # From an id to why.
    stale: list[StaleFile] = dataclasses.field(default_factory=list)  # In any folder.
    flagged: list[StaleFile] = dataclasses.field(default_factory=list)  # Those found by scanning.


def share(
    job: ShareJob, scanner: Scanner, photos: Sequence[Judged], skipped: Mapping[str, str]
) -> ShareSummary:
    """Gives each public photo a clean copy in the output, unless it has one.

    Args:
        job: An output that overlaps the library or the workdir is a `UserError`.
        scanner: Judges the files that are in the output already.
        photos: Every photo of the library, public or not.
        skipped: The library's other files, with the causes, for the list of what was left out.
    """
    overlap.check_output(job.output, job.library, job.workdir)
    originals = _originals(job, scanner, photos)
    summary = ShareSummary(job.workdir / LISTING)
    summary.left_out = {x.id: x.objection for x in originals if x.objection} | dict(skipped)
    scanner.keep_preferences()
    with record.opened(job.workdir) as made:
        try:
            summary.flagged = _fill(job, scanner, originals, made, summary)
        finally:  # A full disk must not silence this.
            stale = audit.stale_copies(made.copies(), originals, scanner.judge.verdicts)
            every = (*audit.stale_covered_copies(scanner.judge.verdicts), *summary.flagged, *stale)
            summary.stale = list({file.path: file for file in every}.values())
            audit.warn_of(summary.stale)
        _note_objections(made, stale)
        if job.remove_stale:
            left = audit.remove(summary.stale, made)
            summary.removed, summary.stale = len(summary.stale) - len(left), left
        rows = [("id", "why"), *summary.left_out.items()]
        files.write(epath.Path(summary.listing), spreadsheets.csv_text(rows), is_private=True)
    not_copied = [x.path for x in originals if x.path and x.id in summary.left_out]
    require_present([job.library, *not_copied])
    return summary


def _originals(job: ShareJob, scanner: Scanner, photos: Sequence[Judged]) -> list[Original]:
    """Refuses a workdir without verdicts if another calls one of the photos private."""
    elsewhere = workdirs.verdicts_elsewhere(job.workdir)
    if not scanner.judge.verdicts:
        for workdir, verdicts in elsewhere.items():
            if any(verdicts.calls_private(analysis.identity) for analysis, _ in photos):
                raise workdirs.new_workdir_error(job.workdir, workdir)
    return originals_of(photos, job.library, scanner.judge.verdicts, job.keep_date, elsewhere)


def _fill(
    job: ShareJob,
    scanner: Scanner,
    originals: Sequence[Original],
    made: CopyRecord,
    summary: ShareSummary,
) -> list[StaleFile]:
    """Makes the copies. Returns the other files in the output that a scan of them flags."""
    folder = OutputFolder(files.real(job.output), made)
    public = [original for original in originals if not original.objection]
    earlier = earlier_copies(public, folder.copies())
    current = {copy.path for copy in earlier.values() if is_unchanged(copy)}
    others = audit.judge_files(folder.root, scanner, except_for=current)
    paired = {copy.path for copy in earlier.values()}
    unpaired = {k: x.identity for k, (x, _) in others.items() if x.identity and k not in paired}
    copier = Copier(folder, made, unpaired, files.real(job.library) if job.keep_names else None)
    with progress("copying", len(public), "photos") as bar:
        for original in public:
            try:
                _, is_written = copier.provide(original, earlier.get(original.id))
            except (BadImageError, NotCopiedError) as error:
                summary.left_out[original.id] = why = paths.as_text(str(error))
                log.warning("left out %s: %s", original.id, why)
            else:
                summary.copied += is_written
                summary.already_there += not is_written
            bar.update()
    copier.report()
    _forget_removed(folder, made, originals)
    unaccounted = {path: judged for path, judged in others.items() if path not in copier.found}
    return _flagged(unaccounted, folder, scanner, originals)


def _forget_removed(folder: OutputFolder, made: CopyRecord, originals: Sequence[Original]) -> None:
    """A copy that was deleted while its photo was not public is made again once it is public."""
    index = audit.OriginalIndex(originals)
    for copy in folder.copies():
        is_held_back = all(original.objection for original in index.with_picture_of(copy))
        if is_held_back and not os.path.lexists(copy.path):
            made.forget(copy)


def _flagged(
    judged: Mapping[pathlib.Path, Judged],
    folder: OutputFolder,
    scanner: Scanner,
    originals: Sequence[Original],
) -> list[StaleFile]:
    recorded = {copy.path: copy for copy in folder.copies()}
    held_back = {x.identity.picture: x.objection for x in originals if x.identity and x.objection}
    flagged = []
    unjudged = []
    for path, one in judged.items():
        copy, identity = recorded.get(path), one.analysis.identity
        verdict = scanner.judge.verdicts.on(copy.identity) if copy else None
        if copy and verdict and audit.allows(verdict, copy) and is_unchanged(copy):
            continue
        if one.decision.outcome == "unknown":
            unjudged.append(paths.as_text(path))
        elif why := objection_to(one) or held_back.get(identity.picture if identity else ""):
            flagged.append(StaleFile(path, why, copy))
    report_count("files in the output that tagkd did not write, and cannot judge", unjudged)
    return flagged


def _note_objections(made: CopyRecord, stale: Sequence[StaleFile]) -> None:
    """Keeps each objection, so that it outlasts the original."""
    objections = {file.path: file.why for file in stale}
    for copy in made.copies():
        if copy.objection != objections.get(copy.path, "") and os.path.lexists(copy.path):
            made.add(copy._replace(objection=objections.get(copy.path, "")))
