"""Which way is up. An orientation is one of EXIF's numbers from 1 to 8, or 0 if none is stated."""

import re

from PIL import ExifTags, Image

from tagkd.media import boxes
from tagkd.media.regions import Region

_TRANSPOSES = {  # What sets a stored picture upright.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_INVERSES = {6: 8, 8: 6}  # Each of the others undoes itself.
# HEIC and AVIF state a mirror axis, if any, and a number of quarter turns to the left.
_BY_MIRROR_AND_TURNS = {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}
_EXIF_ITEM = re.compile(rb"\0\0\0[\0\x06](?:Exif\0\0)?(?=II\*\0|MM\0\*)")


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """A stored picture, turned as its orientation says."""
    return image.transpose(_TRANSPOSES[orientation]) if orientation in _TRANSPOSES else image


def as_stored(image: Image.Image, orientation: int) -> Image.Image:
    """An upright picture, turned back to how it is stored."""
    return upright(image, _INVERSES.get(orientation, orientation))


def upright_region(region: Region, orientation: int) -> Region:
    """A region of a stored picture, as one of the upright picture."""
    left, top, right, bottom = region
    if swaps_sides(orientation):
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return Region(left, top, right, bottom)


def stored_region(region: Region, orientation: int) -> Region:
    """A region of an upright picture, as one of the picture as it is stored."""
    return upright_region(region, _INVERSES.get(orientation, orientation))


def swaps_sides(orientation: int) -> bool:
    """Whether the upright picture's width is the stored one's height."""
    return orientation in (5, 6, 7, 8)


def of_image(image: Image.Image) -> int:
    """The orientation in an image's EXIF or XMP."""
    try:
        return _of_exif(image.getexif())
    except Exception:  # Damaged EXIF costs only the rotation, as it does in a viewer.
        return 1


def _of_exif(exif: Image.Exif) -> int:
    stated = exif.get(ExifTags.Base.Orientation, 1)
    return int(stated[0] if isinstance(stated, tuple | bytes) else stated)


def of_heif_container(content: bytes) -> int:
    """The orientation in the boxes of a HEIC or an AVIF."""
    header = boxes.header(content)
    turns, mirror = (
        re.search(rb"(?s)\0\0\0\x09" + name + b"(.)", header) for name in (b"irot", b"imir")
    )
    axis = mirror[1][0] & 1 if mirror else None
    return _BY_MIRROR_AND_TURNS[axis][turns[1][0] & 3 if turns else 0]


def of_heif_exif(content: bytes) -> int:
    """The orientation in the EXIF of a HEIC or an AVIF, which their decoders overwrite."""
    found = _EXIF_ITEM.search(content) if b"Exif" in boxes.header(content) else None
    if not found:
        return 1
    image = Image.Image()
    image.info["exif"] = content[found.end() : found.end() + (1 << 16)]
    return of_image(image)
