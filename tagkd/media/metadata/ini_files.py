"""The INI files in which RawTherapee and Picasa keep their edits, marks and keywords."""

import configparser
import pathlib
import re
from collections.abc import Iterator

from tagkd.media import placeholders
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata.fields import (
    UNAPPLIED_EDIT,
    Field,
    Metadata,
    decoded,
    interpret,
    simple_name,
)
from tagkd.media.names import folded

_HIDING_TOOLS = ("crop", "spot removal")
_HIDING_FILTERS = re.compile(r"\b(crop64|retouch)=1")


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(allow_no_value=True, strict=False, interpolation=None)
    if not text.strip() or "\0" in text:
        raise BadImageError("all or a part of it is blank")
    try:
        parser.read_file(map(str.strip, text.splitlines()))
    except configparser.Error as error:
        raise BadImageError("it is not a list of sections and settings") from error
    return {
        folded(name): {key: value or "" for key, value in parser.items(name)}
        for name in parser.sections()
    }


def rawtherapee_fields(content: bytes) -> Iterator[Field]:
    """The fields of a `.pp3` file."""
    text = yield from decoded(content)
    for name, settings in _sections(text).items():
        if name in ("general", "iptc"):
            yield from (Field(simple_name(key), value) for key, value in settings.items())
        elif name in _HIDING_TOOLS and settings.get("enabled", "false") != "false":
            yield Field(UNAPPLIED_EDIT, "true")


def is_picasas(name: str) -> bool:
    """Whether a file of this name has a section for each photo of its folder."""
    return placeholders.real_name(name).lower() in (".picasa.ini", "picasa.ini")


def _picasa_fields(content: bytes) -> Iterator[Field]:
    """Each is `within` the name of its photo, unless it is true of the whole file."""
    text = yield from decoded(content)
    for name, settings in _sections(text).items():
        yield from (Field(key, value, name) for key, value in settings.items())
        if "crop" in settings or _HIDING_FILTERS.search(settings.get("filters", "")):
            yield Field(UNAPPLIED_EDIT, "true", name)


def read_picasa(path: pathlib.Path) -> dict[str, Metadata]:
    """What Picasa's file says of each photo, by its `folded` name."""
    if placeholders.is_placeholder(path):
        raise BadImageError(placeholders.CAUSE)
    by_photo: dict[str, list[Field]] = {}
    for field in _picasa_fields(path.read_bytes()):
        by_photo.setdefault(field.within, []).append(field)
    common = by_photo.pop("", [])
    return {name: interpret(common + own, "sidecar") for name, own in by_photo.items()}
