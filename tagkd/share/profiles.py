"""Rebuilds an ICC colour profile from its numbers.

A profile that was made for one screen or camera may name that device, its serial number, its owner
and the day on which it was measured. None of that bears on a colour.
"""

import re
import struct
from collections.abc import Mapping

from tagkd.media.image_files import BadImageError

_HEADER_BYTES = 128
_ENTRY = struct.Struct(">4sII")  # A tag's name, offset and size.
_SPACES = {"L": b"GRAY", "LA": b"GRAY", "RGB": b"RGB ", "RGBA": b"RGB ", "CMYK": b"CMYK"}
_NUMBERS = re.compile(
    rb"[rgb]XYZ|[rgbk]TRC|(A2B|B2A|D2B|B2D)[0-3]|wtpt|bkpt|chad|chrm|cicp|gamt|lumi|meas|tech|view"
)
_TEXTS = (b"desc", b"cprt", b"dmnd", b"dmdd", b"vued")
# What the profiles that come with cameras, phones and editors say. Programs know them by it.
_STOCK_TEXT = re.compile(
    r"sRGB( built-in| IEC61966-2\.1)?|Display P3|Adobe RGB \(1998\)|ProPhoto RGB"
    r"|No copyright, use freely|Copyright Apple Inc\., \d{4}|Google Inc\. \d{4}"
    r"|Copyright \(c\) 1998 Hewlett-Packard Company|Copyright \d{4} Adobe Systems Incorporated"
    r"|IEC http://www\.iec\.ch|IEC 61966-2\.1 Default RGB colour space - sRGB"
    r"|Reference Viewing Condition in IEC61966-2\.1"
)
_DAMAGED = "its colour profile is damaged"


def clean_profile(profile: bytes | None, mode: str) -> bytes | None:
    """A profile that gives the same colours, for an image of Pillow's `mode`, and names nobody."""
    if not profile:
        return None
    tags = _tags(profile)
    if profile[16:20] != _SPACES[mode]:  # No viewer would apply it.
        return None
    kept = {name: value for name, value in tags.items() if _is_allowed(name, value)}
    if _packed(profile[:_HEADER_BYTES], kept) == profile:
        return profile
    version = profile[8]
    kept.setdefault(b"desc", _text_tag("Colour profile", version, b"desc"))
    kept.setdefault(b"cprt", _text_tag("Not stated", version, b"text"))
    return _packed(_plain_header(profile), kept)


def _tags(profile: bytes) -> dict[bytes, bytes]:
    start = _HEADER_BYTES + 4
    end = start + _ENTRY.size * int.from_bytes(profile[_HEADER_BYTES:start])
    if profile[36:40] != b"acsp" or end > len(profile):
        raise BadImageError(_DAMAGED)
    tags = {}
    for name, offset, size in _ENTRY.iter_unpack(profile[start:end]):
        if name in _TEXTS or _NUMBERS.fullmatch(name):
            if offset + size > len(profile):
                raise BadImageError(_DAMAGED)
            tags[name] = profile[offset : offset + size]
    return tags


def _is_allowed(name: bytes, value: bytes) -> bool:
    if name not in _TEXTS:
        return True
    if value.startswith(b"mluc"):  # With several languages, it matches nothing.
        text = value[28:].decode("utf-16-be", errors="replace")
        return bool(_STOCK_TEXT.fullmatch(text.rstrip("\0")))
    ascii_text, _, rest = value[12 if value.startswith(b"desc") else 8 :].partition(b"\0")
    if not _STOCK_TEXT.fullmatch(ascii_text.decode("latin-1")):
        return False
    # It may be repeated in Unicode and in a Macintosh script, each after its length.
    repeat = bytes([len(ascii_text) + 1]) + ascii_text
    return rest.replace(b"\0", b"") in (b"", repeat, 2 * repeat)


def _text_tag(text: str, version: int, older_type: bytes) -> bytes:
    """A text as version 4 stores it, or in the type that version 2 has for that tag."""
    if version >= 4:
        wide = text.encode("utf-16-be")
        return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(wide), 28) + wide
    narrow = text.encode() + b"\0"
    if older_type == b"text":
        return struct.pack(">4s4x", b"text") + narrow
    return struct.pack(">4s4xI", b"desc", len(narrow)) + narrow + bytes(78)  # No other scripts.


def _plain_header(profile: bytes) -> bytes:
    header = bytearray(_HEADER_BYTES)
    header[8:24] = profile[8:24]  # The version, the class of device and the two colour spaces.
    header[24:30] = struct.pack(">3H", 2000, 1, 1)
    header[36:40] = b"acsp"
    header[64:80] = profile[64:80]  # The rendering intent and the white point.
    return bytes(header)


def _packed(header: bytes, tags: Mapping[bytes, bytes]) -> bytes:
    start = _HEADER_BYTES + 4 + _ENTRY.size * len(tags)
    table = b""
    values = b""
    offsets: dict[bytes, int] = {}  # Equal values, such as three curves, are stored once.
    for name, value in tags.items():
        if value not in offsets:
            offsets[value] = start + len(values)
            values += value + bytes(-len(value) % 4)
        table += _ENTRY.pack(name, offsets[value], len(value))
    return (start + len(values)).to_bytes(4) + header[4:] + len(tags).to_bytes(4) + table + values
