"""Builds a JPEG around the compressed pixels of another, which are not compressed again."""

import bisect
import io
import re

from tagkd.media import images
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata.containers import jpeg_segments

_START = b"\xff\xd8"
_END = b"\xff\xd9"
_APP0 = 0xE0
_APP1 = 0xE1
_APP2 = 0xE2
_APP14 = 0xEE
_SCAN = 0xDA
_TABLES = (0xC4, 0xCC, 0xDB, 0xDD)  # Huffman, arithmetic, quantisation, and the restart interval.
_SEQUENTIAL = (0xC0, 0xC1, 0xC3, 0xC9)
_PROGRESSIVE = (0xC2, 0xCA)
_END_OF_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]|\Z")
_JFIF = b"JFIF\0\1\1\0\0\1\0\1\0\0"  # Square pixels, and no thumbnail.
_ADOBE = b"Adobe\0\x64\0\0\0\0"  # The number of the colour transform follows.
_PROFILE_PART_BYTES = 65_519
_FILLERS = (b"\xaa", b"\0")
_SLACK_BYTES = 8  # The last bits of a sound scan may change no pixel.


def rebuilt(content: bytes, exif: bytes, profile: bytes | None) -> bytes:
    """The first picture of `content`, with this EXIF block and profile and no other metadata."""
    colour_marks, picture = _parts(content)
    seen = _pixels(content)
    head = _START + colour_marks
    picture = _with_blank_end(head, picture, seen)
    if exif:
        head += _segment(_APP1, exif)
    copy = head + _profile_segments(profile or b"") + picture + _END
    if not _shows(copy, seen):
        raise BadImageError("its picture would change without its metadata")
    return copy


def _segment(marker: int, content: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def _parts(content: bytes) -> tuple[bytes, bytes]:
    """The segments that say how to read the channels; and the tables, the frame and its scans."""
    file = io.BytesIO(content)
    marks: dict[int, bytes] = {}
    picture: list[bytes] = []
    waiting: list[bytes] = []  # Kept only if a scan follows.
    frame = channels = 0
    for marker, value in jpeg_segments(file):
        is_frame = marker in _SEQUENTIAL or marker in _PROGRESSIVE
        if marker == _END[1] or (is_frame and frame):
            break
        if is_frame:
            frame = marker
            channels = int.from_bytes(value[5:6])
        if is_frame or marker in _TABLES:
            waiting.append(_segment(marker, value))
        elif marker == _APP0 and value.startswith(b"JFIF\0") and not picture:
            marks[marker] = _JFIF
        elif marker == _APP14 and value.startswith(b"Adobe") and not picture:
            marks[marker] = _ADOBE + value[11:12]
        elif marker == _SCAN:
            end = next(_END_OF_SCAN.finditer(content, file.tell())).start()
            picture += [*waiting, _segment(marker, value), file.read(end - file.tell())]
            waiting = []
            if frame in _SEQUENTIAL and int.from_bytes(value[:1]) == channels:
                break
    colour_marks = b"".join(_segment(marker, marks[marker]) for marker in sorted(marks))
    return colour_marks, b"".join(picture)


def _with_blank_end(head: bytes, picture: bytes, seen: bytes) -> bytes:
    """Zeroes what no pixel depends on. A scan states no length, so only a decoder can tell.

    That is data before the end marker or in place of it, and rows below the stated height.
    """

    def filled(length: int, filler: bytes) -> bytes:
        return picture[:length].rstrip(b"\xff").ljust(len(picture), filler)

    def is_enough(length: int) -> bool:
        return all(_shows(head + filled(length, filler) + _END, seen) for filler in _FILLERS)

    most = len(picture) - _SLACK_BYTES
    if not is_enough(most):
        return picture
    return filled(bisect.bisect_left(range(most), True, key=is_enough), b"\0")


def _pixels(content: bytes) -> bytes:
    return images.decode(content, orientation=1).tobytes()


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
        segments += _segment(_APP2, b"ICC_PROFILE\0" + bytes([number, len(starts)]) + part)
    return segments
