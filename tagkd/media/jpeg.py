"""The structure of a JPEG file: its segments, and the bytes that make up its first picture."""

import io
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

START = b"\xff\xd8"
END = b"\xff\xd9"
APP0 = 0xE0
APP1 = 0xE1
APP2 = 0xE2
APP13 = 0xED
APP14 = 0xEE
COMMENT = 0xFE
SCAN = 0xDA
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

_TABLES = (0xC4, 0xCC, 0xDB, 0xDD)  # Huffman, arithmetic, quantisation, and the restart interval.
_PROGRESSIVE = (0xC2, 0xCA)
_END_OF_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")


class JpegParts(NamedTuple):
    """The first picture of a JPEG, without any metadata."""

    colour_segments: dict[int, bytes]  # JFIF's and Adobe's, which say how to read the channels.
    picture: bytes  # The tables, the frame and its scans.
    end: int  # The offset after the picture, and after its end marker if it has one.


def segments(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each marker with its content, until the caller stops. Like a viewer, it skips stray bytes."""
    file.seek(2)
    while byte := file.read(1):
        while byte == b"\xff":
            byte = file.read(1)
            if byte not in b"\0\x01\xd8\xff":
                size = 0 if byte == END[1:] else int.from_bytes(file.read(2)) - 2
                yield byte[0], file.read(max(0, size))
                break


def segment(marker: int, content: bytes) -> bytes:
    """The bytes of one segment."""
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def parts(content: bytes) -> JpegParts:
    """Takes the first picture out of a JPEG file."""
    file = io.BytesIO(content)
    colour_segments = {}
    picture: list[bytes] = []
    waiting: list[bytes] = []  # Kept only if a scan follows.
    frame = channels = end = 0
    for marker, value in segments(file):
        if marker == END[1] or (marker in FRAMES and frame):
            break
        if marker in FRAMES:
            frame = marker
            channels = int.from_bytes(value[5:6])
        if marker in FRAMES or marker in _TABLES:
            waiting.append(segment(marker, value))
        elif (marker, value[:5]) in ((APP0, b"JFIF\0"), (APP14, b"Adobe")) and not picture:
            colour_segments[marker] = value
        elif marker == SCAN:
            following = _END_OF_SCAN.search(content, file.tell())
            end = following.start() if following else len(content)
            picture += [*waiting, segment(marker, value), file.read(end - file.tell())]
            waiting = []
            if frame not in _PROGRESSIVE and int.from_bytes(value[:1]) == channels:
                break
    end += len(END) if content.startswith(END, end) else 0
    return JpegParts(colour_segments, b"".join(picture), end)
