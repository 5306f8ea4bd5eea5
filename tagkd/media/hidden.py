"""What a file holds beside the one picture that is decoded and judged."""

import contextlib
import re

import numpy as np
from PIL import ExifTags, Image, ImageOps

from tagkd.media import colours, file_ends, images, jpeg
from tagkd.media.image_files import BadImageError, format_of
from tagkd.media.issues import ReadIssue, Severity

_VIDEO = re.compile(rb"ftyp(?:mp4[12]|isom|iso2|qt  )")
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef\xfe]")
# A phone's maps of brightness and of depth say in their first bytes what they are.
_MAP = re.compile(rb"hdr-?gain-?map|iso:ts:21496|depthdata|aux:", re.IGNORECASE)
_PADDING = b"\0\xff \r\n"
_FEW_BYTES = 16
_SAMSUNG_NOTES_BYTES = 1024  # Its phones end each photo with the time, and a few settings.
_MOST_INNER_PICTURES = 8
_SAME_PICTURE = 0.8  # The least correlation between a photo and its preview, at 8 by 8 pixels.
_BLACK_BAR = 24  # The brightest that a bar beside a preview gets.
_LOST_ON_WHITE = 2  # So many times more detail shows on another ground.
_TOO_DARK, _TOO_BRIGHT = 1 / 15, 4  # The brightest value of a deep image, as a share of white.


def issues_of(picture: images.Picture, content: bytes, shown: Image.Image) -> list[ReadIssue]:
    """All that a scan of the picture does not see.

    Args:
        picture: The photo.
        content: Its file, or nothing if it has none.
        shown: The picture as `Picture.rgb` gives it, at any size.
    """
    if picture.is_raw:
        return []
    partial, extra = [], []
    image = picture.image
    frames = getattr(image, "n_frames", 1)
    if image.format == "PSD" and frames > 1:
        extra.append(f"its {frames} layers were seen only as one picture")
    elif image.format != "MPO" and frames > 1:  # A JPEG's other pictures are mostly previews.
        partial.append(f"only the first of its {frames} pictures was seen")
    if image.has_transparency_data and _transparency_hides(image):
        partial.append("its transparency hides much of it on a white ground")
    if _is_out_of_range(image, shown):
        partial.append("it shows as black or white, and an editor may bring out a picture")
    if content:
        extra += _hidden_in_file(content, shown)
    return [
        *(ReadIssue(Severity.PARTIAL, message) for message in partial),
        *(ReadIssue(Severity.EXTRA, message) for message in extra),
    ]


def _hidden_in_file(content: bytes, shown: Image.Image) -> list[str]:
    image_format = format_of(content[:40])
    found = []
    if _VIDEO.search(content, 40):
        found.append("it holds a video, which was not seen")
    if image_format != "TIFF" and _holds_another_picture(content, shown):  # Its strips are JPEGs.
        found.append("it holds another picture, such as an old thumbnail, which was not judged")
    if not found and (size := _unknown_bytes(content[file_ends.end_of(content, image_format) :])):
        found.append(f"it has {size:,} bytes after its end, which were not read")
    return found


def _unknown_bytes(trailer: bytes) -> int:
    """How many bytes after a file's end are neither padding, nor a phone's previews and notes."""
    count = 0
    while found := _JPEG_START.search(trailer):
        count += len(trailer[: found.start()].strip(_PADDING))
        end = jpeg.parts(trailer[found.start() :]).end
        if not end:
            count += len(trailer) - found.start()
        trailer = trailer[found.start() + end :] if end else b""
    count += len(trailer.strip(_PADDING))
    return (
        count if count > (_SAMSUNG_NOTES_BYTES if trailer.endswith(b"SEFT") else _FEW_BYTES) else 0
    )


def _is_out_of_range(image: Image.Image, shown: Image.Image) -> bool:
    """Whether a file of more than 8 bits keeps its picture in values that a screen cannot show."""
    if colours.is_deep(image):
        peak = np.nan_to_num(np.asarray(image), posinf=0).max() / colours.white_of(image)
        return 0 < peak < _TOO_DARK or peak > _TOO_BRIGHT
    bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (8,))
    return max(bits) > 8 and np.asarray(shown).max() < 255 * _TOO_DARK


def _detail(image: Image.Image) -> float:
    """The mean difference between neighbouring pixels."""
    grey = np.asarray(image.convert("L").resize((256, 256), Image.Resampling.BOX), np.float32)
    return float(np.abs(np.diff(grey, axis=0)).mean() + np.abs(np.diff(grey, axis=1)).mean())


def _transparency_hides(image: Image.Image) -> bool:
    """Whether it has white on a clear ground, or a picture that has only been made clear."""
    pixels = image.resize((512, 512), Image.Resampling.NEAREST).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", pixels.size, "white"), pixels)
    on_black = Image.alpha_composite(Image.new("RGBA", pixels.size, "black"), pixels)
    return max(_detail(on_black), _detail(pixels)) > _LOST_ON_WHITE * _detail(on_white) + 0.1


def _holds_another_picture(content: bytes, shown: Image.Image) -> bool:
    """Whether a JPEG within or after the file's own picture is no preview of it."""
    starts = [found.start() for found in _JPEG_START.finditer(content, 2)]
    small = shown.resize((64, 64), Image.Resampling.BOX).convert("L")
    for start in starts[:_MOST_INNER_PICTURES]:
        if _MAP.search(content, start, start + 2000):
            continue
        with contextlib.suppress(BadImageError):  # Other bytes may start like one by chance.
            inner, share = _whole_rows(content[start:])
            if not _is_preview(inner, share, small, shown.width / shown.height):
                return True
    return False


def _whole_rows(content: bytes) -> tuple[Image.Image, float]:
    """A JPEG in grey, and the share of its rows that it has. Phones cut some previews off."""
    data = jpeg.START + jpeg.parts(content).picture
    one, other = (
        images.decode(data + filler * 64 + jpeg.END, least_side=64).convert("L")
        for filler in (b"\0", b"\xaa")
    )
    differs = (np.asarray(one) != np.asarray(other)).any(axis=1)
    return one, (differs.argmax() / len(differs) if differs.any() else 1.0)


def _pattern(image: Image.Image, share: float) -> np.ndarray:
    """The top `share` of an image as 64 greys, centred and of length one; zeros if it is blank."""
    top = (0, 0, image.width, max(1, share * image.height))
    grey = np.asarray(image.resize((8, 8), Image.Resampling.BOX, top), np.float32).ravel()
    centred = grey - grey.mean()
    return centred / np.linalg.norm(centred) if centred.std() > 1 else np.zeros_like(grey)


def _is_preview(inner: Image.Image, share: float, photo: Image.Image, aspect: float) -> bool:
    """A preview may be turned or mirrored, have black bars, or show only the photo's centre."""
    whole = _pattern(inner, share)
    if not whole.any() or share < 1 / 8:
        return True
    within_bars = inner.point(lambda value: int(value > _BLACK_BAR)).getbbox()
    patterns = [whole, _pattern(inner.crop(within_bars), share)]
    photo = photo.resize((max(1, round(64 * min(aspect, 16))), 64))
    for turned in (photo, *map(photo.transpose, Image.Transpose)):
        for view in (turned, ImageOps.fit(turned, inner.size), ImageOps.pad(turned, inner.size)):
            if max(pattern @ _pattern(view, share) for pattern in patterns) >= _SAME_PICTURE:
                return True
    return False
