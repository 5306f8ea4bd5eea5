"""The keywords that photo tools write: XMP, in a photo or beside it, IPTC and Windows' EXIF."""

import itertools
import pathlib
import re
import warnings
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml
import defusedxml.ElementTree
from PIL import Image, IptcImagePlugin

from tagkd.data.library import images
from tagkd.data.library.images import BadImageError

MAX_SIDECAR_BYTES = 16 << 20

_SUBJECT = "{http://purl.org/dc/elements/1.1/}subject"
_HIERARCHY = "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject"
_ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
_XP_KEYWORDS, _IPTC_KEYWORDS, _IPTC_CHARSET = 0x9C9E, (2, 25), (1, 90)
_IPTC_BYTES = 64


def merge(keywords: Sequence[str], paths: Sequence[str] = ()) -> list[str]:
    """The distinct `keywords`, then each level of `paths` such as `People|Family`.

    darktable's notes to itself are left out, and so is IPTC's cut copy of a long keyword.
    """
    split = [[level.strip() for level in path.split("|")] for path in paths]
    levels = [level for path in split if path[0] != "darktable" for level in path]
    notes = {level for path in split if path[0] == "darktable" for level in path} - set(levels)
    own = [word for word in map(str.strip, keywords) if not word.startswith("darktable|")]
    distinct = [word for word in dict.fromkeys([*own, *levels]) if word and word not in notes]
    # A cut within a character loses up to three more bytes.
    long = sorted(word for word in distinct if len(word.encode(errors="replace")) > _IPTC_BYTES - 4)
    cut = {
        word
        for word, following in itertools.pairwise(long)
        if len(word) <= _IPTC_BYTES and following.startswith(word.rstrip("?\ufffd"))
    }
    return [word for word in distinct if word not in cut]


def _values(root: Element, name: str) -> list[str]:
    found = []
    for element in root.iter():
        if element.tag == name:  # A Bag or a Seq, or else bare text.
            found += [item.text or "" for item in element.iter(_ITEM)] or [element.text or ""]
        found += [element.attrib[name]] if name in element.attrib else []
    return found


def from_xmp(packet: bytes) -> list[str]:
    """The keywords of an XMP packet."""
    if b"\0" not in packet[:4]:  # Writers pad it, but in UTF-16 a NUL is half of a character.
        packet = packet.strip(b"\0 \t\r\n")
    try:
        root = defusedxml.ElementTree.fromstring(packet, forbid_dtd=True)
    except defusedxml.DefusedXmlException as error:
        raise BadImageError("its XMP has a DTD, which is not allowed") from error
    except (ParseError, ValueError, LookupError) as error:
        raise BadImageError(f"its XMP is damaged: {error}") from error
    return merge(_values(root, _SUBJECT), _values(root, _HIERARCHY))


def from_sidecar(path: pathlib.Path) -> list[str]:
    """The keywords of an `.xmp` file."""
    return from_xmp(images.read_bytes(path, MAX_SIDECAR_BYTES))


def _png_iptc(profile: str) -> dict[tuple[int, int], Any]:
    """PNG holds IPTC as a name, a length and hexadecimal bytes, which Pillow leaves as text."""
    block, fields, at = bytes.fromhex("".join(profile.split()[2:])), dict[Any, Any](), 0
    while found := re.compile(rb"\x1c([\x01\x02])(.)(..)", re.DOTALL).search(block, at):
        at = found.end() + int.from_bytes(found[3])
        fields.setdefault((found[1][0], found[2][0]), []).append(block[found.end() : at])
    return fields


def _from_iptc(image: Any) -> list[str]:
    profile = image.info.get("Raw profile type iptc")
    fields = _png_iptc(profile) if profile else IptcImagePlugin.getiptcinfo(image) or {}

    def values(key: tuple[int, int]) -> list[bytes]:
        value = fields.get(key) or []
        return [item for item in (value if isinstance(value, list) else [value]) if item]

    encoding = "utf-8" if b"\x1b%G" in values(_IPTC_CHARSET) else "cp1252"
    return [word.decode(encoding, errors="replace").strip("\0") for word in values(_IPTC_KEYWORDS)]


def _from_exif(image: Image.Image) -> list[str]:
    value = image.getexif().get(_XP_KEYWORDS, b"")
    text = value if isinstance(value, str) else bytes(value).decode("utf-16-le", errors="ignore")
    return text.partition("\0")[0].split(";")


def from_photo(path: pathlib.Path) -> list[str]:
    """The keywords within a photo. Its pixels are not decoded, except in a PNG."""
    with warnings.catch_warnings(), images.opened(path) as image:
        warnings.simplefilter("ignore")  # Of huge sizes and of odd EXIF entries.
        if image.format == "PNG":
            image.load()  # Its text may follow its pixels.
        packet = image.info.get("xmp") or image.info.get("XML:com.adobe.xmp") or b""
        packet = packet.encode() if isinstance(packet, str) else bytes(packet)
        in_xmp = from_xmp(packet) if packet.strip(b"\0 \r\n") else []
        return merge([*in_xmp, *_from_iptc(image), *_from_exif(image)])
