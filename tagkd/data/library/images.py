"""Decodes photo files as people really have them. The files are only ever read."""

import contextlib
import functools
import importlib
import io
import pathlib
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps

from tagkd.core.errors import UserError, first_line

EXTENSIONS = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".avif", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif",
    ".hif", ".bmp", ".gif",
})  # fmt: skip
MAX_PIXELS = 170_000_000  # Just under the size at which Pillow itself refuses.
MAX_FILE_BYTES = 1 << 30


class BadImageError(UserError):
    """A file that cannot be read as a photo."""


def is_photo(path: pathlib.Path) -> bool:
    """Whether the name is a photo's. Hidden files, such as macOS's `._*`, are not."""
    return path.suffix.lower() in EXTENSIONS and not path.name.startswith(".")


@functools.cache
def _formats() -> list[str]:
    with contextlib.suppress(ImportError):
        importlib.import_module("pillow_heif").register_heif_opener()
    Image.init()
    wanted = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF")
    return [name for name in wanted if name in Image.OPEN]


def read_bytes(path: pathlib.Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The content of a photo file."""
    try:
        if path.stat().st_size > limit:
            raise BadImageError(f"it is larger than {limit >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise BadImageError(error.strerror or first_line(error)) from error


@contextlib.contextmanager
def opened(source: pathlib.Path | bytes) -> Iterator[Image.Image]:
    """An image whose pixels are yet to be read. Any failure in the block is a `BadImageError`."""
    start = b""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            start = file.read(10)
            file.seek(0)
            image = Image.open(file, formats=_formats())
            if image.width * image.height > MAX_PIXELS:
                raise BadImageError(f"it has more than {MAX_PIXELS:,} pixels")
            yield image
    except Image.UnidentifiedImageError as error:
        hint = "; for HEIC, install pillow-heif" if start[4:] == b"ftyphe" else ""
        raise BadImageError(f"it is not an image in a known format{hint}") from error
    except BadImageError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise BadImageError(getattr(error, "strerror", "") or first_line(error)) from error


def decode(content: bytes, least_side: int = 0) -> Image.Image:
    """An upright 8-bit RGB image, with any transparency laid over white.

    With `least_side`, a JPEG may be decoded at a smaller size, which is much quicker.
    """
    with opened(content) as image:
        if least_side:
            image.draft(None, (least_side, least_side))
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")


def thumbnail(path: pathlib.Path, side: int) -> bytes:
    """A JPEG of the photo that fits in a square, without any of its metadata."""
    image, content = decode(read_bytes(path), side), io.BytesIO()
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    image.info = {}
    image.save(content, "JPEG", quality=85)
    return content.getvalue()


def centre_crop(image: Image.Image, shortest: int, size: int) -> np.ndarray:
    """Resizes the shorter side to `shortest`, and cuts out the centre: uint8 [size, size, 3]."""
    if max(image.size) > 50 * min(image.size):  # Enlarged whole, a thin strip could fill memory.
        image = ImageOps.fit(image, (min(image.size),) * 2)
    width, height = (int(shortest * side / min(image.size)) for side in image.size)
    left, top = (width - size) // 2, (height - size) // 2
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.crop((left, top, left + size, top + size)))
