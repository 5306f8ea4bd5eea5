"""XMP, in a photo or beside it."""

import re
from collections.abc import Iterator

from lxml import etree

from tagkd.media.image_files import BadImageError
from tagkd.media.metadata.fields import CROP_FIELDS, UNAPPLIED_EDIT, Field, decoded, simple_name

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DARKTABLE = "{http://darktable.sf.net/}"
# A raw developer's settings name their presets' authors. Only their edits tell of the photo.
_DEVELOPING = ("{http://ns.adobe.com/camera-raw-settings/", _DARKTABLE)
_RETOUCHING = ("retouchareas", "retouchinfo")
_HIDING_MODULES = ("crop", "clipping", "retouch", "spots", "censorize")
_NARROW_ROOT = re.compile(rb"x[am]pmeta|RDF")  # XMP is in UTF-8, unless it is in UTF-16 or UTF-32.
_ROOT = re.compile(r"<((?:\w+:)?(?:x[am]pmeta|RDF))\b.*?(?:</\1\s*>|\Z)", re.DOTALL)
# What tools write although XML forbids it: control codes, and an ampersand as it was typed.
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LOST_SECTOR = "\0" * 512  # What a crash leaves of a block that was never written.
_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")


def fields(content: bytes) -> Iterator[Field]:
    """The fields of a packet within a photo. Those that survive damage come before its error."""
    if _NARROW_ROOT.search(content):  # A stray byte then costs one letter, and not all accents.
        yield from _fields_of_text(content.decode("utf-8", "replace"))
    elif content.strip(b"\0 \t\r\n"):  # Tools blank a packet to remove it.
        yield from sidecar_fields(content)


def sidecar_fields(content: bytes) -> Iterator[Field]:
    """The same for a file, which an editor may have saved in any encoding."""
    packet = yield from decoded(content)
    yield from _fields_of_text(packet)


def _fields_of_text(packet: str) -> Iterator[Field]:
    if "<!DOCTYPE" in packet:
        raise BadImageError("it has a DTD, which is not allowed")
    documents = [found[0] for found in _ROOT.finditer(packet)]
    if not documents:
        raise BadImageError("it has no RDF")
    flaws = ["a part of it is blank" for document in documents if _LOST_SECTOR in document]
    for document in documents:
        parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
        root = etree.fromstring(_AMPERSAND.sub("&amp;", _CONTROL.sub("", document)), parser)
        # Fields are known by their own names, so an undeclared namespace loses none.
        errors = parser.error_log.filter_from_errors()
        flaws += [error.message for error in errors if error.domain_name != "NAMESPACE"]
        if root is not None:
            _resolve_references(root)
            yield from _fields_of(root, "", "")
            yield from _edits_of(root)
    if flaws:
        raise BadImageError(flaws[0])


def _resolve_references(root: etree._Element) -> None:
    """Moves each value that a field names by `rdf:nodeID` into that field, as f-spot's keywords."""
    by_id: dict[str, list[etree._Element]] = {}
    for element in root.iterfind(f".//*[@{_RDF}nodeID]"):
        by_id.setdefault(element.attrib.pop(f"{_RDF}nodeID"), []).append(element)
    for elements in by_id.values():
        values = [x for x in elements if x.getparent().tag == f"{_RDF}RDF"]
        for field in [x for x in elements if x not in values][:1]:
            field.extend(value for value in values if value not in field.iterancestors())


def _edits_of(root: etree._Element) -> Iterator[Field]:
    """Lightroom's crop, and its and darktable's other steps that hide a part of the picture."""
    for element in root.iter(etree.Element):
        for key, value in [*element.items(), (element.tag, element.text or "")]:
            name = simple_name(key) if key.startswith(_DEVELOPING) else ""
            is_enabled = element.get(f"{_DARKTABLE}enabled") != "0"
            is_retouched = name in _RETOUCHING and element.find(f".//{_RDF}li") is not None
            if name in CROP_FIELDS:
                yield Field(name, value)
            elif is_retouched or (name == "operation" and value in _HIDING_MODULES and is_enabled):
                yield Field(UNAPPLIED_EDIT, "true")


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
