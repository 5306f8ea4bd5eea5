"""IPTC's records, bare or among Photoshop's resources."""

import re
from collections.abc import Iterator

from tagkd.core import encodings
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata.fields import GUESSED_ENCODING, Field

_NAMES = {  # Of the data sets of record 2.
    5: "objectname",
    20: "supplementalcategories",
    25: "keywords",
    80: "byline",
    90: "city",
    92: "sublocation",
    105: "headline",
    110: "credit",
    116: "copyrightnotice",
    120: "captionabstract",
    255: "catalogsets",
}
_DATA_SET = re.compile(rb"\x1c([\x01\x02])(.)([\0-\x7f].)", re.DOTALL)
_RESOURCE = re.compile(rb"8BIM\x04\x04(.)", re.DOTALL)
_LAST_LETTERS = re.compile(rb"[\xc0-\xff][\x80-\xbf]{0,2}\Z")
_CHARACTER_SET = (b"\x01", b"Z")
_UTF8 = b"\x1b%G"


def fields(records: bytes) -> Iterator[Field]:
    """The fields of IPTC records. Each is found by its own mark, so stray bytes hide none."""
    position = 0
    is_utf8 = False
    is_cut = False
    values = []
    while found := _DATA_SET.search(records, position):
        record, number, size = found.groups()
        position = found.end() + int.from_bytes(size)
        value = records[found.end() : position]
        is_whole = position <= len(records) and records[position : position + 1] in b"\x1c\0"
        if not is_whole and (inner := _DATA_SET.search(value)):  # Its size is wrong.
            position = found.end() + inner.start()
            value = value[: inner.start()]
        is_cut |= position > len(records)
        if (record, number) == _CHARACTER_SET:
            is_utf8 = value == _UTF8
        elif record == b"\x02" and number[0] in _NAMES:
            values.append((_NAMES[number[0]], value))
    # One encoding serves the block. A value of the greatest length may end within a character.
    whole = b"\n".join(
        _LAST_LETTERS.sub(b"", x) if len(x) == 64 else x.strip(b"\0") for _, x in values
    )
    encoding = "utf-8" if is_utf8 else encodings.detect(whole)
    if not encodings.is_unicode(encoding):
        yield Field(GUESSED_ENCODING, encoding)
    for name, value in values:
        yield Field(name, value.decode(encoding, "replace"))
    if is_cut:
        raise BadImageError("it is cut short")


def photoshop_fields(resources: bytes) -> Iterator[Field]:
    """The fields of the IPTC among Photoshop's resources."""
    for found in _RESOURCE.finditer(resources):
        name_size = found[1][0] | 1  # With its length, a name takes an even number of bytes.
        start = found.end() + name_size + 4
        yield from fields(resources[start : start + int.from_bytes(resources[start - 4 : start])])
