"""The directories of EXIF, which are also those of TIFF files and of most raw files.

Pillow passes over a damaged directory with a warning, and converts an entry by the type that it
claims. Here the damage is an error, and an entry of the wrong type keeps its bytes.
"""

import io
import struct
from collections.abc import Collection, Iterator, Mapping
from typing import IO, NamedTuple

from tagkd.media.image_files import BadImageError
from tagkd.media.metadata import iptc, maker_notes, xmp
from tagkd.media.metadata.fields import Field

_TEXTS = {
    0x010E: "imagedescription",
    0x013B: "artist",
    0x8298: "copyright",
    0x9003: "datetimeoriginal",
    0x9286: "usercomment",
    0x9C9B: "xptitle",
    0x9C9C: "xpcomment",
    0x9C9D: "xpauthor",
    0x9C9E: "xpkeywords",
    0x9C9F: "xpsubject",
    0xA430: "ownername",
    0xA431: "serialnumber",
    0xA435: "lensserialnumber",
    0xC62F: "cameraserialnumber",
}
_MAKE = 0x010F
_MAKER_NOTE = 0x927C
_ORIENTATION = 0x0112
_XMP = 0x02BC
_IPTC = 0x83BB
_PHOTOSHOP = 0x8649
_EXIF_DIRECTORY = 0x8769
_GPS_DIRECTORY = 0x8825
_POSITIONS = (2, 4, 20, 22)  # In the GPS directory: where the camera was, and where its subject.
_AREA = 28  # Likewise: the name of a place.
_WANTED = {*_TEXTS, *_POSITIONS, _AREA, _ORIENTATION, _XMP, _IPTC, _PHOTOSHOP}
_WANTED |= {_EXIF_DIRECTORY, _GPS_DIRECTORY, _MAKE, _MAKER_NOTE}
_POINTERS = (_EXIF_DIRECTORY, _GPS_DIRECTORY, 0x014A, 0xA005)  # To other directories.
_DATA = {0x0111: 0x0117, 0x0144: 0x0145, 0x0201: 0x0202}  # Offsets of pixels, and their lengths.
_SIZES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}  # By type.
_RATIONALS = (5, 10)
_MOST_DIRECTORIES = 256
_MOST_BYTES = 64 << 20


class _IfdEntry(NamedTuple):
    tag: int
    type: int
    value: bytes
    offset: int  # Of a value that is too long to stand in the entry.


class _Directories:
    """Reads a TIFF structure, and notes its flaws in place of stopping at them."""

    def __init__(self, file: IO[bytes]):
        self._file = file
        self._seen = {0}
        self.flaws: list[str] = []
        self.make = b""
        self.end = 0  # The offset after all that the directories read so far hold or point to.
        self.following: dict[int, int] = {}  # For each directory that was read, the next page's.
        file.seek(0)
        head = file.read(16)
        if head[:2] not in (b"II", b"MM") or len(head) < 8:
            raise BadImageError("it has no header")
        self._order = "<" if head[:2] == b"II" else ">"
        self._is_big = head[2:4] in (b"+\0", b"\0+")
        self.first = self.number(head[8:16] if self._is_big else head[4:8])

    def number(self, value: bytes) -> int:
        return int.from_bytes(value[:8], "little" if self._order == "<" else "big")

    def of_maker_note(self, start: int) -> "_Directories":
        """A reader for the directory at `start`, in the byte order that gives it fewer entries.

        Editors move makers' notes without mending their offsets, so their flaws are no faults.
        """
        own = _Directories(self._file)
        count = self._read(start, 2)
        own._order = "<" if int.from_bytes(count, "little") < int.from_bytes(count) else ">"
        return own

    def numbers(self, entry: _IfdEntry) -> list[int]:
        size = _SIZES.get(entry.type, 1)
        return [self.number(entry.value[at : at + size]) for at in range(0, len(entry.value), size)]

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(min(offset, 1 << 40))
        content = self._file.read(min(size, _MOST_BYTES))
        if len(content) < size:
            self.flaws.append("it points past its end")
        return content

    def entries(
        self, offset: int, wanted: Collection[int] = _WANTED, base: int = 0
    ) -> list[_IfdEntry]:
        """The `wanted` entries of a directory not yet read, whose offsets count from `base`."""
        if offset in self._seen or len(self._seen) > _MOST_DIRECTORIES:
            return []
        self._seen.add(offset)
        layout = struct.Struct(self._order + ("HHQ8s" if self._is_big else "HHI4s"))
        count_size, offset_size = (8, 8) if self._is_big else (2, 4)
        count = self.number(self._read(offset, count_size))
        table = self._read(offset + count_size, count * layout.size)
        self.following[offset] = self.number(self._file.read(offset_size))
        self.end = max(self.end, offset + count_size + len(table) + offset_size)
        entries = []
        whole = table[: len(table) - len(table) % layout.size]
        for tag, kind, length, inline in layout.iter_unpack(whole):
            size = length * _SIZES.get(kind, 1)
            if size > offset_size:
                self.end = max(self.end, self.number(inline) + size)
            if tag in wanted:
                value = (
                    inline[:size]
                    if size <= offset_size
                    else self._read(base + self.number(inline), size)
                )
                entries.append(_IfdEntry(tag, kind, value, self.number(inline)))
        return entries


def _text(name: str, value: bytes) -> str:
    if name == "usercomment":  # Its first eight bytes name its encoding.
        return value[8:].replace(b"\0", b"").decode(errors="replace")
    is_wide = name.startswith("xp") and (b"\0" in value.rstrip(b"\0") or not value.isascii())
    if is_wide:
        return value[: len(value) // 2 * 2].decode("utf-16-le", "replace").partition("\0")[0]
    return value.partition(b"\0")[0].decode("latin-1")  # Only whether it says anything matters.


def _is_position(entry: _IfdEntry) -> bool:
    """A camera without a fix writes zeros, over a denominator of 0 or of 1."""
    if entry.type not in _RATIONALS:
        return bool(entry.value.strip(b"\0 0."))
    return any(any(entry.value[start : start + 4]) for start in range(0, len(entry.value), 8))


def _fields_of(entry: _IfdEntry, directories: _Directories) -> Iterator[Field]:
    if entry.tag in _TEXTS:
        yield Field(_TEXTS[entry.tag], _text(_TEXTS[entry.tag], entry.value))
    elif entry.tag == _ORIENTATION:
        yield Field("orientation", str(directories.number(entry.value)))
    elif entry.tag == _XMP:
        yield from xmp.fields(entry.value)
    elif entry.tag == _MAKE:
        directories.make = entry.value
    elif entry.tag == _MAKER_NOTE and (
        layout := maker_notes.layout_of(entry.value, directories.make)
    ):
        start = entry.offset + layout.start
        base = 0 if layout.base is None else entry.offset + layout.base
        yield from _maker_fields(directories.of_maker_note(start), start, base, layout.names)
    elif entry.tag == _IPTC:
        yield from iptc.fields(entry.value)
    elif entry.tag == _PHOTOSHOP:
        yield from iptc.photoshop_fields(entry.value)


def _maker_fields(
    directories: _Directories, start: int, base: int, names: Mapping[int, str]
) -> Iterator[Field]:
    for entry in directories.entries(start, names, base):
        if not names[entry.tag]:
            yield from _maker_fields(directories, base + entry.offset, base, names)
        elif entry.type in _SIZES:
            yield Field(names[entry.tag], str(directories.number(entry.value)))
        else:
            yield Field(names[entry.tag], entry.value.strip(b"\0\xff ").decode("latin-1"))


def canon_fields(file: IO[bytes]) -> Iterator[Field]:
    """The fields of Canon's note where it is a TIFF structure of its own, as in a CR3 file."""
    directories = _Directories(file)
    yield from _maker_fields(directories, directories.first, 0, maker_notes.CANON.names)


def _directory_fields(directories: _Directories, offset: int, is_gps: bool) -> Iterator[Field]:
    for entry in directories.entries(offset):
        if entry.tag in (_EXIF_DIRECTORY, _GPS_DIRECTORY):
            inner = directories.number(entry.value)
            yield from _directory_fields(directories, inner, entry.tag == _GPS_DIRECTORY)
        elif is_gps and entry.tag in _POSITIONS and _is_position(entry):
            yield Field("gpsposition", "stated")
        elif is_gps and entry.tag == _AREA:
            yield Field("gpsareainformation", _text("usercomment", entry.value))
        try:
            yield from _fields_of(entry, directories)
        except BadImageError as error:
            directories.flaws.append(str(error))


def file_fields(
    file: IO[bytes], pages: int = _MOST_DIRECTORIES, is_gps: bool = False
) -> Iterator[Field]:
    """The fields of the first `pages` of a TIFF structure. They all come before any error."""
    directories = _Directories(file)
    offset = directories.first
    for _ in range(pages):
        yield from _directory_fields(directories, offset, is_gps)
        if not (offset := directories.following.pop(offset, 0)):
            break
    if directories.flaws:
        raise BadImageError(directories.flaws[0])


def last_used_byte(file: IO[bytes]) -> int:
    """The offset after the last byte of a TIFF file to which any of its directories points."""
    directories = _Directories(file)
    wanted = {*_POINTERS, *_DATA, *_DATA.values()}
    end = 0
    waiting = [directories.first]
    while waiting:
        offset = waiting.pop()
        values = {x.tag: directories.numbers(x) for x in directories.entries(offset, wanted)}
        for starts, lengths in _DATA.items():
            pieces = zip(values.get(starts, ()), values.get(lengths, ()), strict=False)
            end = max([end, *map(sum, pieces)])
        waiting += [inner for tag in _POINTERS for inner in values.get(tag, ())]
        if following := directories.following.pop(offset, 0):
            waiting.append(following)
    return max(end, directories.end)


def fields(block: bytes) -> Iterator[Field]:
    """The fields of an EXIF block. Its second page is only a thumbnail."""
    return file_fields(io.BytesIO(block.removeprefix(b"Exif\0\0")), pages=1)
