"""Decodes photo files as a viewer shows them."""

import contextlib
import hashlib
import io
import math
import pathlib
import threading
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps

from tagkd.media import colours, jpeg, orientation, raw
from tagkd.media.image_files import BadImageError, decoder_errors, opened, read_bytes

VERSION = 2  # Part of each cache's key. Raise it when the same file decodes to other pixels.

_MOST_JPEG_FACTOR = 8  # By a power of two up to this, a JPEG decodes smaller, and so faster.
_PIXELS_PER_SLOT = 8_000_000
_SLOTS = 32
_free_slots = threading.Semaphore(_SLOTS)
_next_in_line = threading.Lock()


class Picture:
    """The first picture of a file. It is decoded when it is needed, and no larger than needed.

    Its methods raise `BadImageError` if it cannot be decoded.

    Args:
        source: The file's content, or a Pillow image.
        stated_orientation: A sidecar's, which takes the place of the file's own. 0 is none.
        largest_side: A shorter side at which it is sure to be wanted; 0 is its full size. Smaller
            sizes are made from that one, and are not decoded anew.

    Attributes:
        image: The Pillow image, with the file's format and `info`.
        orientation: The one that applies.
        colour_codes: If it has them, they and not its profile say how to read its colours.
    """

    def __init__(
        self, source: bytes | Image.Image, stated_orientation: int = 0, largest_side: int = 0
    ):
        developed = raw.develop(source) if isinstance(source, bytes) else None
        self.is_raw = developed is not None
        source = developed.picture if developed else source
        self._content = source if isinstance(source, bytes) else b""
        self.image = _open(source) if isinstance(source, bytes) else source
        self._is_jpeg = self._content.startswith(jpeg.START)
        self._turned_by_decoder = 1
        own = developed.orientation if developed else self._own_orientation()
        self.orientation = stated_orientation or own
        self.colour_codes = colours.codes_of(self._content, self.image)
        self._first_factor = (
            min(self._factor(largest_side), _MOST_JPEG_FACTOR) if self._is_jpeg else 1
        )
        self._stored: Image.Image | None = None
        self._upright: dict[int, Image.Image] = {}  # By the factor of reduction.
        self._shown: dict[int, Image.Image] = {}

    def _own_orientation(self) -> int:
        if self._content and self.image.format in ("HEIF", "AVIF"):
            container = orientation.of_heif_container(self._content)
            if self.image.format == "HEIF":
                self._turned_by_decoder = container
            return container if container != 1 else orientation.of_heif_exif(self._content)
        own = orientation.of_image(self.image)
        if self.image.format == "TIFF":
            self._turned_by_decoder = own
        return own

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height of the upright picture."""
        turns = map(orientation.swaps_sides, (self.orientation, self._turned_by_decoder))
        return self.image.size[::-1] if sum(turns) == 1 else self.image.size

    @contextlib.contextmanager
    def room_to_decode(self) -> Iterator[None]:
        """Waits until few enough pixels are being decoded by other threads. It bounds memory."""
        slots = min(_SLOTS, math.ceil(math.prod(self.size) / _PIXELS_PER_SLOT))
        with _next_in_line:
            for _ in range(slots):
                _free_slots.acquire()
        try:
            yield
        finally:
            _free_slots.release(slots)

    @property
    def digest(self) -> str:
        """The SHA-256 of the picture alone, which no change to the file's metadata changes."""
        if self._is_jpeg:  # Its compressed data is quicker to reach, and no decoder changes it.
            return hashlib.sha256(jpeg.parts(self._content).picture).hexdigest()
        image = self.stored
        digest = hashlib.sha256(repr((image.mode, image.size, image.getpalette())).encode())
        rows = max(1, _PIXELS_PER_SLOT // image.width)
        for top in range(0, image.height, rows):
            digest.update(
                image.crop((0, top, image.width, min(top + rows, image.height))).tobytes()
            )
        return digest.hexdigest()

    @property  # In Python 3.11, `cached_property` would let only one thread decode at a time.
    def stored(self) -> Image.Image:
        """All the pixels, in the file's own mode and not turned."""
        if self._stored is None:
            with decoder_errors():
                if self._is_jpeg:
                    self._stored = _decode_jpeg(self._content, 1)
                else:
                    self.image.load()
                    self._stored = orientation.as_stored(self.image, self._turned_by_decoder)
        return self._stored

    def rgb(self, least_side: int = 0) -> Image.Image:
        """The upright picture in 8-bit sRGB, with any transparency laid over white.

        With `least_side`, it may be smaller than the photo, down to that shorter side.
        """
        factor = self._factor(least_side)
        if factor not in self._shown:
            self._shown[factor] = self.to_srgb(self._reduced(factor))
        return self._shown[factor]

    def in_own_colours(self, least_side: int = 0) -> Image.Image:
        """As `rgb`, but before `to_srgb`, which is slow and may be needed only for a crop."""
        return self._reduced(self._factor(least_side))

    def to_srgb(self, image: Image.Image) -> Image.Image:
        """A part of what `in_own_colours` gave, in sRGB."""
        with decoder_errors():
            if self.colour_codes:
                return colours.from_codes(image, self.colour_codes)
            return colours.from_profile(image, self.image.info.get("icc_profile"))

    def _factor(self, least_side: int) -> int:
        """The largest power of two by which the picture can shrink and keep that shorter side."""
        most = min(self.size) // least_side if least_side else 1
        return 1 << max(0, most.bit_length() - 1)

    def _reduced(self, factor: int) -> Image.Image:
        if factor not in self._upright:
            with decoder_errors():
                if factor > self._first_factor:
                    image = self._reduced(factor // 2).reduce(2)
                else:
                    stored = self.stored if factor == 1 else _decode_jpeg(self._content, factor)
                    image = orientation.upright(self._opaque(stored), self.orientation)
            self._upright[factor] = image
        return self._upright[factor]

    def _opaque(self, image: Image.Image) -> Image.Image:
        """In RGB, grey or CMYK of 8 bits."""
        if colours.is_deep(image):
            image = colours.eight_bits(image, colours.white_of(self.image))
        if image.has_transparency_data:
            clear = image.convert("RGBA")
            image = Image.new("RGB", image.size, "white")
            image.paste(clear, mask=clear)
        return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _open(content: bytes) -> Image.Image:
    with opened(io.BytesIO(content)) as image:
        if image.format == "TIFF":  # Pillow would apply its own, lower limit on pixels.
            image.im = Image.core.new(image.mode, image._tile_size)  # type: ignore[attr-defined]
        return image


def _load_jpeg(content: bytes, factor: int) -> Image.Image:
    with opened(io.BytesIO(content)) as image:
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        image.load()
        return image


def _decode_jpeg(content: bytes, factor: int) -> Image.Image:
    try:
        return _load_jpeg(content, factor)
    except BadImageError as error:
        if "truncated" not in str(error):
            raise
    # It lacks its end marker. It lacks no more than that if no pixel depends on what is added.
    one, other = (_load_jpeg(content + x * 64 + jpeg.END, factor) for x in (b"\0", b"\xaa"))
    if one.tobytes() != other.tobytes():
        raise BadImageError("it is cut short, so a part of the picture is missing")
    return one


def decode(content: bytes, least_side: int = 0, stated_orientation: int = 0) -> Image.Image:
    """The upright picture of a file in 8-bit sRGB. See `Picture` and `Picture.rgb`."""
    return Picture(content, stated_orientation, least_side).rgb(least_side)


def small_jpeg(image: Image.Image, side: int) -> bytes:
    """A JPEG of an image that fits in a square, without any of its metadata."""
    small = image.copy()
    small.thumbnail((side, side), Image.Resampling.BILINEAR)
    small.info = {}
    content = io.BytesIO()
    small.save(content, "JPEG", quality=85)
    return content.getvalue()


def thumbnail(path: pathlib.Path, side: int, stated_orientation: int = 0) -> bytes:
    """A JPEG of a photo file that fits in a square, without any of its metadata."""
    picture = Picture(read_bytes(path), stated_orientation, side)
    with picture.room_to_decode():
        return small_jpeg(picture.rgb(side), side)


def centre_crop(image: Image.Image, shortest: int, size: int) -> np.ndarray:
    """Resizes the shorter side to `shortest`, and cuts out the centre: uint8 [size, size, 3]."""
    if max(image.size) > 50 * min(image.size):  # Enlarged whole, a thin strip could fill memory.
        image = ImageOps.fit(image, (min(image.size),) * 2)
    width, height = (int(shortest * side / min(image.size)) for side in image.size)
    left = (width - size) // 2
    top = (height - size) // 2
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.crop((left, top, left + size, top + size)))
