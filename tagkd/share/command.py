"""The job of `tagkd share`: a scan with the owner's verdicts, and then the copies."""

import dataclasses
from typing import IO

from tagkd.core import files
from tagkd.core.console import log, printable
from tagkd.core.errors import require
from tagkd.data.options import TableOptions
from tagkd.owner import workdirs
from tagkd.owner.preferences import PreferenceChanges
from tagkd.scan.library import LibraryScan
from tagkd.scan.scanner import Scanner
from tagkd.share import audit, overlap
from tagkd.share.share import ShareJob, ShareSummary, share


@dataclasses.dataclass(frozen=True)
class ShareRequest:
    """What to share, and how it is judged. The switches are flags, and fields of a `ShareJob`."""

    photos: str
    output: str
    workdir: str | None = None
    start_afresh: bool = False
    keep_date: bool = False
    keep_names: bool = False
    remove_stale: bool = False
    changes: PreferenceChanges = PreferenceChanges()
    options: TableOptions = TableOptions()


def scan_and_share(request: ShareRequest, results: IO[str]) -> ShareSummary:
    """Scans, copies, and says what it did."""
    require(files.is_local(request.output), "--output must be a local folder")
    library, output = files.local(request.photos), files.local(request.output)
    require(library.is_dir(), f"{request.photos} is not a folder")
    workdir = workdirs.choose(request.workdir, library, request.start_afresh)
    overlap.check_output(output, library, workdir)  # Before a scan that may take hours.
    scanner = Scanner.for_command(request.changes, workdir)
    if scanner.judge.verdicts:
        workdirs.register(workdir, library)
    else:
        log.info("there are no verdicts yet, so the models alone decide; see `tagkd review`")

    scan = LibraryScan(scanner, [request.photos], request.options)
    photos = scan.judge_all()
    switches = (request.keep_date, request.keep_names, request.remove_stale)
    summary = share(ShareJob(library, workdir, output, *switches), scanner, photos, scan.left_out())
    for line in _lines(summary, request):
        print(printable(line), file=results)
    return summary


def _lines(summary: ShareSummary, request: ShareRequest) -> list[str]:
    return [
        f"{summary.copied:,} copied to {request.output}, {summary.already_there:,} already there",
        f"{len(summary.left_out):,} left out, listed in {summary.listing}",
        *audit.advice(summary.stale, summary.removed),
    ]
