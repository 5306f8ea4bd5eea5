"""Decodes photo files as people really have them. The files are only ever read."""

import contextlib
import functools
import importlib
import io
import pathlib

import numpy as np
from PIL import Image, ImageOps

from tagkd.core.errors import UserError, first_line

EXTENSIONS = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".avif",
        ".png",
        ".webp",
        ".tif",
        ".tiff",
        ".heic",
        ".heif",
        ".bmp",
        ".gif",
    }
)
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


def read_bytes(path: pathlib.Path) -> bytes:
    """The content of a photo file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadImageError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise BadImageError(error.strerror or first_line(error)) from error


def decode(content: bytes) -> Image.Image:
    """An upright 8-bit RGB image, with any transparency laid over white."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=_formats())
        if image.width * image.height > MAX_PIXELS:
            raise BadImageError(f"it has more than {MAX_PIXELS:,} pixels")
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
    except Image.UnidentifiedImageError as error:
        hint = "; for HEIC, install pillow-heif" if content[4:10] == b"ftyphe" else ""
        raise BadImageError(f"it is not an image in a known format{hint}") from error
    except BadImageError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise BadImageError(first_line(error)) from error


def centre_crop(image: Image.Image, shortest: int, size: int) -> np.ndarray:
    """Resizes the shorter side to `shortest`, and cuts out the centre: uint8 [size, size, 3]."""
    if max(image.size) > 50 * min(image.size):  # Enlarged whole, a thin strip could fill memory.
        image = ImageOps.fit(image, (min(image.size),) * 2)
    width, height = (int(shortest * side / min(image.size)) for side in image.size)
    left, top = (width - size) // 2, (height - size) // 2
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.crop((left, top, left + size, top + size)))
