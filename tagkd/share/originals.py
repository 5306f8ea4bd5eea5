"""Which photos may be copied, and why each of the others may not."""

import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tagkd.core import files
from tagkd.media.identity import Identity
from tagkd.owner.verdicts import Verdicts
from tagkd.scan.scanner import Judged
from tagkd.share.copies import CopyOptions

MARKED_PRIVATE = "you marked it private"

_OBJECTIONS = {
    "private": "it is private",
    "review": "it needs your review",
    "unknown": "it could not be judged",
}
_OF_THE_FILE_ALONE = ("deleted", "edited")  # To delete a duplicate says nothing of its picture.


class Original(NamedTuple):
    """A photo of the library."""

    id: str
    path: pathlib.Path | None  # Absolute.
    identity: Identity | None  # None if it was not seen.
    options: CopyOptions
    objection: str  # Why it is not to be copied. Empty if it is public.


def objection_to(judged: Judged) -> str:
    """Why a photo is not public, or nothing if it is."""
    decision = judged.decision
    if decision.outcome == "public":
        return ""
    if decision.is_verdict:
        return MARKED_PRIVATE
    because = ", ".join(judged.finding.because)
    return f"{_OBJECTIONS[decision.outcome]}: {because}"


def originals_of(
    photos: Sequence[Judged],
    library: pathlib.Path,
    verdicts: Verdicts,
    keep_date: bool = False,
    elsewhere: Mapping[pathlib.Path, Verdicts] | None = None,
) -> list[Original]:
    """Each photo, with any objection to its copy.

    Args:
        photos: All of the library's, public or not.
        library: The folder of photos.
        verdicts: Those that decided. A photo that is fine if covered gets its owner's boxes.
        keep_date: Whether a copy is to say when its photo was taken.
        elsewhere: The verdicts in the owner's other workdirs. A private one there counts too.
    """
    # Of two files with one picture, only one may have the sidecar or the name that flags it.
    flagged = {
        analysis.identity.picture: analysis.photo.id
        for analysis, decision in photos
        if analysis.identity
        and decision.outcome != "public"
        and (
            analysis.photo.faults or any(x.kind not in _OF_THE_FILE_ALONE for x in decision.reasons)
        )
    }
    given, root = os.path.abspath(library), files.real(library)
    originals = []
    for judged in photos:
        photo, identity = judged.analysis.photo, judged.analysis.identity
        boxes = verdicts.boxes_on(identity, photo.possible_marks)
        objection = "" if boxes else objection_to(judged)
        if not objection and judged.analysis.twin:
            objection = "only its JPEG twin could be read"
        if not objection and identity and not judged.decision.is_verdict:
            if identity.picture in flagged:
                objection = f"it is the same picture as a flagged one: {flagged[identity.picture]}"
            for workdir, others in (elsewhere or {}).items():
                if others.calls_private(identity):
                    objection = f"{MARKED_PRIVATE} in another workdir: {workdir}"
        path = photo.path and pathlib.Path(os.path.abspath(photo.path))
        if path and path.is_relative_to(given):
            path = root / path.relative_to(given)
        options = CopyOptions(photo.orientation, keep_date, photo.crop, boxes)
        originals.append(Original(photo.id, path, identity, options, objection))
    return originals
