"""The picture in a camera's raw file, by LibRaw."""

import contextlib
import io
import threading
from typing import Any, NamedTuple

from PIL import Image

from tagkd.media.image_files import RAW, BadImageError, format_of, opened, opened_raw

_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # EXIF's number for LibRaw's.
_WHOLE_PREVIEW = 0.9  # A preview of this share of the sensor's longer side stands for the photo.
_one_at_a_time = threading.Lock()  # Developing takes some 30 bytes for each pixel.


class Developed(NamedTuple):
    """A raw file's picture, as it is stored."""

    picture: bytes | Image.Image  # The camera's own JPEG, or the pixels from its sensor.
    orientation: int


def develop(content: bytes) -> Developed | None:
    """The picture of a file at its full resolution, or None if it is no raw file."""
    if format_of(content[:40]) not in (RAW, "TIFF"):
        return None
    with opened_raw(content) as raw:
        if raw is None:
            return None
        orientation = _ORIENTATIONS.get(raw.sizes.flip, 1)
        if preview := _whole_preview(raw):
            return Developed(preview, orientation)
        with _one_at_a_time:
            pixels = raw.postprocess(use_camera_wb=True, user_flip=0)
        return Developed(Image.fromarray(pixels), orientation)


def _whole_preview(raw: Any) -> bytes | None:
    import rawpy

    with contextlib.suppress(rawpy.LibRawError, BadImageError):
        preview = raw.extract_thumb()
        if preview.format == rawpy.ThumbFormat.JPEG:
            with opened(io.BytesIO(preview.data)) as image:
                if max(image.size) >= _WHOLE_PREVIEW * max(raw.sizes.width, raw.sizes.height):
                    return preview.data
    return None
