"""From a photo file's bytes to those of a clean copy, which is built from what is allowed.

That is the picture that a scan sees, which way is up, how to read its colours, and on request its
date. No block of the original's metadata is passed on, so an unknown one cannot slip through.
"""

import contextlib
import datetime
import io
import re
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import ExifTags, Image, PngImagePlugin

from tagkd.media import image_files, images
from tagkd.media.image_files import RAW
from tagkd.media.metadata import containers
from tagkd.share import jpeg
from tagkd.share.profiles import clean_profile

# By the format of a copy. The first is for a copy whose original has none of them.
SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}

_BECOME_JPEG = ("HEIF", "AVIF", RAW)
_QUALITY = 95
_DATE_FIELDS = ("datetimeoriginal", "datecreated", "createdate")  # The most exact first.
_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?)?")
_DATE_PARTS = "%Y %m %d %H %M %S"
_UNCALIBRATED, _ADOBE_RGB = 0xFFFF, "R03"  # How a camera states Adobe RGB without a profile.


class CleanCopy(NamedTuple):
    """A clean copy."""

    content: bytes
    format: str  # A key of `SUFFIXES`.


def clean_copy(content: bytes, orientation: int = 0, keep_date: bool = False) -> CleanCopy:
    """The copy of a file's first picture. It raises `BadImageError` if there can be none.

    Args:
        content: The original.
        orientation: EXIF's number for a rotation that takes the place of the file's own.
        keep_date: Whether the copy says when the photo was taken.
    """
    source = _format_of(content)
    exif = Image.Exif()
    if keep_date and (date := _date_taken(content, source)):
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: date}
    if source == RAW:
        return _encoded(images.decode(content, orientation=orientation), "JPEG", exif)
    with image_files.opened(io.BytesIO(content)) as image:
        if source == "JPEG":
            return _copy_of_jpeg(content, image, orientation, exif)
        target = _target_format(source, image.mode)
        pixels = _upright_pixels(content, image, orientation, target)
        options = _options(target, content, image.info)
        options["icc_profile"] = clean_profile(image.info.get("icc_profile"), pixels.mode)
        return _encoded(pixels, target, exif, **options)


def _format_of(content: bytes) -> str:
    found = image_files.format_of(content[:40])
    if found != "TIFF":
        return found
    with image_files.opened_raw(content) as raw:
        return RAW if raw else found


def _date_taken(content: bytes, source: str) -> str:
    """As EXIF writes it, and without the time zone, which tells of the place."""
    found = containers.FieldCollector()
    containers.READERS.get(source, containers.read_by_pillow)(io.BytesIO(content), found)
    for name in _DATE_FIELDS:
        for field in found.fields:
            if field.name == name and (stated := _DATE.match(field.text.strip())):
                with contextlib.suppress(ValueError):  # A camera without a clock writes zeros.
                    date = datetime.datetime.strptime(" ".join(stated.groups("0")), _DATE_PARTS)
                    return date.strftime("%Y:%m:%d %H:%M:%S")
    return ""


def _copy_of_jpeg(
    content: bytes, image: Image.Image, orientation: int, exif: Image.Exif
) -> CleanCopy:
    orientation = orientation or images.own_orientation(image)
    if orientation in images.TURNS:
        exif[ExifTags.Base.Orientation] = orientation
    if _states_adobe_rgb(image):
        exif[ExifTags.IFD.Exif] = exif.get(ExifTags.IFD.Exif, {}) | {
            ExifTags.Base.ColorSpace: _UNCALIBRATED,
            ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: _ADOBE_RGB},
        }
    profile = clean_profile(image.info.get("icc_profile"), image.mode)
    return CleanCopy(jpeg.rebuilt(content, exif.tobytes() if exif else b"", profile), "JPEG")


def _states_adobe_rgb(image: Image.Image) -> bool:
    try:
        stated = image.getexif().get_ifd(ExifTags.IFD.Interop)
    except Exception:  # Most files have no such directory, and a damaged one states nothing.
        return False
    return stated.get(ExifTags.Interop.InteropIndex) == _ADOBE_RGB


def _target_format(source: str, mode: str) -> str:
    if source in _BECOME_JPEG:
        return "JPEG"
    if source in SUFFIXES:
        return source
    return "TIFF" if mode == "CMYK" else "PNG"


def _upright_pixels(
    content: bytes, image: Image.Image, orientation: int, target: str
) -> Image.Image:
    """What a scan sees, but with the channels that the original's profile describes."""
    is_deep = image.mode.startswith(("I", "F"))
    is_grey = Image.getmodebase(image.mode) == "L"
    if image.has_transparency_data and not is_deep and target != "JPEG":
        pixels = image.convert("RGBA")
        # An eraser leaves the colours in place, and only makes them transparent.
        pixels.paste((0, 0, 0, 0), mask=pixels.getchannel("A").point([255] + [0] * 255))
        pixels = pixels.convert("LA") if is_grey else pixels
    elif image.mode == "CMYK":
        pixels = image.copy()
    else:
        seen = images.decode(content, orientation=orientation)
        return seen.convert("L") if is_grey else seen
    turn = images.TURNS.get(orientation or images.own_orientation(image))
    return pixels if turn is None else pixels.transpose(turn)


def _options(target: str, content: bytes, info: Mapping[Any, Any]) -> dict[str, Any]:
    if target == "PNG":
        return {"pnginfo": _colour_chunks(info)}
    if target == "TIFF":
        return {"compression": "tiff_adobe_deflate"}
    if target == "WEBP":
        return {"lossless": _is_lossless_webp(content)}
    return {}


def _colour_chunks(info: Mapping[Any, Any]) -> PngImagePlugin.PngInfo:
    """The numbers that a PNG may have in place of a profile."""
    chunks = PngImagePlugin.PngInfo()
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    if "gamma" in info:
        chunks.add(b"gAMA", struct.pack(">I", round(info["gamma"] * 100_000)))
    if "chromaticity" in info:
        numbers = (round(value * 100_000) for value in info["chromaticity"])
        chunks.add(b"cHRM", struct.pack(">8I", *numbers))
    return chunks


def _is_lossless_webp(content: bytes) -> bool:
    position = 12
    while (name := content[position : position + 4]) not in (b"VP8 ", b"VP8L", b""):
        size = int.from_bytes(content[position + 4 : position + 8], "little")
        position += 8 + size + size % 2
    return name != b"VP8 "


def _encoded(pixels: Image.Image, target: str, exif: Image.Exif, **options: Any) -> CleanCopy:
    # A new image, since Pillow saves some of what an opened one remembers of its file.
    bare = Image.frombytes(pixels.mode, pixels.size, pixels.tobytes())
    if target in ("JPEG", "WEBP"):
        options["quality"] = _QUALITY
    if exif:
        options["exif"] = exif.tobytes()
        options.pop("compression", None)  # libtiff, which compresses, writes no EXIF directory.
    content = io.BytesIO()
    bare.save(content, target, **options)
    return CleanCopy(content.getvalue(), target)
