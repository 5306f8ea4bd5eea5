"""Knows a photo file by its content, and opens it within the limits. Files are only ever read."""

import contextlib
import functools
import hashlib
import io
import pathlib
import re
from collections.abc import Iterator
from typing import IO, Any

from PIL import ExifTags, Image

from tagkd.core.errors import UserError, first_line
from tagkd.media import placeholders

SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".avif", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif",
    ".hif", ".bmp", ".gif", ".jp2", ".jxl", ".psd",
})  # fmt: skip
RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".mrw", ".nef", ".nrw", ".orf",
    ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f",
})  # fmt: skip
RAW = "RAW"  # Beside Pillow's names of formats.
JPEG_XL = "JXL"
MAX_PIXELS = 260_000_000
MAX_FILE_BYTES = 1 << 30

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000", "PSD")
_MARKS_OF_RAW = (ExifTags.Base.DNGVersion, ExifTags.Base.SubIFDs)
_RAW_START = re.compile(
    rb"II\*\0.{4}CR|.{4}ftypcrx |FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|II.{4}HEAPCCDR",
    re.DOTALL,
)


class BadImageError(UserError):
    """A file that cannot be read as a photo."""


def check_size(pixels: int) -> None:
    """Refuses a photo past the limit on pixels."""
    if pixels > MAX_PIXELS:
        raise BadImageError(f"it has more than {MAX_PIXELS:,} pixels")


def check_bytes(size: int) -> None:
    """Refuses a file that is empty, or past the limit on bytes."""
    if not size:
        raise BadImageError("it is empty")
    if size > MAX_FILE_BYTES:
        raise BadImageError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")


def read_bytes(path: pathlib.Path) -> bytes:
    """The content of a photo file."""
    if placeholders.is_placeholder(path):
        raise BadImageError(placeholders.CAUSE)
    with decoder_errors():
        check_bytes(path.stat().st_size)
        return path.read_bytes()


@functools.cache
def _plugins() -> dict[str, Any]:
    """For each format, Pillow's class and its test of a file's first bytes."""
    import pillow_heif

    Image.init()
    pillow_heif.register_heif_opener()
    return {name: Image.OPEN[name] for name in _FORMATS if name in Image.OPEN}


def format_of(head: bytes, suffix: str = "") -> str:
    """The format that starts with `head`, or nothing. Only a suffix tells a NEF from a TIFF."""
    if _RAW_START.match(head):
        return RAW
    if head.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        return JPEG_XL
    found = next((name for name, (_, accepts) in _plugins().items() if accepts(head[:16])), "")
    if found == "AVIF" and b"avi" not in head[8:40]:  # Both share the general brands of HEIF.
        return "HEIF"
    return RAW if found == "TIFF" and suffix in RAW_SUFFIXES else found


@contextlib.contextmanager
def decoder_errors(preface: str = "") -> Iterator[None]:
    """Makes any failure in the block a `BadImageError`."""
    try:
        yield
    except BadImageError:
        raise
    except Exception as error:  # Decoders raise many types on damaged files.
        cause = getattr(error, "strerror", "") or first_line(error)
        raise BadImageError(preface + cause) from error


@contextlib.contextmanager
def opened(file: IO[bytes]) -> Iterator[Image.Image]:
    """An image whose pixels are yet to be read. Any failure in the block is a `BadImageError`."""
    file.seek(0)
    image_format = format_of(file.read(40))
    if image_format == JPEG_XL:
        raise BadImageError("it is JPEG XL, which tagkd cannot read; export it as JPEG or PNG")
    plugin = _plugins().get(image_format)
    if plugin is None:
        raise BadImageError("it is not an image in a known format")
    file.seek(0)
    with decoder_errors(f"it cannot be opened as {image_format}: "):
        image = plugin[0](file, "")  # `Image.open` would refuse a phone's 200 megapixels.
    with decoder_errors():
        check_size(image.width * image.height)
        yield image


def check_raw(file: IO[bytes]) -> None:
    """Refuses a raw file that neither LibRaw nor, as a TIFF, Pillow can open."""
    file.seek(0)
    with opened_raw(file.read()) as raw:
        if raw is None:
            check_image(file)


def check_image(file: IO[bytes]) -> None:
    """Refuses a file that Pillow cannot open."""
    with opened(file):
        pass


def _is_plain_tiff(content: bytes) -> bool:
    with contextlib.suppress(BadImageError), opened(io.BytesIO(content)) as image:
        return image.format == "TIFF" and image.getexif().keys().isdisjoint(_MARKS_OF_RAW)
    return False


@contextlib.contextmanager
def opened_raw(content: bytes) -> Iterator[Any]:
    """LibRaw's view of a file, or None if it is not a raw file that LibRaw knows."""
    if _is_plain_tiff(content):  # LibRaw would take deep greys for a sensor's data.
        yield None
        return

    import rawpy

    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(content))
        except rawpy.LibRawError:
            yield None
        else:
            with decoder_errors():
                yield raw


def read_unchanged(path: pathlib.Path, digest: str) -> bytes:
    """A file's content, if it still has the SHA-256 that it had when it was scanned."""
    content = read_bytes(path)
    if hashlib.sha256(content).hexdigest() != digest:
        raise BadImageError("it has changed since the scan")
    return content
