"""What a video's file says of it: where it was taken, and any XMP. Its frames are not read."""

import io
import re
from typing import IO

from tagkd.media import boxes
from tagkd.media.metadata import containers
from tagkd.media.metadata.fields import Field

_ISO_6709 = re.compile(rb"[+-](\d{1,6}(?:\.\d+)?)[+-](\d{1,7}\.\d+|\d{3,7}(?=[/+-]))")
_3GPP_PLACE = re.compile(rb"(?s)loci\0\0\0\0..[^\0]{0,255}\0.(.{8})")  # A name, a role, a position.
_WITH_METADATA = (b"uuid", b"udta", b"meta")
_SEARCHED_BYTES = 1 << 20


def read(file: IO[bytes], found: containers.FieldCollector) -> None:
    """Adds the fields of a video."""
    content = _metadata_boxes(file)
    if content is None:  # It is no MP4 or QuickTime file, or it is cut short.
        file.seek(0)
        content = file.read(_SEARCHED_BYTES)
    positions = [b"".join(x) for x in _ISO_6709.findall(content)] + _3GPP_PLACE.findall(content)
    if any(position.strip(b"\0.0") for position in positions):
        found.fields.append(Field("gpsposition", "stated"))
    containers.search(io.BytesIO(content), found)


def _metadata_boxes(file: IO[bytes]) -> bytes | None:
    top = list(boxes.walk(file))
    movies = [box for box in top if box.kind == b"moov"]
    if not movies:
        return None
    inner = [box for movie in movies for box in boxes.walk(file, movie.start, movie.end)]
    tracks = [box for box in inner if box.kind == b"trak"]
    inner += [box for track in tracks for box in boxes.walk(file, track.start, track.end)]
    return b"".join(boxes.read(file, box) for box in (*top, *inner) if box.kind in _WITH_METADATA)
