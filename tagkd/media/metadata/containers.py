"""Finds the blocks of metadata in each kind of file, without decoding any pixels.

Pillow keeps only the last XMP of a JPEG, decodes a PNG to reach its text, and gives up on a file at
the first flaw in either. So those two are walked here.
"""

import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from tagkd.media import image_files, jpeg
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata import exif, iptc, xmp
from tagkd.media.metadata.fields import EXPOSED_BY, KEYWORDS, Field, decoded, simple_name

MAX_BLOCK_BYTES = 64 << 20

_SEARCHED_BYTES = 4 << 20  # At each end of a file whose structure is not known.
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_EXIF = b"Exif\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
_IPTC_RESOURCE = 0x0404
_IPTC_BOX = re.compile(rb"uuid\x33\xc7\xa4\xd2\xb8\x1d\x47\x23.{8}", re.DOTALL)  # JPEG 2000.
# Photoshop's resource is 0x0422. Canon's CR3 has a box for each directory: the maker's note is
# the third, and the position the fourth.
_EXIF_MARK = re.compile(
    rb"(?:Exif\0\0|Exif->JP2|8BIM\x04\x22.{6}|CMT[1-4])(?=II\*\0|MM\0\*)", re.DOTALL
)
_CUT_SHORT = "it is cut short, or damaged"


class FieldCollector:
    """Gathers the fields of a file's blocks. A block that is damaged costs only what it lost."""

    def __init__(self) -> None:
        self.fields: list[Field] = []
        self.faults: list[str] = []

    def add(self, block: str, fields: Iterator[Field]) -> None:
        """Reads a block, whose name is for messages."""
        try:
            for field in fields:
                self.fields.append(field)
        except (BadImageError, ValueError, zlib.error) as error:
            self.faults.append(f"its {block} is damaged: {error}")

    def add_xmp(self, packet: bytes) -> None:
        """Reads a packet of XMP."""
        self.add("XMP", xmp.fields(packet))


def read_jpeg(file: IO[bytes], found: FieldCollector) -> None:
    """Reads the segments of a JPEG."""
    extended: dict[bytes, bytes] = {}  # Parts of XMP that is too long for a segment, by position.
    photoshop = b""
    pixels = 0
    has_scan = False
    for marker, content in jpeg.segments(file):
        if marker == jpeg.SCAN:
            has_scan = bool(file.read(1))
            break
        if marker in jpeg.FRAMES:
            pixels = int.from_bytes(content[1:3]) * int.from_bytes(content[3:5])
        elif marker == jpeg.COMMENT:
            found.fields.append(Field("comment", content.decode(errors="replace")))
        elif marker == jpeg.APP13:
            photoshop += content.removeprefix(_PHOTOSHOP)
        elif marker == jpeg.APP1 and content.startswith(_EXIF):
            found.add("EXIF", exif.fields(content[6:]))
        elif marker == jpeg.APP1 and content.startswith(_EXTENDED_XMP):
            part = content.removeprefix(_EXTENDED_XMP)
            extended[part[:40]] = part[40:]  # After its digest, its whole size and its offset.
        elif marker == jpeg.APP1 and (content.startswith(_XMP) or b"<rdf:" in content):
            found.add_xmp(content.removeprefix(_XMP))
    found.add_xmp(b"".join(extended[position] for position in sorted(extended)))
    found.add("IPTC", iptc.photoshop_fields(photoshop))
    if not (pixels and has_scan):
        raise BadImageError(_CUT_SHORT)
    image_files.check_size(pixels)


def _inflated(content: bytes) -> bytes:
    inflater = zlib.decompressobj()
    whole = inflater.decompress(content, MAX_BLOCK_BYTES)
    if not inflater.eof:
        raise BadImageError("it is cut short, or too large")
    return whole


def _png_text_fields(chunk: bytes, content: bytes) -> Iterator[Field]:
    key, _, value = content.partition(b"\0")
    if chunk == b"zTXt":
        value = _inflated(value[1:])
    elif chunk == b"iTXt":  # Two flags, a language and a translated key stand before the text.
        is_compressed = value[:1] == b"\1"
        value = value[2:].split(b"\0", 2)[-1]
        value = _inflated(value) if is_compressed else value
    name = key.decode("latin-1").lower()
    if name == "xml:com.adobe.xmp":
        yield from xmp.fields(value)
    elif name.startswith("raw profile type "):  # ImageMagick's: a name, a size, then hexadecimal.
        yield from _profile_fields(name.split()[-1], value)
    elif simple_name(name) in KEYWORDS or simple_name(name) in EXPOSED_BY:
        text = yield from decoded(value)  # Many programs write UTF-8 where Latin-1 is due.
        yield Field(simple_name(name), text)


def _profile_fields(kind: str, profile: bytes) -> Iterator[Field]:
    block = bytes.fromhex(b"".join(profile.split()[2:]).decode())
    if kind == "xmp" or block.startswith(_XMP):
        yield from xmp.fields(block.removeprefix(_XMP))
    elif kind in ("exif", "app1"):
        yield from exif.fields(block)
    elif kind in ("iptc", "8bim"):
        yield from (iptc.photoshop_fields if b"8BIM" in block else iptc.fields)(block)


def read_png(file: IO[bytes], found: FieldCollector) -> None:
    """Reads the chunks of a PNG, before and after its pixels."""
    file.seek(8)
    seen = set()
    pixels = 0
    while len(header := file.read(8)) == 8 and header[4:].isalpha():
        size = int.from_bytes(header[:4])
        chunk = header[4:]
        seen.add(chunk)
        end = file.tell() + size + 4  # A checksum follows.
        if chunk == b"IHDR":
            pixels = int.from_bytes(file.read(4)) * int.from_bytes(file.read(4))
        elif chunk in (b"eXIf", b"exIf"):
            found.add("EXIF", exif.fields(file.read(min(size, MAX_BLOCK_BYTES))))
        elif chunk in (b"tEXt", b"zTXt", b"iTXt"):
            found.add("text", _png_text_fields(chunk, file.read(min(size, MAX_BLOCK_BYTES))))
        file.seek(end)
    if not (pixels and seen >= {b"IDAT", b"IEND"}):
        raise BadImageError(_CUT_SHORT)
    image_files.check_size(pixels)


def read_tiff(file: IO[bytes], found: FieldCollector) -> None:
    """Reads the directories of a TIFF."""
    found.add("EXIF", exif.file_fields(file))
    image_files.check_image(file)


def read_raw(file: IO[bytes], found: FieldCollector) -> None:
    """Reads a camera's raw file, which is a TIFF or holds parts of one."""
    file.seek(0)
    if file.read(2) in (b"II", b"MM"):
        found.add("EXIF", exif.file_fields(file, pages=1))
    search(file, found)
    image_files.check_raw(file)


def read_by_pillow(file: IO[bytes], found: FieldCollector) -> None:
    """Reads what Pillow finds. It finds nothing in the formats that are searched."""
    with image_files.opened(file) as image:
        info = image.info
        is_searched = image.format not in ("WEBP", "HEIF", "AVIF")
    if is_searched:
        search(file, found)
    read_info(info, found)


def read_info(info: Mapping[Any, Any], found: FieldCollector) -> None:
    """Reads the blocks that Pillow keeps with an image."""

    def block(key: str) -> bytes:
        value = info.get(key) or b""
        return value.encode() if isinstance(value, str) else bytes(value)

    found.add_xmp(block("xmp") or block("XML:com.adobe.xmp"))
    if block("exif"):
        found.add("EXIF", exif.fields(block("exif")))
    found.add("IPTC", iptc.fields(info.get("photoshop", {}).get(_IPTC_RESOURCE, b"")))
    found.fields.append(Field("comment", block("comment").decode(errors="replace")))


def search(file: IO[bytes], found: FieldCollector) -> None:
    """Finds blocks by their own marks, in a file whose structure is unknown or broken."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    content = file.read(_SEARCHED_BYTES)
    file.seek(max(file.tell(), size - _SEARCHED_BYTES))
    content += file.read()
    for packet in re.finditer(rb"<rdf:RDF\b.*?(?:</rdf:RDF>|\Z)", content, re.DOTALL):
        found.add_xmp(packet[0])
    found.add("IPTC", iptc.photoshop_fields(content))
    for box in _IPTC_BOX.finditer(content, 4):
        start = box.start() - 4
        size = int.from_bytes(content[start : box.start()])
        found.add("IPTC", iptc.fields(content[box.end() : start + size]))
    for mark in _EXIF_MARK.finditer(content):
        block = io.BytesIO(content[mark.end() : mark.end() + (1 << 20)])
        if mark[0] == b"CMT3":
            found.add("EXIF", exif.canon_fields(block))
        else:
            found.add("EXIF", exif.file_fields(block, pages=1, is_gps=mark[0] == b"CMT4"))


# By the names that `format_of` gives. Each raises `BadImageError` unless the file opens.
READERS: dict[str, Callable[[IO[bytes], FieldCollector], None]] = {
    "JPEG": read_jpeg,
    "PNG": read_png,
    "TIFF": read_tiff,
    image_files.RAW: read_raw,
}
