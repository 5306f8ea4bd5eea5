"""Where the common makers' notes keep the names and the serial numbers that tell of an owner."""

from collections.abc import Mapping
from typing import NamedTuple

_SERIAL = "serialnumber"


class MakerLayout(NamedTuple):
    """How one maker lays a note out. It is a directory like those of EXIF."""

    start: int  # Where the directory begins in the note.
    base: (
        int | None
    )  # From where in the note its offsets count. None is from the start of the EXIF.
    names: Mapping[int, str]  # The field of each tag. An empty name points to a further directory.


CANON = MakerLayout(0, None, {0x09: "ownername", 0x0C: _SERIAL, 0x96: _SERIAL})
_OLYMPUS = {0x2010: "", **dict.fromkeys((0x0101, 0x0102, 0x0202, 0x0404, 0x101A), _SERIAL)}
_PENTAX = {0x0229: _SERIAL, 0x022E: "artist", 0x022F: "copyright"}
_PANASONIC = {0x25: _SERIAL, 0x52: _SERIAL, 0x66: "personname", 0x67: "location", 0x6D: "city"}
_SONY = {0x2031: _SERIAL}
_BY_FIRST_BYTES = {
    b"Nikon\0\x02": MakerLayout(18, 10, {0x1D: _SERIAL, 0xA0: _SERIAL}),
    b"FUJIFILM": MakerLayout(12, 0, {0x10: _SERIAL}),
    b"OLYMPUS\0": MakerLayout(12, 0, _OLYMPUS),
    b"OM SYSTEM\0": MakerLayout(16, 0, _OLYMPUS),
    b"OLYMP\0": MakerLayout(8, None, {0x0404: _SERIAL, 0x101A: _SERIAL}),
    b"Panasonic\0": MakerLayout(12, None, _PANASONIC),
    b"AOC\0": MakerLayout(6, None, _PENTAX),
    b"PENTAX \0": MakerLayout(10, 0, _PENTAX),
    b"SONY DSC ": MakerLayout(12, None, _SONY),
    b"SONY CAM ": MakerLayout(12, None, _SONY),
    b"SIGMA\0": MakerLayout(10, None, {0x02: _SERIAL}),
}
_BY_MAKE = {  # These notes have no header of their own.
    b"canon": CANON,
    b"sony": MakerLayout(0, None, _SONY),
    b"samsung": MakerLayout(0, None, {0xA002: _SERIAL, 0xA005: _SERIAL}),
}


def layout_of(note: bytes, make: bytes) -> MakerLayout | None:
    """The layout of a note from a camera of that `make`, if it is a known one."""
    found = [x for start, x in _BY_FIRST_BYTES.items() if note.startswith(start)]
    found += [x for name, x in _BY_MAKE.items() if make.lower().startswith(name)]
    return found[0] if found else None
