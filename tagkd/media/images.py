"""Decodes photo files as a viewer shows them."""

import contextlib
import io
import pathlib
import threading
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from tagkd.media.image_files import RAW, BadImageError, format_of, opened, opened_raw, read_bytes

TURNS = {  # What sets a photo upright, by EXIF's number for its orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LIBRAW_ORIENTATIONS = {3: 3, 5: 8, 6: 6}
_SMALLEST_PREVIEW = 200
_LARGE_PIXELS = 30_000_000  # Threads decode only one such photo at a time, which bounds memory.
_HUGE_PIXELS, _HUGE_LEAST_SIDE = 170_000_000, 2048  # Such a photo is never wanted whole.
_one_large_photo = threading.Lock()


def _develop(raw: Any, least_side: int, orientation: int) -> Image.Image:
    """The camera's own preview; or without one that is large enough, the sensor's data."""
    import rawpy

    orientation = orientation or _LIBRAW_ORIENTATIONS.get(raw.sizes.flip, 1)
    with contextlib.suppress(rawpy.LibRawError, BadImageError):
        preview = raw.extract_thumb()
        if preview.format == rawpy.ThumbFormat.JPEG:
            image = decode(preview.data, least_side, orientation)
        else:
            image = shown(Image.fromarray(preview.data), orientation)
        if min(image.size) >= _SMALLEST_PREVIEW:
            return image
    with _one_large_photo:
        pixels = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
    return shown(Image.fromarray(pixels), orientation)


def decode(content: bytes, least_side: int = 0, orientation: int = 0) -> Image.Image:
    """An upright 8-bit RGB image, with any transparency laid over white.

    Args:
        content: The file.
        least_side: If given, the image may be smaller than the photo, down to this shorter side.
            A JPEG is then much quicker to decode.
        orientation: EXIF's number for a rotation that takes the place of the file's own.
    """
    image_format = format_of(content[:40])
    if image_format in (RAW, "TIFF"):
        with opened_raw(content) as raw:
            if raw:
                return _develop(raw, least_side, orientation)
    try:
        return _decode(content, least_side, orientation)
    except BadImageError as error:
        if image_format != "JPEG" or "truncated" not in str(error):
            raise
    # It lacks its end marker. It lacks no more than that if no pixel depends on what is added.
    one, other = (
        _decode(content + filler * 64 + b"\xff\xd9", least_side, orientation)
        for filler in (b"\0", b"\xaa")
    )
    if one.tobytes() != other.tobytes():
        raise BadImageError("it is cut short, so a part of the picture is missing")
    return one


def _decode(content: bytes, least_side: int, orientation: int) -> Image.Image:
    with opened(io.BytesIO(content)) as image:
        pixels = image.width * image.height
        if pixels > _HUGE_PIXELS:
            least_side = least_side or _HUGE_LEAST_SIDE
        with _one_large_photo if pixels > _LARGE_PIXELS else contextlib.nullcontext():
            if least_side:
                image.draft(None, (least_side, least_side))
            image.load()
            orientation = orientation or own_orientation(image)
            is_deep = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample) == (16, 16, 16)
            # What is left is at least twice the size that is wanted, so that it resizes well.
            factor = min(image.size) // (2 * least_side) if least_side else 1
            if factor > 1 and image.mode in ("RGB", "L", "CMYK"):
                image = image.reduce(factor)
            elif factor > 1:
                size = (image.width // factor, image.height // factor)
                image = image.resize(
                    size, Image.Resampling.NEAREST if pixels > _LARGE_PIXELS else None
                )
            return shown(image, orientation, is_deep)


def own_orientation(image: Image.Image) -> int:
    """EXIF's number for the rotation that an image states."""
    try:
        stated = image.getexif().get(ExifTags.Base.Orientation, 1)
        if isinstance(stated, tuple | bytes):
            stated = stated[0]
        return int(stated)
    except Exception:  # Damaged EXIF costs only the rotation, as it does in a viewer.
        return 1


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Pillow would clip wider numbers to 8 bits, and not scale them."""
    values = np.nan_to_num(values, posinf=0).clip(0)
    peak = values.max()
    if values.dtype.kind == "f" and peak < 4:  # White is 1, and highlights go a little beyond.
        return np.rint(values.clip(0, 1) * 255).astype(np.uint8)
    bits = next((depth for depth in (8, 12, 16) if peak < 2**depth), int(peak).bit_length())
    return (values // 2.0 ** (bits - 8)).astype(np.uint8)


def shown(image: Image.Image, orientation: int = 0, is_deep: bool = False) -> Image.Image:
    """`image` as `decode` gives it. `is_deep` says that its file has 16 bits to a sample."""
    orientation = orientation or own_orientation(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("RGB")
    if is_deep and np.asarray(image).max() < 16:  # 12 bits in 16, of which Pillow kept the top 8.
        image = image.point(lambda value: 17 * value)
    return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def thumbnail(path: pathlib.Path, side: int, orientation: int = 0) -> bytes:
    """A JPEG of the photo that fits in a square, without any of its metadata."""
    image = decode(read_bytes(path), side, orientation)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    image.info = {}
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85)
    return content.getvalue()


def centre_crop(image: Image.Image, shortest: int, size: int) -> np.ndarray:
    """Resizes the shorter side to `shortest`, and cuts out the centre: uint8 [size, size, 3]."""
    if max(image.size) > 50 * min(image.size):  # Enlarged whole, a thin strip could fill memory.
        image = ImageOps.fit(image, (min(image.size),) * 2)
    width, height = (int(shortest * side / min(image.size)) for side in image.size)
    left = (width - size) // 2
    top = (height - size) // 2
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.crop((left, top, left + size, top + size)))
