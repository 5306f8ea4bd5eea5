"""IPTC's records, bare or among Photoshop's resources."""

import re
from collections.abc import Iterator

from tagkd.core import encodings
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata.fields import Field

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
_CHARACTER_SET = (b"\x01", b"Z")
_UTF8 = b"\x1b%G"


def fields(records: bytes) -> Iterator[Field]:
    """The fields of IPTC records. Each is found by its own mark, so stray bytes hide none."""
    position = 0
    is_utf8 = False
    is_cut = False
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
            is_plain = is_utf8 or value.isascii()
            decoded = value.decode("utf-8" if is_plain else encodings.detect(value), "replace")
            yield Field(_NAMES[number[0]], decoded)
    if is_cut:
        raise BadImageError("it is cut short")


def photoshop_fields(resources: bytes) -> Iterator[Field]:
    """The fields of the IPTC among Photoshop's resources."""
    for found in _RESOURCE.finditer(resources):
        name_size = found[1][0] | 1  # With its length, a name takes an even number of bytes.
        start = found.end() + name_size + 4
        yield from fields(resources[start : start + int.from_bytes(resources[start - 4 : start])])
