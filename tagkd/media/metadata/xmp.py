"""XMP, in a photo or beside it."""

import re
from collections.abc import Iterator

from lxml import etree

from tagkd.media.image_files import BadImageError
from tagkd.media.metadata.fields import Field, simple_name

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# A raw developer's settings name their presets' authors, and say nothing of the photo.
_DEVELOPING = ("{http://ns.adobe.com/camera-raw-settings/", "{http://darktable.sf.net/}")
_ROOT = re.compile(r"<((?:\w+:)?(?:x[am]pmeta|RDF))\b.*?(?:</\1\s*>|\Z)", re.DOTALL)
# What tools write although XML forbids it: control codes, and an ampersand as it was typed.
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")


def fields(packet: str) -> Iterator[Field]:
    """The fields of each document in `packet`. Those that survive damage come before its error."""
    if "<!DOCTYPE" in packet:
        raise BadImageError("it has a DTD, which is not allowed")
    documents = [found[0] for found in _ROOT.finditer(packet)]
    if not documents and packet.strip("\0 \t\r\n"):
        raise BadImageError("it has no RDF")
    flaws = []
    for document in documents:
        parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
        root = etree.fromstring(_AMPERSAND.sub("&amp;", _CONTROL.sub("", document)), parser)
        # Fields are known by their own names, so an undeclared namespace loses none.
        errors = parser.error_log.filter_from_errors()
        flaws += [error.message for error in errors if error.domain_name != "NAMESPACE"]
        if root is not None:
            yield from _fields_of(root, "", "")
    if flaws:
        raise BadImageError(flaws[0])


def _fields_of(element: etree._Element, name: str, within: str) -> Iterator[Field]:
    """RDF's own elements only group values, which belong to the nearest element of another kind."""
    tag = element.tag
    if not isinstance(tag, str) or tag.startswith(_DEVELOPING):
        return
    if not tag.startswith((_RDF, "rdf:")):
        name, within = simple_name(tag), name
    for key, value in element.items():
        if not key.startswith((_RDF, "rdf:", *_DEVELOPING)):
            yield Field(simple_name(key), value, name)
    if element.text and not element.text.isspace():
        yield Field(name, element.text, within)
    for child in element:
        yield from _fields_of(child, name, within)
