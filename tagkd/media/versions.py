"""Tells by their names which files in a folder are one photo: an original, its edits, its video."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from tagkd.media.metadata.inspection import MEDIA, kind_by_name
from tagkd.media.names import folded

_APPLE_EDIT = re.compile(r"(img_)e(\d{4,}.*)")
# What Google Takeout, Lightroom, Windows and others add to the name of an edit.
_EDIT = re.compile(
    r"(.+?)(?:[-_. ]+\(?(?:edit(?:ed)?|crop(?:ped)?|redacted|bearbeitet|modifié|editado|ha editado"
    r"|modificato|bewerkt|redigert|edytowane|編集済み)\)?(?:[-_ ]?\d{1,2})?|~\d{1,2})(\(\d+\))?"
)
_PIXEL_PAIR = re.compile(r"\.raw-\d\d(\.mp)?\.(cover|original)")  # A Pixel's JPEG and its DNG.
_ORIGINAL = re.compile(r"(.+?)[-_. ]+\(?orig(?:inal)?\)?")


class Version(NamedTuple):
    """What a file's name says of it."""

    photo: str  # Equal for all the files of one photo.
    edits: int  # More for an edit than for its original.


def version_of(name: str) -> Version:
    """Reads the name of a file."""
    stem = _PIXEL_PAIR.sub("", os.path.splitext(folded(name))[0])
    if found := _ORIGINAL.fullmatch(stem):
        return Version(version_of(f"{found[1]}.x").photo, -1)
    edits = 0
    while found := _EDIT.fullmatch(stem) or _APPLE_EDIT.fullmatch(stem):
        stem = found[1] + (found[2] or "")
        edits += 1
    return Version(stem, edits)


def _are_one_photo(name: str, other: str) -> bool:
    """`1.jpg` and `1.png` are two photos. A camera's pair has a raw file, a video or a HEIC."""
    if version_of(name).edits != version_of(other).edits:
        return True
    pair = (name, other)
    is_heic = any(x.lower().endswith((".heic", ".heif", ".hif")) for x in pair)
    return is_heic or any(kind_by_name(x) != "image" for x in pair)


def grouped(names: Iterable[str]) -> dict[str, list[str]]:
    """For each photo or video among `names` that has other versions, the names of those."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(version_of(name).photo, []).append(name)
    versions = {}
    for group in groups.values():
        media = [x for x in group if kind_by_name(x) in MEDIA] if len(group) > 1 else []
        for name in media:
            versions[name] = [x for x in media if x != name and _are_one_photo(name, x)]
    return versions
