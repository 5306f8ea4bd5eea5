"""Files like a phone's, made from DIPA2's and flickr25's small photos, for benchmarks of speed."""

import functools
import io
import pathlib
import random

import pillow_heif
from PIL import Image, ImageChops

from benchmarks import drawn_texts
from tagkd.core.errors import require
from tagkd.privacy.pixels import sources
from tagkd.privacy.pixels.settings import PixelSettings

SIZE = drawn_texts.PHOTO


def real_photos(count: int) -> list[pathlib.Path]:
    """Half of people and their things, and half harmless. No rule was chosen on any of them."""
    settings = PixelSettings()
    voted = [photo.path for photo in sources.read_votes(settings)[1::2]]
    harmless = sources.harmless_paths(settings, "test")
    shuffle = random.Random(0).shuffle
    shuffle(voted)
    shuffle(harmless)
    photos = [path for pair in zip(voted, harmless, strict=False) for path in pair]
    require(count <= len(photos), f"there are only {len(photos)} photos for all the rounds")
    return photos[:count]


@functools.cache
def _grain(size: tuple[int, int]) -> Image.Image:
    return Image.effect_noise(size, 6).convert("RGB")


def enlarged(path: pathlib.Path, size: tuple[int, int]) -> bytes:
    """A JPEG under a grain, with which it takes about as many bytes to a pixel as a camera's."""
    with Image.open(path) as photo:
        image = photo.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    content = io.BytesIO()
    ImageChops.add(image, _grain(size), offset=-128).save(content, "JPEG", quality=90)
    return content.getvalue()


def with_a_note(photo: pathlib.Path, text: str) -> bytes:
    """A JPEG in which a note of a twelfth of the width has that text."""
    content = io.BytesIO()
    drawn_texts.note(text, photo, 12).save(content, "JPEG", quality=90)
    return content.getvalue()


def as_heic(jpeg: bytes) -> bytes:
    """In tiles of 512 pixels and about 2 MB, as an iPhone's."""
    content = io.BytesIO()
    heic = pillow_heif.from_pillow(Image.open(io.BytesIO(jpeg)))
    heic.save(content, quality=50, tile_size=512, enc_params={"preset": "ultrafast"})
    return content.getvalue()
