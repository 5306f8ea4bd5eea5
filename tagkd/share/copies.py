"""From a photo file's bytes to those of a clean copy, which is built from what is allowed.

That is the picture that a scan sees, which way is up, how to read its colours, its resolution,
and on request its date. No block of the original's metadata is passed on, so an unknown one cannot
slip through.
"""

import contextlib
import datetime
import io
import re
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import ExifTags, Image, PngImagePlugin

from tagkd.media import colours, image_files, orientation
from tagkd.media.image_files import RAW
from tagkd.media.images import Picture
from tagkd.media.metadata import containers
from tagkd.media.regions import WHOLE, Region
from tagkd.share import jpeg_copy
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
_INCH = 2
_DATE_FIELDS = ("datetimeoriginal", "datecreated", "createdate")  # The most exact first.
_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?)?")
_DATE_PARTS = "%Y %m %d %H %M %S"
_UNCALIBRATED, _ADOBE_RGB = 0xFFFF, "R03"  # How a camera states Adobe RGB without a profile.


class CopyOptions(NamedTuple):
    """All that makes one copy of a file differ from another."""

    orientation: int = 0  # A sidecar's, which takes the place of the file's own.
    keep_date: bool = False  # Whether the copy says when the photo was taken.
    crop: Region | None = None  # The part to keep, of the picture as it is stored.
    boxes: tuple[Region, ...] = ()  # The parts to cover, likewise.

    def shows_no_more_than(self, other: "CopyOptions") -> bool:
        """Whether a copy with these options hides all that one with the `other` options hides."""
        own, allowed = self.crop or WHOLE, other.crop or WHOLE
        is_covered = (any(x.joined(box) == x for x in self.boxes) for box in other.boxes)
        return own.joined(allowed) == allowed and all(is_covered)


class CleanCopy(NamedTuple):
    """A file that shows a photo, and says nothing else."""

    content: bytes
    format: str  # A key of `SUFFIXES`.


def clean_copy(content: bytes, options: CopyOptions = CopyOptions()) -> CleanCopy:
    """The copy of a file's first picture. It raises `BadImageError` if there can be none."""
    picture = Picture(content, options.orientation)
    source = RAW if picture.is_raw else image_files.format_of(content[:40])
    exif = Image.Exif()
    if options.keep_date and (date := _date_taken(content, source)):
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: date}
    if _states_adobe_rgb(picture.image):
        exif[ExifTags.IFD.Exif] = exif.get(ExifTags.IFD.Exif, {}) | {
            ExifTags.Base.ColorSpace: _UNCALIBRATED,
            ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: _ADOBE_RGB},
        }
    with picture.room_to_decode(), image_files.decoder_errors():
        if source == "JPEG" and not (options.crop or options.boxes):
            return _copy_of_jpeg(content, picture, exif)
        pixels = _stored_pixels(picture)
        paint = Image.new("RGBA", (1, 1), "black").convert(pixels.mode).getpixel((0, 0))
        for box in options.boxes:
            pixels.paste(paint, box.pixels(pixels.size))  # type: ignore[arg-type]
        if options.crop:
            pixels = _cropped(pixels, options.crop)
        pixels = orientation.upright(pixels, picture.orientation)
        target = _target_format(source, pixels.mode)
        return _encoded(pixels, target, exif, **_encoder_options(target, content, picture, pixels))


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


def _copy_of_jpeg(content: bytes, picture: Picture, exif: Image.Exif) -> CleanCopy:
    image = picture.image
    if picture.orientation in range(2, 9):
        exif[ExifTags.Base.Orientation] = picture.orientation
    if not image.info.get("jfif_unit") and ExifTags.Base.XResolution in image.getexif():
        exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = _dpi(image) or (72, 72)
        exif[ExifTags.Base.ResolutionUnit] = _INCH
    profile = clean_profile(image.info.get("icc_profile"), image.mode)
    return CleanCopy(jpeg_copy.rebuilt(content, exif.tobytes() if exif else b"", profile), "JPEG")


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    """The resolution at which a picture prints, if its file states one."""
    with contextlib.suppress(TypeError, ValueError, ZeroDivisionError):
        across, down = map(float, image.info.get("dpi", ()))
        if all(1 < dpi < 65_536 for dpi in (across, down)):
            return across, down
    return None


def _states_adobe_rgb(image: Image.Image) -> bool:
    try:
        stated = image.getexif().get_ifd(ExifTags.IFD.Interop)
    except Exception:  # Most files have no such directory, and a damaged one states nothing.
        return False
    return stated.get(ExifTags.Interop.InteropIndex) == _ADOBE_RGB


def _target_format(source: str, mode: str) -> str:
    if source in _BECOME_JPEG:
        return "PNG" if mode.endswith("A") else "JPEG"
    if source in SUFFIXES:
        return source
    return "TIFF" if mode == "CMYK" else "PNG"


def _stored_pixels(picture: Picture) -> Image.Image:
    """The picture in 8 bits, with the channels that its profile describes, and not yet upright."""
    pixels = picture.stored
    if colours.is_deep(pixels):
        return colours.eight_bits(pixels, colours.white_of(picture.image))
    is_grey = Image.getmodebase(pixels.mode) == "L" and pixels.mode != "P"
    if picture.colour_codes:
        pixels = colours.from_codes(pixels, picture.colour_codes)
    if not pixels.has_transparency_data:
        return pixels if pixels.mode == "CMYK" else pixels.convert("L" if is_grey else "RGB")
    pixels = pixels.convert("RGBA")
    # An eraser leaves the colours in place, and only makes them transparent.
    pixels.paste((0, 0, 0, 0), mask=pixels.getchannel("A").point([255] + [0] * 255))
    return pixels.convert("LA") if is_grey else pixels


def _cropped(pixels: Image.Image, crop: Region) -> Image.Image:
    left, top, right, bottom = (
        round(x * side) for x, side in zip(crop, pixels.size * 2, strict=True)
    )
    return pixels.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def _encoder_options(
    target: str, content: bytes, picture: Picture, pixels: Image.Image
) -> dict[str, Any]:
    info = {} if picture.colour_codes else picture.image.info  # By codes, it is now in sRGB.
    options: dict[str, Any] = {"icc_profile": clean_profile(info.get("icc_profile"), pixels.mode)}
    if dpi := _dpi(picture.image):
        options["dpi"] = dpi[::-1] if orientation.swaps_sides(picture.orientation) else dpi
    if target == "PNG":
        options["pnginfo"] = _colour_chunks(info)
    elif target == "TIFF":
        options["compression"] = "tiff_adobe_deflate"
    elif target == "WEBP":
        options["lossless"] = _is_lossless_webp(content)
    return options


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
    if target == "JPEG":
        options["subsampling"] = "4:4:4"
    if exif:
        options["exif"] = exif.tobytes()
        options.pop("compression", None)  # libtiff, which compresses, writes no EXIF directory.
    content = io.BytesIO()
    bare.save(content, target, **options)
    return CleanCopy(content.getvalue(), target)
