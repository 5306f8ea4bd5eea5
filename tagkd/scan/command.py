"""The job of `tagkd scan`: from sources, through a `Scanner`, to rows and a report."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import IO, Any

from tagkd.core.console import log, progress
from tagkd.core.errors import look_up, require
from tagkd.data import reader, sources
from tagkd.data.options import TableOptions
from tagkd.inference.decisions import DECISIONS, GateCounts
from tagkd.reports import row_formats
from tagkd.reports.gallery import Gallery
from tagkd.scan.scanner import ScannerOptions

FIELDS = ("id", "p_private", "decision", "because", "exposes", "decided_by")


@dataclasses.dataclass(frozen=True)
class Request:
    """What to scan, and how."""

    paths: Sequence[str]
    scanner: ScannerOptions = ScannerOptions()
    workdir: str | None = None
    format: str = "table"
    report: str | None = None
    options: TableOptions = TableOptions()


def scan(request: Request, output: IO[str]) -> GateCounts:
    """Writes a row for each photo and video."""
    write = look_up("format", request.format, row_formats.FORMATS)
    sources.check_paths(request.paths)
    gallery = None if request.report is None else Gallery(request.report, sees_pixels=True)
    scanner = request.scanner.open(request.workdir)
    context = dataclasses.replace(scanner.context(request.options), ids_are_files=True)
    photos = list(sources.read_sources(request.paths, context, reader.read_photos))
    require(photos, "no photo could be read")
    counts = dict.fromkeys(DECISIONS, 0)
    exposed = collections.Counter[str]()
    unclear = 0

    def rows() -> Iterator[Sequence[Any]]:
        nonlocal unclear
        with progress("scanning", len(photos), "photos") as bar:
            for found, photo in zip(scanner.stream(photos), photos, strict=True):
                counts[found.decision] += 1
                exposed.update(found.exposes)
                if not found.is_clear:
                    unclear += 1
                for doubt in found.doubts:
                    context.skipped.doubt(f"{found.id}: {doubt}")
                if gallery:
                    gallery.add(found, photo)
                bar.update()
                p_private = found.p_private and round(found.p_private, 6)
                yield (
                    found.id,
                    p_private,
                    found.decision,
                    found.because,
                    found.exposes,
                    found.decided_by,
                )

    write(FIELDS, rows(), output)
    output.flush()
    totals = counts | {"doubts": context.skipped.doubts}
    log.info("%s", ", ".join(f"{count:,} {name}" for name, count in totals.items()))
    if exposed:
        shown = ", ".join(f"{name} in {count:,}" for name, count in exposed.most_common())
        log.info("the files' metadata exposes: %s", shown)
    if gallery:
        gallery.write(scanner.thresholds, context.skipped)
        log.info("the report is %s", request.report)
    return GateCounts(counts["private"], unclear + context.skipped.doubts)
