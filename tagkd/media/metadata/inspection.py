"""Tells what a file is, by its content, and reads what it says of its photo."""

import io
import mimetypes
import os
import pathlib
from typing import IO

import filetype
from PIL import Image

from tagkd.media import image_files, placeholders
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata import apple_edits, containers, fields, ini_files, videos, xmp
from tagkd.media.metadata.fields import Metadata

VERSION = 2  # Part of the cache's key. Raise it when the same file gives other metadata.
MAX_SIDECAR_BYTES = 16 << 20
MEDIA = ("image", "raw", "video")
SIDECAR_SUFFIXES = (".xmp", ".json", ".aae", ".pp3")  # The last two: Apple's and RawTherapee's.
VIDEO = "it is a video, which nothing here can judge"

_HEAD_BYTES = 300


def _kind_by_content(head: bytes, suffix: str) -> str:
    if image_format := image_files.format_of(head, suffix):
        return "raw" if image_format == image_files.RAW else "image"
    return "video" if head[4:8] == b"ftyp" or filetype.is_video(head) else ""


def _kind_by_suffix(suffix: str) -> str:
    if suffix in image_files.RAW_SUFFIXES:
        return "raw"
    if suffix in image_files.SUFFIXES:
        return "image"
    if suffix in SIDECAR_SUFFIXES:
        return "sidecar"
    is_video = suffix in (".mts", ".m2ts") or mimetypes.types_map.get(suffix, "")[:6] == "video/"
    return "video" if is_video else ""


def kind_by_name(name: str) -> str:
    """What a file of this name is: "image", "raw", "video", "sidecar", or nothing."""
    return _kind_by_suffix(os.path.splitext(placeholders.real_name(name))[1].lower())


def holds_media(path: pathlib.Path) -> bool:
    """Whether a file starts like a photo or a video, whatever its name."""
    if placeholders.is_placeholder(path):
        return False
    try:
        with path.open("rb") as file:
            return bool(_kind_by_content(file.read(_HEAD_BYTES), ""))
    except OSError:
        return False


def is_photo_file(path: pathlib.Path) -> bool:
    """Whether a path that the user gives is read as a photo, and not as a table."""
    return (
        kind_by_name(path.name) in MEDIA
        or path.suffix.lower() == ".xmp"
        or (path.is_file() and holds_media(path))
    )


def inspect(path: pathlib.Path) -> Metadata:
    """The metadata of one file, without that of its sidecars."""
    if placeholders.is_placeholder(path):
        return Metadata(kind_by_name(path.name), faults=(placeholders.CAUSE,))
    try:
        with path.open("rb") as file:
            return inspect_content(file, path.suffix.lower())
    except OSError as error:
        return Metadata(kind_by_name(path.name), faults=(error.strerror or str(error),))


def inspect_content(file: IO[bytes], suffix: str = "") -> Metadata:
    """The metadata of an open file. A name counts only where the content is not recognised."""
    head = file.read(_HEAD_BYTES)
    kind = _kind_by_content(head, suffix) or _kind_by_suffix(suffix)
    found = containers.FieldCollector()
    if kind == "video":
        found.faults.append(VIDEO)
        videos.read(file, found)
    elif kind == "sidecar":
        _read_sidecar(head + file.read(MAX_SIDECAR_BYTES), suffix, found)
    elif kind:
        try:
            image_files.check_bytes(file.seek(0, io.SEEK_END))
            image_format = image_files.format_of(head, suffix)
            containers.READERS.get(image_format, containers.read_by_pillow)(file, found)
        except BadImageError as error:
            found.faults.insert(0, str(error))
            containers.search(file, found)
    return fields.interpret(found.fields, kind, list(dict.fromkeys(found.faults)))


def inspect_image(image: Image.Image) -> Metadata:
    """The metadata that Pillow has kept of an image's file."""
    found = containers.FieldCollector()
    containers.read_info(image.info, found)
    return fields.interpret(found.fields, "image", found.faults)


def _read_sidecar(content: bytes, suffix: str, found: containers.FieldCollector) -> None:
    if len(content) > MAX_SIDECAR_BYTES:
        found.faults.append(f"it is larger than {MAX_SIDECAR_BYTES >> 20} MB")
    elif not content.strip():
        found.faults.append("it is empty")
    elif suffix == ".xmp":
        found.add("XMP", xmp.sidecar_fields(content))
    elif suffix == ".json":
        found.add("JSON", fields.from_json_file(content))
    elif suffix == ".pp3":
        found.add("profile", ini_files.rawtherapee_fields(content))
    elif suffix == ".aae" and apple_edits.hides_something(content):
        found.fields.append(fields.Field(fields.UNAPPLIED_EDIT, "true"))
