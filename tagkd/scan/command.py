"""The job of `tagkd scan`: from inputs, through a `Scanner`, to rows and a report."""

import collections
import dataclasses
import pathlib
import shlex
from collections.abc import Iterator, Sequence
from typing import IO, Any

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import look_up
from tagkd.data import sources
from tagkd.data.options import TableOptions
from tagkd.inference.decisions import DECISIONS, GateCounts
from tagkd.owner import workdirs
from tagkd.owner.preferences import PreferenceChanges
from tagkd.reports import row_formats
from tagkd.reports.gallery import Gallery, GalleryEntry
from tagkd.scan.library import LibraryScan
from tagkd.scan.scanner import Judged, Scanner

_SHOWN = ("id", "p_private", "decision", "because", "exposes", "decided_by")
FIELDS = (*_SHOWN, "doubts", "detections", "model_score")
_FIELDS_BY_FORMAT = {"table": _SHOWN, "csv": (*_SHOWN, "model_score"), "jsonl": FIELDS}


@dataclasses.dataclass(frozen=True)
class ScanRequest:
    """What to scan, and how."""

    paths: Sequence[str]
    changes: PreferenceChanges = PreferenceChanges()
    workdir: str | None = None
    format: str = "table"
    report: str | None = None
    options: TableOptions = TableOptions()


def scan(request: ScanRequest, output: IO[str]) -> GateCounts:
    """Writes a row for each photo and video."""
    write = look_up("format", request.format, row_formats.FORMATS)
    fields = _FIELDS_BY_FORMAT[request.format]
    sources.check_paths(request.paths)
    gallery = None if request.report is None else Gallery(request.report, sees_pixels=True)
    scanner = Scanner.for_command(request.changes, workdir_for(request.paths, request.workdir))
    library = LibraryScan(scanner, request.paths, request.options)
    counts = dict.fromkeys(DECISIONS, 0)
    exposed = collections.Counter[str]()
    unclear = 0

    def rows() -> Iterator[Sequence[Any]]:
        nonlocal unclear
        for judged in (judged for group in library for judged in group):
            found = judged.finding
            counts[found.decision] += 1
            exposed.update(found.exposes)
            unclear += not found.is_clear
            for doubt in found.doubts:
                library.skipped.doubt(f"{found.id}: {doubt}")
            if gallery:
                gallery.add(_gallery_entry(judged))
            found.p_private = found.p_private and round(found.p_private, 6)
            found.model_score = found.model_score and round(found.model_score, 6)
            yield [getattr(found, field) for field in fields]

    write(fields, rows(), output)
    output.flush()
    totals = counts | {"doubts": library.skipped.doubts}
    log.info("%s", ", ".join(f"{count:,} {name}" for name, count in totals.items()))
    if exposed:
        shown = ", ".join(f"{name} in {count:,}" for name, count in exposed.most_common())
        log.info("the files' metadata exposes: %s", shown)
    if gallery:
        gallery.write(scanner.thresholds, library.skipped)
        log.info("the report is %s", request.report)
    if request.format == "table":
        _suggest_next_step(request, is_any_flagged=bool(counts["private"] + counts["review"]))
    return GateCounts(counts["private"], unclear + library.skipped.doubts)


def list_kinds(changes: PreferenceChanges, format_name: str, output: IO[str]) -> None:
    """Writes a row for each kind."""
    write = look_up("format", format_name, row_formats.FORMATS)
    kinds = Scanner.for_command(changes, None).models.kinds.items()
    rows = [(name, "yes" if x.can_be_allowed else "no", x.about) for name, x in kinds]
    write(("id", "can_be_allowed", "about"), rows, output)


def workdir_for(inputs: Sequence[str], named: str | None) -> pathlib.Path | None:
    """The workdir that is `named`, or the default one if it has verdicts on one of the `inputs`.

    It is for a command that only reads the workdir, and stores no preference in it.
    """
    folders = dict.fromkeys(x if x.is_dir() else x.parent for x in map(files.local, inputs))
    if named is not None:
        chosen = [workdirs.choose(named, folder) for folder in folders]
        if not workdirs.has_store(chosen[0]):
            log.warning("%s holds no verdicts; see `tagkd review`", named)
        return chosen[0]
    holders = {workdir: folder for folder in folders for workdir in workdirs.holders(folder)}
    default = workdirs.default_workdir()
    if default in holders:
        log.info("your verdicts from `tagkd review` count")
        return workdirs.choose(default, holders[default])
    for workdir, folder in holders.items():
        log.warning("your verdicts on %s count only with --workdir=%s", folder, workdir)
    return None


def _gallery_entry(judged: Judged) -> GalleryEntry:
    analysis, decision = judged
    found = judged.finding
    return GalleryEntry(
        found.id,
        found.p_private,
        found.decision,
        found.because,
        found.exposes,
        path=(analysis.twin or analysis.photo.path) if analysis.identity else None,
        orientation=analysis.photo.orientation,
        regions=[x.region for x in decision.reasons if x.region],
    )


def _suggest_next_step(request: ScanRequest, is_any_flagged: bool) -> None:
    if len(request.paths) > 1 or not files.local(request.paths[0]).is_dir():
        if not request.report:
            log.info("next: add --report=FILE.html to see the photos, and where each is private")
        return
    arguments = [request.paths[0], *([f"--workdir={request.workdir}"] if request.workdir else [])]
    if is_any_flagged:
        log.info("next: see and correct them with: tagkd review %s", shlex.join(arguments))
    else:
        log.info("next: make clean copies with: tagkd share %s --output=DIR", shlex.join(arguments))
