"""The nested boxes of which HEIC, AVIF, JPEG 2000, MP4 and QuickTime files are made."""

import io
from collections.abc import Iterator
from typing import IO, NamedTuple


class FileBox(NamedTuple):
    """A box's type, and the offsets between which its content lies."""

    kind: bytes
    start: int
    end: int


def walk(file: IO[bytes], start: int = 0, end: int | None = None) -> Iterator[FileBox]:
    """The boxes that follow each other between two offsets, up to the first bytes that are none."""
    end = file.seek(0, io.SEEK_END) if end is None else end
    while start + 8 <= end:
        file.seek(start)
        header = file.read(16)
        size, content = int.from_bytes(header[:4]), start + 8
        if size == 1:
            size, content = int.from_bytes(header[8:]), start + 16
        after = start + size if size else end  # The last box need not state its size.
        if not content <= after <= end:
            return
        yield FileBox(header[4:8], content, after)
        start = after


def read(file: IO[bytes], box: FileBox, most: int = 16 << 20) -> bytes:
    """The content of a box, or its first `most` bytes."""
    file.seek(box.start)
    return file.read(min(box.end - box.start, most))


def header(content: bytes) -> bytes:
    """The `meta` box of a HEIC or an AVIF, which describes the pictures in the file."""
    file = io.BytesIO(content)
    return next((read(file, box) for box in walk(file) if box.kind == b"meta"), b"")
