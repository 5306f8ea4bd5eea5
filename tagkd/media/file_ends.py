"""Where each format says that a file ends. Viewers ignore what follows, and it can be anything."""

import io
import struct
from collections.abc import Callable

from tagkd.media import boxes, jpeg
from tagkd.media.metadata import exif

# Any box may stand at a file's end, and no viewer looks into those that are not listed here.
_KNOWN_BOXES = {
    b"ftyp", b"meta", b"mdat", b"moov", b"mini", b"jP  ", b"jp2h", b"jp2c", b"jp2i", b"rreq",
    b"uuid", b"uinf", b"xml ", b"asoc",
}  # fmt: skip


def _png(content: bytes) -> int:
    position = 8
    while (kind := content[position + 4 : position + 8]).isalpha():
        position += 12 + int.from_bytes(content[position : position + 4])
        if kind == b"IEND":
            break
    return position


def _gif(content: bytes) -> int:
    def palette_size(flags: int) -> int:
        return 3 << (flags & 7) + 1 if flags & 0x80 else 0

    position = 13 + palette_size(content[10])
    while content[position] in b"!,":
        is_picture = content[position] == ord(",")
        position += 11 + palette_size(content[position + 9]) if is_picture else 2
        while content[position]:
            position += 1 + content[position]
        position += 1
    return position + 1


def _boxes(content: bytes) -> int:
    if content.startswith(b"\xff\x4f"):  # JPEG 2000 without boxes has an end marker.
        return content.find(jpeg.END) + 2
    ends = [box.end for box in boxes.walk(io.BytesIO(content)) if box.kind in _KNOWN_BOXES]
    return max(ends, default=len(content))


def _psd(content: bytes) -> int:
    channels, height, width, bits = struct.unpack_from(">HIIH", content, 12)
    position = 26
    for _ in ("palette", "resources", "layers"):
        position += 4 + int.from_bytes(content[position : position + 4])
    rows = channels * height
    if not int.from_bytes(content[position : position + 2]):  # It is not compressed.
        return position + 2 + rows * -(-width * bits // 8)
    return position + 2 + 2 * rows + sum(struct.unpack_from(f">{rows}H", content, position + 2))


_ENDS: dict[str, Callable[[bytes], int]] = {
    "JPEG": lambda content: jpeg.parts(content).end,
    "PNG": _png,
    "GIF": _gif,
    "WEBP": lambda content: 8 + int.from_bytes(content[4:8], "little"),
    "BMP": lambda content: int.from_bytes(content[2:6], "little") or len(content),
    "TIFF": lambda content: exif.last_used_byte(io.BytesIO(content)),
    "HEIF": _boxes,
    "AVIF": _boxes,
    "JPEG2000": _boxes,
    "PSD": _psd,
}


def end_of(content: bytes, image_format: str) -> int:
    """The offset after the last byte that belongs to a file of that format."""
    try:
        return min(_ENDS[image_format](content), len(content))
    except (IndexError, struct.error):  # It is cut short, so nothing follows it.
        return len(content)
