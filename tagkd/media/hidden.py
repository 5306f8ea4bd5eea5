"""What a file holds beside the one picture that `images.decode` gives."""

import contextlib
import io
import re
from typing import NamedTuple

import numpy as np
from PIL import Image

from tagkd.media import images
from tagkd.media.image_files import RAW, BadImageError, format_of, opened, opened_raw

_VIDEO = re.compile(rb"ftyp(?:mp4[12]|isom|iso2|qt  )")
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef\xfe]")
# A phone's maps of brightness and of depth say in their first bytes what they are.
_MAP = re.compile(rb"hdr-?gain-?map|iso:ts:21496|depthdata|aux:", re.IGNORECASE)
_MOST_INNER_PICTURES = 8
_SAME_PICTURE = 0.8  # The least correlation between the sketches of a photo and of its preview.
_BLACK_BAR = 24  # The brightest that a bar beside a preview gets.
_LOST_ON_WHITE = 2  # So many times more detail shows on another ground.


class Unseen(NamedTuple):
    """Each is a sentence about the file."""

    shown: tuple[str, ...] = ()  # A viewer may show it, so the photo is at best `review`.
    stored: tuple[str, ...] = ()  # It goes wherever the file goes, though not into a clean copy.


def in_file(content: bytes, picture: Image.Image) -> Unseen:
    """Of a file that was decoded to `picture`."""
    image_format = format_of(content[:40])
    if image_format in (RAW, "TIFF"):
        with opened_raw(content) as raw:
            if raw or image_format == RAW:
                return Unseen()
    with opened(io.BytesIO(content)) as image:
        found = in_image(image)
    stored = list(found.stored)
    if _VIDEO.search(content, 40):
        stored.append("it holds a video, which was not seen")
    if image_format != "TIFF" and _holds_another_picture(content, picture):  # Its strips are JPEGs.
        stored.append("it holds another picture, such as an old thumbnail, which was not judged")
    return Unseen(found.shown, tuple(stored))


def in_image(image: Image.Image) -> Unseen:
    """Of a Pillow image."""
    shown = []
    stored = []
    frames = getattr(image, "n_frames", 1)
    if image.format == "PSD" and frames > 1:
        stored.append(f"its {frames} layers were seen only as one picture")
    elif image.format != "MPO" and frames > 1:  # A JPEG's further ones are mostly previews.
        shown.append(f"only the first of its {frames} pictures was seen")
    if image.has_transparency_data and _transparency_hides(image):
        shown.append("its transparency hides much of it on a white ground")
    return Unseen(tuple(shown), tuple(stored))


def _detail(image: Image.Image) -> float:
    """The mean difference between neighbouring pixels."""
    grey = np.asarray(image.convert("L").resize((256, 256), Image.Resampling.BOX), np.float32)
    return float(np.abs(np.diff(grey, axis=0)).mean() + np.abs(np.diff(grey, axis=1)).mean())


def _transparency_hides(image: Image.Image) -> bool:
    """Whether it has white on a clear ground, or a picture that has only been made clear."""
    colours = image.resize((512, 512), Image.Resampling.NEAREST).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", colours.size, "white"), colours)
    on_black = Image.alpha_composite(Image.new("RGBA", colours.size, "black"), colours)
    return max(_detail(on_black), _detail(colours)) > _LOST_ON_WHITE * _detail(on_white) + 0.1


def _holds_another_picture(content: bytes, picture: Image.Image) -> bool:
    """Whether a JPEG within or after the file's own picture is no preview of it."""
    starts = [found.start() for found in _JPEG_START.finditer(content, 2)]
    for start in starts[:_MOST_INNER_PICTURES]:
        if _MAP.search(content, start, start + 2000):
            continue
        with contextlib.suppress(BadImageError):  # Other bytes may start like one by chance.
            if not _is_preview(images.decode(content[start:], least_side=64), picture):
                return True
    return False


def _sketch(image: Image.Image) -> np.ndarray:
    """Eight by eight greys, centred and of length one; or zeros for a blank image."""
    grey = np.asarray(image.convert("L").resize((8, 8), Image.Resampling.BOX), np.float32)
    centred = grey - grey.mean()
    return centred / np.linalg.norm(centred) if centred.std() > 1 else np.zeros_like(grey)


def _is_preview(inner: Image.Image, picture: Image.Image) -> bool:
    """A preview may be turned or mirrored, and have black bars."""
    within_bars = inner.convert("L").point(lambda value: int(value > _BLACK_BAR)).getbbox()
    sketches = [_sketch(inner), _sketch(inner.crop(within_bars))]
    own = _sketch(picture)
    turned = [np.rot90(side, turns) for side in (own, own.T) for turns in range(4)]
    similarity = max(float((sketch * other).sum()) for sketch in sketches for other in turned)
    return similarity >= _SAME_PICTURE or not sketches[0].any()
