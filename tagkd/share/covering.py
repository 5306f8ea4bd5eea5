"""Which parts of a photo a covered copy hides, and the covered copy of one photo."""

import functools
import io
import os
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from PIL import Image

from tagkd.core import files
from tagkd.core.errors import UserError, require, require_choice
from tagkd.media import image_files, orientation
from tagkd.media.issues import Severity
from tagkd.media.regions import Region
from tagkd.scan.detections import Analysis, Detection
from tagkd.scan.detectors import codes, objects, scene, text
from tagkd.scan.findings import as_fields, phrase_of
from tagkd.scan.scanner import Scanner
from tagkd.share import copies

KINDS = (
    "face", "plate", "account", "card", "identity", "password", "code", "key", "address", "phone",
    "email", "medical", "money", "ticket", "also",
)  # fmt: skip

# By source: the margin at each side, as a share of a box's shorter side.
_MARGINS = {objects.SOURCE: 0.2, text.SOURCE: 0.08, codes.SOURCE: 0.08}
_LEAST_MARGIN = 2  # Pixels.
# For each kind that the scene model sees, the kinds of box that cover it.
_COVERED_BY = dict.fromkeys(("people", "face", "children"), ("face",)) | {"plate": ("plate",)}


class CoveredCopy(NamedTuple):
    """A clean copy of a photo, with solid boxes over what is private."""

    content: bytes  # Of the file.
    suffix: str  # That suits it, such as ".jpg".
    covered: list[dict[str, Any]]  # Each box, with the fields of `Finding.detections`.
    doubts: list[str]  # What may be private, and got no box.


def checked_kinds(kinds: Sequence[str] | None) -> frozenset[str]:
    """The kinds that a user names, with whatever `--also` does. None means all."""
    require(not isinstance(kinds, str), f"give a list of kinds, such as [{kinds!r}]")
    require(kinds is None or kinds, "name at least one kind to cover")
    for kind in kinds or ():
        require_choice("kind to cover", kind, KINDS)
    return frozenset({*(kinds or KINDS), "also"})


def can_cover(reason: Detection) -> bool:
    """Whether boxes can take away what flags a photo. They cannot hide a home, or a deletion."""
    is_a_guess = reason.source == scene.SOURCE
    return reason.source in _MARGINS or (is_a_guess and reason.kind in (*_COVERED_BY, "also"))


def to_cover(analysis: Analysis, kinds: Collection[str] = KINDS) -> list[Detection]:
    """The detections that get a box, each with the region that is painted."""
    width, height = analysis.size
    found = []
    for detection in analysis.detections:
        region = detection.region
        if region and detection.source in _MARGINS and detection.kind in kinds:
            margin = max(
                _LEAST_MARGIN, _MARGINS[detection.source] * min(region.box(analysis.size)[2:])
            )
            found.append(detection._replace(region=region.grown(margin / width, margin / height)))
    return found


def stored_regions(analysis: Analysis, regions: Sequence[Region | None]) -> tuple[Region, ...]:
    """Regions of the upright photo, on whole pixels of its picture as that is stored."""
    width, height = analysis.size
    found = []
    for left, top, right, bottom in (x.pixels(analysis.size) for x in regions if x):
        whole = Region(left / width, top / height, right / width, bottom / height)
        stored = orientation.stored_region(whole, analysis.orientation)
        found.append(Region._make(round(edge, 9) for edge in stored))
    return tuple(dict.fromkeys(found))


def _what(detection: Detection) -> str:
    return f"also {detection.phrase}" if detection.kind == "also" else detection.kind


def doubts(analysis: Analysis, covered: Sequence[Detection]) -> list[str]:
    """What a scan saw or could not read, and no box covers."""
    boxed = set(map(_what, covered))
    found = [x.message for x in analysis.issues if x.severity > Severity.EXTRA]
    for detection in analysis.detections:
        is_seen = detection.score >= detection.thresholds.review and not detection.is_runner_up
        if is_seen and boxed.isdisjoint(_COVERED_BY.get(detection.kind, [_what(detection)])):
            seems = "it seems to show" if detection.source == scene.SOURCE else "no box covers:"
            is_sentence = detection.kind == "other"
            found.append(f"{'it' if is_sentence else seems} {phrase_of(detection)}")
    return list(dict.fromkeys(found))


@functools.lru_cache(maxsize=1)
def _scanner(model: str | None, also: tuple[str, ...]) -> Scanner:
    return Scanner(model, also).with_boxes()


def cover_photo(
    photo: files.PathLike | bytes | Image.Image,
    kinds: Sequence[str] | None = None,
    also: Sequence[str] = (),
    model: files.PathLike | None = None,
) -> CoveredCopy:
    """A copy of one photo without its metadata, and with faces, plates and secrets covered.

    It can miss some, so look at the copy. The networks stay loaded for the next call.

    Args:
        photo: A file's path or bytes, or a Pillow image.
        kinds: Those to cover, such as `["face"]`. Without any, all.
        also: Further things to cover, in English, such as `["tattoo"]`.
        model: A model folder from `tagkd pixels`, by which the copy's doubts are found.
    """
    chosen = checked_kinds(kinds)
    require(not isinstance(also, str), f"give a list of things, such as [{also!r}]")
    if isinstance(photo, Image.Image):
        photo = _as_file(photo)
    if isinstance(photo, str | os.PathLike):
        require(not files.local(photo).is_dir(), f"{photo!s} is a folder; see `tagkd cover`")
    scanner = _scanner(None if model is None else os.fspath(model), tuple(also))
    [[(analysis, _)]] = filter(None, scanner.judged([photo]))
    if analysis.identity is None or analysis.twin:
        raise UserError(
            f"cannot cover the photo: {analysis.issues[-1 if analysis.twin else 0].message}"
        )
    covered = to_cover(analysis, chosen)
    boxes = stored_regions(analysis, [detection.region for detection in covered])
    options = copies.CopyOptions(analysis.photo.orientation, crop=analysis.photo.crop, boxes=boxes)
    if isinstance(photo, str | os.PathLike):
        photo = image_files.read_unchanged(files.local(photo), analysis.identity.file)
    copy = copies.clean_copy(bytes(photo), options)
    fields = [as_fields(detection, analysis.size) for detection in covered]
    return CoveredCopy(
        copy.content, copies.SUFFIXES[copy.format][0], fields, doubts(analysis, covered)
    )


def _as_file(image: Image.Image) -> bytes:
    content = io.BytesIO()
    options = {"exif": image.getexif(), "icc_profile": image.info.get("icc_profile")}
    image.save(content, "TIFF" if image.mode in ("CMYK", "F", "I") else "PNG", **options)
    return content.getvalue()
