"""What makers' notes and videos tell of an owner, and XMP in its rarer forms."""

import io
import struct

import pytest
from PIL import ExifTags, Image

from tagkd.media.metadata import inspection
from tests.helpers import exiftool, exiftool_jobs, needs_exiftool, xmp

WORDS = ("family", "bébé")
SERIAL = b"4021337\0"


def metadata(content, suffix=""):
    return inspection.inspect_content(io.BytesIO(content), suffix)


def jpeg(**options):
    content = io.BytesIO()
    Image.new("RGB", (8, 8)).save(content, "JPEG", **options)
    return content.getvalue()


def with_note(make, header, tag, base=None):
    """A JPEG whose maker's note has one text. Its offset counts from `base` within the note."""

    def written(offset):
        note = header + struct.pack("<HHHIII", 1, tag, 2, len(SERIAL), offset, 0) + SERIAL
        exif = Image.Exif()
        exif.endian = "<"
        exif[ExifTags.Base.Make] = make
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: note}
        return exif.tobytes()

    offset = written(0).index(SERIAL) - 6 if base is None else len(header) + 18 - base
    return jpeg(exif=written(offset))


NOTES = {
    "canon owner": with_note("Canon", b"", 0x09),
    "canon serial": with_note("Canon", b"", 0x96),
    "nikon": with_note("NIKON", b"Nikon\0\2\x10\0\0II*\0\x08\0\0\0", 0x1D, base=10),
    "fujifilm": with_note("FUJIFILM", b"FUJIFILM\x0c\0\0\0", 0x10, base=0),
    "olympus": with_note("OLYMPUS", b"OLYMP\0\1\0", 0x0404),
    "panasonic": with_note("Panasonic", b"Panasonic\0\0\0", 0x52),
    "pentax": with_note("PENTAX", b"AOC\0II", 0x0229),
    "sony": with_note("SONY", b"SONY DSC \0\0\0", 0x2031),
}


@pytest.mark.parametrize("maker", NOTES)
def test_a_makers_note_exposes_the_owner(maker):
    assert "owner" in metadata(NOTES[maker]).exposes


@needs_exiftool
def test_exiftool_finds_the_same_in_those_notes(tmp_path):
    for maker, content in NOTES.items():
        (tmp_path / f"{maker}.jpg").write_bytes(content)
    listed = exiftool("-n", "-T", "-MakerNotes:*Serial*", "-MakerNotes:OwnerName", tmp_path)
    assert listed.count(SERIAL[:-1]) == len(NOTES)


def test_a_note_with_neither_name_nor_number_exposes_nothing():
    assert metadata(with_note("Canon", b"", 0x07)).exposes == ()


def box(kind, *parts):
    content = b"".join(parts)
    return struct.pack(">I", len(content) + 8) + kind + content


def movie(*boxes):
    header = box(b"mvhd", bytes(12), struct.pack(">II", 600, 600), bytes(80))
    frames = box(b"mdat", b"+12.5+034.5/ by chance")
    return box(b"ftyp", b"isom", bytes(4)) + frames + box(b"moov", header, *boxes)


def test_only_a_video_with_a_position_exposes_its_location():
    position = box(b"udta", box(b"\xa9xyz", b"\0\x12\x15\xc7+48.8577+002.2950/"))
    assert metadata(movie(position), ".mp4").exposes == ("location",)
    assert metadata(movie(), ".mp4").exposes == ()


@needs_exiftool
@pytest.mark.parametrize("group", ["Keys", "UserData", "ItemList"])
def test_each_place_where_exiftool_puts_a_videos_position_is_read(tmp_path, group):
    path = tmp_path / "a.mp4"
    path.write_bytes(movie())
    exiftool_jobs({path: [f"-{group}:GPSCoordinates=48.8577, 2.295"]})
    assert metadata(path.read_bytes(), ".mp4").exposes == ("location",)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_xmp_may_be_in_wide_unicode(encoding):
    found = metadata(jpeg(xmp=xmp(WORDS).decode().encode(encoding)))
    assert (found.keywords, found.faults) == (WORDS, ())


def test_keywords_may_stand_in_a_bag_of_their_own():
    items = "".join(f"<rdf:li>{word}</rdf:li>" for word in WORDS)
    packet = xmp([]).decode().replace("<dc:subject><rdf:Bag></rdf:Bag></dc:subject>", "@")
    packet = packet.replace("@", '<dc:subject rdf:nodeID="r1"/>')
    packet = packet.replace("</rdf:RDF>", f'<rdf:Bag rdf:nodeID="r1">{items}</rdf:Bag></rdf:RDF>')
    assert metadata(jpeg(xmp=packet.encode())).keywords == WORDS
