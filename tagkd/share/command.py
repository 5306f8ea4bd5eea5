"""The job of `tagkd share`: a scan with the owner's verdicts, and then the copies."""

import dataclasses
from typing import IO

from tagkd.core import files
from tagkd.core.console import log, printable, progress
from tagkd.core.errors import require
from tagkd.data import reader, sources
from tagkd.data.options import TableOptions
from tagkd.media import paths
from tagkd.owner.store import open_store, store_path
from tagkd.scan.scanner import ScannerOptions
from tagkd.share import overlap
from tagkd.share.share import Summary, share


@dataclasses.dataclass(frozen=True)
class Request:
    """What to share, and how it is judged."""

    photos: str
    workdir: str
    output: str
    keep_date: bool = False
    scanner: ScannerOptions = ScannerOptions()
    options: TableOptions = TableOptions()


def scan_and_share(request: Request, results: IO[str]) -> Summary:
    """Scans, copies, and says what it did."""
    is_local = files.is_local(request.output) and files.is_local(request.workdir)
    require(is_local, "--output and --workdir must be local folders")
    library, workdir, output = map(files.local, (request.photos, request.workdir, request.output))
    require(library.is_dir(), f"{request.photos} is not a folder")
    overlap.check_output(output, library, workdir)  # Before a scan that may take hours.
    if not store_path(workdir).exists():
        log.info("%s holds no verdicts, so the model alone decides; see `tagkd review`", workdir)
    open_store(workdir).close()

    scanner = request.scanner.open(workdir)
    context = dataclasses.replace(scanner.context(request.options), ids_are_files=True)
    photos = list(sources.read_sources([request.photos], context, reader.read_photos))
    require(photos, "no photo could be read")
    judged = []
    with progress("scanning", len(photos), "photos") as bar:
        for photo, found in zip(photos, scanner.stream(photos), strict=True):
            judged.append((photo, found))
            bar.update()
    skipped = {paths.as_text(path): cause for path, cause in context.skipped.left_out.items()}

    summary = share(judged, library, workdir, output, request.keep_date, skipped)
    lines = [
        f"{summary.copied:,} copied to {output}, {summary.already_there:,} already there",
        f"{len(summary.left_out):,} left out, listed in {summary.listing}",
    ]
    if summary.no_longer_public:
        lines.append("NO LONGER PUBLIC. Delete these earlier copies, or mark their photos as fine:")
        lines += [f"  {paths.as_text(path)}" for path in summary.no_longer_public]
    for line in lines:
        print(printable(line), file=results)
    return summary
