"""Builds a JPEG around the compressed pixels of another, which are not compressed again."""

import bisect

from tagkd.media import images, jpeg
from tagkd.media.image_files import BadImageError

_JFIF = b"JFIF\0\1\1"  # The unit and the density follow, and then the size of a thumbnail.
_SQUARE_PIXELS = b"\0\0\1\0\1"
_ADOBE = b"Adobe\0\x64\0\0\0\0"  # The number of the colour transform follows.
_PROFILE_PART_BYTES = 65_519
_FILLERS = (b"\xaa", b"\0")
_SLACK_BYTES = 8  # The last bits of a sound scan may change no pixel.


def rebuilt(content: bytes, exif: bytes, profile: bytes | None) -> bytes:
    """The first picture of `content`, with this EXIF block and profile and no other metadata."""
    parts = jpeg.parts(content)
    head = jpeg.START
    if jfif := parts.colour_segments.get(jpeg.APP0):
        density = jfif[7:12] if len(jfif) >= 12 else _SQUARE_PIXELS
        head += jpeg.segment(jpeg.APP0, _JFIF + density + b"\0\0")
    if adobe := parts.colour_segments.get(jpeg.APP14):
        head += jpeg.segment(jpeg.APP14, _ADOBE + adobe[11:12])
    pixels = _pixels(content)
    picture = _with_blank_end(head, parts.picture, pixels)
    if exif:
        head += jpeg.segment(jpeg.APP1, exif)
    copy = head + _profile_segments(profile or b"") + picture + jpeg.END
    if not _shows(copy, pixels):
        raise BadImageError("its picture would change without its metadata")
    return copy


def _with_blank_end(head: bytes, picture: bytes, pixels: bytes) -> bytes:
    """Zeroes what no pixel depends on. A scan states no length, so only a decoder can tell.

    That is data before the end marker or in place of it, and rows below the stated height.
    """

    def filled(length: int, filler: bytes) -> bytes:
        return picture[:length].rstrip(b"\xff").ljust(len(picture), filler)

    def is_enough(length: int) -> bool:
        return all(_shows(head + filled(length, x) + jpeg.END, pixels) for x in _FILLERS)

    most = len(picture) - _SLACK_BYTES
    if not is_enough(most):
        return picture
    return filled(bisect.bisect_left(range(most), True, key=is_enough), b"\0")


def _pixels(content: bytes) -> bytes:
    return images.Picture(content).stored.tobytes()


def _shows(content: bytes, pixels: bytes) -> bool:
    try:
        return _pixels(content) == pixels
    except BadImageError:
        return False


def _profile_segments(profile: bytes) -> bytes:
    starts = range(0, len(profile), _PROFILE_PART_BYTES)
    segments = b""
    for number, start in enumerate(starts, 1):
        part = profile[start : start + _PROFILE_PART_BYTES]
        segments += jpeg.segment(jpeg.APP2, b"ICC_PROFILE\0" + bytes([number, len(starts)]) + part)
    return segments
