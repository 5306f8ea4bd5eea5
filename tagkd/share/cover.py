"""The job of `tagkd cover`: a covered copy of each photo, a manifest, and a contact sheet."""

import contextlib
import dataclasses
import json
import os
import pathlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import IO

from tagkd.core import files
from tagkd.core.console import log, printable, report_count
from tagkd.core.errors import require
from tagkd.data import sources
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.media import orientation, paths, walk
from tagkd.media.image_files import BadImageError
from tagkd.owner import workdirs
from tagkd.owner.preferences import PreferenceChanges
from tagkd.owner.verdicts import Verdicts
from tagkd.reports.contact_sheet import ContactSheet
from tagkd.scan import judge
from tagkd.scan.detections import ALWAYS_PRIVATE, Detection
from tagkd.scan.detectors import marks
from tagkd.scan.findings import as_fields, phrase_of
from tagkd.scan.library import LibraryScan
from tagkd.scan.scanner import Judged, Scanner
from tagkd.share import audit, covering, overlap, record
from tagkd.share.copier import Copier
from tagkd.share.copies import CopyOptions
from tagkd.share.folder import NotCopiedError, OutputFolder
from tagkd.share.originals import MARKED_PRIVATE, Original, objection_to

MANIFEST_FORMAT = 1

_MAY_BE_MARKED = "it needs your review, since you may have cropped, hidden or deleted it"
_NEARLY_ALL = 0.9  # Of a picture's area.


@dataclasses.dataclass(frozen=True)
class CoverRequest:
    """What to cover, and where the copies go."""

    paths: Sequence[str]
    output: str
    kinds: Sequence[str] | None = None
    manifest: str | None = None
    workdir: str | None = None
    keep_date: bool = False
    keep_names: bool = False
    remove_stale: bool = False
    changes: PreferenceChanges = PreferenceChanges()
    options: TableOptions = TableOptions()


@dataclasses.dataclass
class CoverSummary:
    """What a run did."""

    copies: int = 0
    boxes: int = 0
    removed: int = 0
    to_check: dict[str, str] = dataclasses.field(default_factory=dict)  # From a copy to why.
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)  # From an id to why.
    stale: list[audit.StaleFile] = dataclasses.field(default_factory=list)


def cover(request: CoverRequest, results: IO[str]) -> CoverSummary:
    """Copies each photo as soon as it is scanned. Run again, it goes on where it stopped."""
    kinds = covering.checked_kinds(request.kinds)
    sources.check_paths(request.paths)
    output, report, manifest = _places(request)
    workdir = _workdir(request)
    without_boxes = Scanner.for_command(request.changes, workdir)
    scanner = without_boxes.with_boxes()
    scan = LibraryScan(scanner, request.paths, request.options)
    refused = _refused_pictures(without_boxes, scan.photos, workdir)
    report.mkdir(mode=0o700, parents=True, exist_ok=True)
    workdirs.register_cover_report(report)
    with record.opened(report) as made, _opened_privately(manifest) as lines:
        folder = OutputFolder(output, made)
        job = _Job(folder, made, _common_folder(request), lines, ContactSheet(report, output))
        originals = []
        for group in scan:
            scanner.reload()  # The review page may be open all the while.
            for judged in group:
                verdicts = scanner.judge.verdicts
                covered = _boxes(judged, kinds, verdicts)
                original = _original(judged, covered, request.keep_date)
                originals.append(original._replace(objection=_objection(judged, verdicts, refused)))
                job.add(originals[-1], judged, covered)
        summary = job.summary
        summary.left_out |= scan.left_out()
        summary.stale = audit.stale_copies(folder.copies(), originals, scanner.judge.verdicts)
        audit.warn_of(summary.stale)
        if request.remove_stale:
            left = audit.remove(summary.stale, made)
            summary.removed, summary.stale = len(summary.stale) - len(left), left
        ours = {copy.path for copy in folder.copies()}
    found = (x for x in output.rglob("*") if x.is_file() and not walk.is_clutter(x))
    others = [paths.as_text(path) for path in found if path not in ours]
    job.copier.report()
    report_count("files in the output that cover did not write, and has not checked", others)
    sheet = job.sheet.write(summary.left_out)
    for line in _lines(summary, request, sheet, manifest):
        print(printable(line), file=results)
    return summary


def _workdir(request: CoverRequest) -> pathlib.Path:
    """The one that has verdicts on the photos, as for `share`."""
    given = map(files.local, request.paths)
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in given)
    with_verdicts = [folder for folder in folders if workdirs.holders(folder)] or list(folders)[:1]
    chosen = {workdirs.choose(request.workdir, folder) for folder in with_verdicts}
    require(len(chosen) == 1, "these photos have verdicts in several workdirs; give --workdir")
    return chosen.pop()


def _refused_pictures(
    scanner: Scanner, photos: Sequence[Photo], workdir: pathlib.Path
) -> dict[str, str]:
    """By a picture's digest, why it is not copied under any name."""
    put_away = [x for x in photos if x.faults or {"hidden", "locked"} & set(x.marks)]
    analyses = (analysis for group in scanner.judged(put_away) for analysis, _ in group)
    why = "it is the same picture as one that you hid, or may have: {}"
    refused = {x.identity.picture: why.format(x.photo.id) for x in analyses if x.identity}
    for other, verdicts in workdirs.verdicts_elsewhere(workdir).items():
        digests = [x.identity.picture or x.identity.file for x in verdicts if x.is_private]
        refused |= dict.fromkeys(digests, f"{MARKED_PRIVATE} in another workdir: {other}")
    return refused


def _places(request: CoverRequest) -> tuple[pathlib.Path, pathlib.Path, pathlib.Path]:
    """The output, the folder beside it that tells of the originals, and the manifest."""
    require(files.is_local(request.output), "--output must be a local folder")
    output = files.real(files.local(request.output))
    require(output.name, "--output must be a folder of its own")
    report = output.with_name(f"{output.name}-report")
    for given in map(files.local, request.paths):
        overlap.check_output(output, given, report)
    is_ours = (report / record.NAME).exists() or not report.exists() or not any(report.iterdir())
    require(is_ours, f"{report} is needed for the report, and is in use; choose another --output")
    manifest = files.real(files.local(request.manifest or report / "manifest.jsonl"))
    require(not manifest.is_dir(), f"--manifest must be a file, and {manifest} is a folder")
    if manifest.exists():
        with manifest.open("rb") as file:
            start = file.read(7)
        require(start in (b"", b'{"id": '), f"{manifest} is no manifest, and is not overwritten")
    if manifest.is_relative_to(output):
        log.warning("the manifest names the originals, so do not send it with the copies")
    return output, report, manifest


@contextlib.contextmanager
def _opened_privately(path: pathlib.Path) -> Iterator[IO[str]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with path.open("w", encoding="utf-8", buffering=1) as file:
        yield file


def _common_folder(request: CoverRequest) -> pathlib.Path | None:
    """The folder from which copies take their names, if they are to keep them."""
    given = [files.real(files.local(path)) for path in request.paths]
    common = pathlib.Path(os.path.commonpath([x if x.is_dir() else x.parent for x in given]))
    return common if request.keep_names else None


def _boxes(judged: Judged, kinds: Collection[str], verdicts: Verdicts) -> list[Detection]:
    """The boxes that its owner has confirmed, or else those that were found."""
    analysis = judged.analysis
    confirmed = verdicts.boxes_on(analysis.identity, analysis.photo.possible_marks)
    upright = [orientation.upright_region(box, analysis.orientation) for box in confirmed]
    own = [Detection("also", 1.0, judge.SOURCE, ALWAYS_PRIVATE, region) for region in upright]
    return own or covering.to_cover(analysis, kinds)


def _objection(judged: Judged, verdicts: Verdicts, refused: Mapping[str, str]) -> str:
    """Why a photo must not be copied, or an empty string."""
    analysis, decision = judged
    if analysis.twin:
        return "only its JPEG twin could be read"
    if analysis.identity is None:
        return objection_to(judged)
    if verdict := verdicts.on(analysis.identity, analysis.photo.possible_marks):
        return MARKED_PRIVATE if verdict.is_private and not verdict.boxes else ""
    versions = (judge.VERSION_OF_PRIVATE, judge.VERSION_OF_COVERED)
    own = [phrase_of(x) for x in decision.reasons if x.source == marks.SOURCE or x in versions]
    own += [f"{_MAY_BE_MARKED}: {fault}" for fault in analysis.photo.faults[:1]]
    file, picture, _ = analysis.identity
    return ", ".join(own) or refused.get(picture) or refused.get(file, "")


def _original(judged: Judged, covered: Sequence[Detection], keep_date: bool) -> Original:
    analysis = judged.analysis
    photo = analysis.photo
    boxes = covering.stored_regions(analysis, [detection.region for detection in covered])
    options = CopyOptions(photo.orientation, keep_date, photo.crop, boxes)
    return Original(photo.id, photo.path and files.real(photo.path), analysis.identity, options, "")


class _Job:
    """Gives each photo its copy, its line in the manifest and its place on the sheet."""

    def __init__(
        self,
        folder: OutputFolder,
        made: record.CopyRecord,
        names_from: pathlib.Path | None,
        manifest: IO[str],
        sheet: ContactSheet,
    ):
        self.summary = CoverSummary()
        self.sheet = sheet
        self.copier = Copier(folder, made, {}, names_from)
        self._root = folder.root
        self._manifest = manifest
        self._earlier: dict[str, list[record.RecordedCopy]] = {}
        for copy in folder.copies():
            self._earlier.setdefault(copy.identity.picture, []).append(copy)

    def add(self, original: Original, judged: Judged, covered: Sequence[Detection]) -> None:
        try:
            if original.objection:
                raise NotCopiedError(original.objection)
            path, _ = self.copier.provide(original, self._take_earlier(original))
        except (BadImageError, NotCopiedError) as error:
            self.summary.left_out[original.id] = why = paths.as_text(str(error))
            log.warning("left out %s: %s", original.id, why)
            return
        name = paths.as_text(path.relative_to(self._root))
        if any(box.area > _NEARLY_ALL for box in original.options.boxes):
            log.warning("a box covers nearly all of %s, the copy of %s", name, original.id)
        is_confirmed = judged.decision.is_verdict and all(x.source == judge.SOURCE for x in covered)
        doubts = [] if is_confirmed else covering.doubts(judged.analysis, covered)
        doubts += [
            f"it {phrase_of(x)}" for x in judged.decision.reasons if x.source == judge.SOURCE
        ]
        fields = [as_fields(detection, judged.analysis.size) for detection in covered]
        row = {"id": original.id, "copy": name, "covered": fields, "doubts": doubts}
        print(json.dumps(row | {"format": MANIFEST_FORMAT}), file=self._manifest)
        self.sheet.add(path, original.id, len(covered), doubts)
        self.summary.copies += 1
        self.summary.boxes += len(covered)
        if doubts:
            self.summary.to_check[name] = "; ".join(doubts)

    def _take_earlier(self, original: Original) -> record.RecordedCopy | None:
        """The copy that this file has, or that it had under another name."""
        assert original.identity
        same = self._earlier.get(original.identity.picture, [])
        own = [x for x in same if x.original == original.path]
        own += [x for x in same if not os.path.lexists(x.original)]
        if own:
            same.remove(own[0])
        return own[0] if own else None


def _lines(
    summary: CoverSummary, request: CoverRequest, sheet: pathlib.Path, manifest: pathlib.Path
) -> list[str]:
    lines = [
        f"{summary.copies:,} copies in {request.output}, with {summary.boxes:,} boxes; "
        f"{len(summary.left_out):,} files left out"
    ]
    if summary.to_check:
        lines.append("These copies may show something private that got no box:")
        lines += [f"  {name}: {why}" for name, why in summary.to_check.items()]
    return [
        *lines,
        *audit.advice(summary.stale, summary.removed),
        f"The manifest is {manifest}",
        f"cover can miss faces, plates and text. Before you send the copies, look at {sheet}",
    ]
