"""Keywords and exposures in every field and container. ExifTool writes the files."""

import io
import json
import random
import shutil
import struct
import zlib

import pytest
from PIL import Image, PngImagePlugin

from tagkd.data.context import ReadContext
from tagkd.data.reader import read_photos
from tagkd.media.metadata import inspection
from tests.helpers import (
    FIXTURES,
    exiftool,
    exiftool_jobs,
    needs_exiftool,
    photo_with,
    raw_file,
    xmp,
)

WORDS = ["family", "bébé", "new york"]
GREY = Image.new("RGB", (16, 16), "grey")
GPS = ["-GPSLatitude=48.8", "-GPSLatitudeRef=N", "-GPSLongitude=2.3", "-GPSLongitudeRef=E"]


def each(tag, words=WORDS):
    return [f"-{tag}={word}" for word in words]


def read(path):
    return {photo.id: photo for photo in read_photos(str(path), ReadContext.lenient())}


def metadata(content, suffix=""):
    return inspection.inspect_content(io.BytesIO(content), suffix)


def blank(path):
    if path.suffix == ".heic":
        shutil.copy(FIXTURES / "red.heic", path)
    elif path.suffix == ".dng":
        raw_file(path, GREY)
    elif path.suffix == ".psd":  # A header, three empty sections, and one grey channel.
        path.write_bytes(struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 1, 16, 16, 8, 1) + bytes(256))
    elif path.suffix != ".xmp":
        GREY.save(path)
    return path


FIELDS = {
    "subject": each("XMP-dc:Subject"),
    "joined": ["-XMP-dc:Subject=" + ", ".join(WORDS)],
    "lightroom": ["-HierarchicalSubject=" + "|".join(WORDS)],
    "weighted": each("WeightedFlatSubject"),
    "digikam": ["-TagsList=" + "/".join(WORDS)],
    "windows": ["-LastKeywordXMP=" + "/".join(WORDS)],
    "windows-iptc": each("LastKeywordIPTC"),
    "acdsee": each("XMP-acdsee:Keywords"),
    "acdsee-tree": [
        "-XMP-acdsee:Categories=<Categories>"
        + "".join(f'<Category Assigned="1">{x}</Category>' for x in WORDS)
        + "</Categories>"
    ],
    "mediapro": ["-XMP-mediapro:CatalogSets=" + "|".join(WORDS)],
    "expression": each("XMP-expressionmedia:CatalogSets"),
    "mwg": [
        "-XMP-mwg-kw:KeywordInfo={Hierarchy=[{Keyword=family,"
        "Children=[{Keyword=bébé},{Keyword=new york}]}]}"
    ],
    "pdf": ["-XMP-pdf:Keywords=" + "; ".join(WORDS)],
    "photoshop": each("XMP-photoshop:SupplementalCategories"),
    "iptc-catalog": each("IPTC:CatalogSets"),
    "iptc-latin": each("IPTC:Keywords"),
    "iptc-undeclared": ["-charset", "iptc=UTF8", *each("IPTC:Keywords")],
    "exif": ["-XPKeywords=" + ";".join(WORDS)],
    "extended": [
        "-XMP-dc:Source=" + "x" * 70_000,
        *each("XMP-dc:Subject"),
        "-XMP-dc:Subject=" + ";" * 70_000,
    ],
}
EXPOSING = {
    "location": [
        GPS,
        ["-XMP:GPSLatitude=48.8"],
        ["-IPTC:Sub-location=A street"],
        ["-LocationShownCity=Lyon"],
        ["-GPSAreaInformation=A street"],
    ],
    "people": [
        ["-PersonInImage=Child One"],
        ["-RegionName=Child One", "-RegionType=Face"],
        ["-RegionPersonDisplayName=Child One"],
    ],
    "caption": [
        ["-XMP-dc:Description=At home"],
        ["-Caption-Abstract=At home"],
        ["-ImageDescription=At home"],
        ["-XPComment=At home"],
        ["-UserComment=Zu Hause, schön"],
        ["-Comment=At home"],
        ["-AltTextAccessibility=At home"],
    ],
    "owner": [
        ["-Artist=A name"],
        ["-XMP-dc:Creator=A name"],
        ["-By-line=A name"],
        ["-EXIF:SerialNumber=1234"],
        ["-XMP-aux:LensSerialNumber=1234"],
    ],
    "": [
        ["-GPSLatitude=0", "-GPSLongitude=0", "-GPSLatitudeRef=N"],
        ["-ImageDescription=dav", "-UserComment=oplus_32", "-Comment=AppleMark", "-Artist=Picasa"],
        ["-GPSVersionID=2.3.0.0", "-Make=Camera"],
        ["-ImageDescription=OLYMPUS DIGITAL CAMERA", "-Artist= ", "-EXIF:SerialNumber=0000"],
        ["-RegionType=Face", "-XMP-crs:Copyright=A preset's maker"],
    ],
}
CONTAINERS = ("jpg", "png", "webp", "tif", "heic", "avif", "gif", "dng", "jp2", "xmp")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with a photo for each field, each exposure and each container."""
    folder = tmp_path_factory.mktemp("written")
    jobs = {f"field-{name}.jpg": arguments for name, arguments in FIELDS.items()}
    for exposure, ways in EXPOSING.items():
        jobs |= {f"exposes-{exposure}-{number}.jpg": way for number, way in enumerate(ways)}
    for kind in CONTAINERS:
        position = ["-XMP:GPSLatitude=48.8"] if kind in ("gif", "xmp") else GPS
        jobs[f"container-{kind}.{kind}"] = [*each("XMP-dc:Subject"), *position]
    for kind in ("png", "tif", "dng", "jp2", "psd"):
        jobs[f"iptc-in-{kind}.{kind}"] = each("IPTC:Keywords")
    for kind in ("png", "webp", "tif", "heic", "dng", "psd"):
        jobs[f"exif-in-{kind}.{kind}"] = FIELDS["exif"]
    exiftool_jobs({blank(folder / name): arguments for name, arguments in jobs.items()})
    return folder


def assert_as_written(photos):
    for name, photo in photos.items():
        name = name.removeprefix("./")
        kind, detail = name.split(".")[0].split("-")[:2]
        assert photo.faults == (), name
        assert sorted(photo.tags) == ([] if kind == "exposes" else sorted(WORDS)), name
        expected = {"exposes": detail.split(), "container": ["location"]}.get(kind, [])
        assert list(photo.exposes) == expected, name


@needs_exiftool
def test_every_field_exposure_and_container(written):
    photos = read(written)
    assert len(photos) == len(list(written.iterdir()))
    assert_as_written(photos)


@needs_exiftool
@pytest.mark.parametrize("flags", [["-json"], ["-json", "-G1", "-struct"], ["-csv", "-G"]])
def test_exiftools_own_reading_agrees(written, tmp_path, flags):
    skipped = ["-x", "XMP-crs:all", "-x", "Source", "-if", "$FileName !~ /undeclared/"]
    (tmp_path / "out").write_bytes(exiftool(*flags, *skipped, ".", cwd=written))
    photos = read(tmp_path / "out")
    assert len(photos) == len(list(written.iterdir())) - 1
    assert_as_written(photos)


@needs_exiftool
@pytest.mark.parametrize("form", ["%d%f.%e.json", "%d%f.json", "%d%f.xmp"])
def test_exiftools_sidecars_stand_for_the_photos_own_metadata(written, tmp_path, form):
    names = ["field-digikam.jpg", "field-joined.jpg", "exposes-people-1.jpg", "container-jpg.jpg"]
    for name in names:
        shutil.copy(written / name, tmp_path)
    how = ["-o", form] if form.endswith("xmp") else ["-json", "-G", "-w", form]
    exiftool(*how, *names, cwd=tmp_path)
    for name in names:
        blank(tmp_path / name)
    assert sorted(read(tmp_path)) == sorted(names)
    assert_as_written(read(tmp_path))


@needs_exiftool
def test_a_seeded_fuzz_gives_only_answers_or_named_faults(written):
    rng = random.Random(0)
    paths = sorted(x for x in written.iterdir() if x.name.startswith(("cont", "iptc", "exif")))
    faulty = 0
    for path in paths:
        for _ in range(60):
            content = bytearray(path.read_bytes())
            for _ in range(rng.randint(1, 4)):
                start = rng.randrange(min(len(content), 4000))
                content[start : start + rng.randint(0, 4)] = rng.randbytes(rng.randint(0, 4))
            found = metadata(
                bytes(content[: rng.choice([None, None, rng.randrange(len(content))])]), path.suffix
            )
            assert found.kind and all(fault and "\n" not in fault for fault in found.faults)
            faulty += bool(found.faults)
    assert 0.2 < faulty / (60 * len(paths)) < 0.9


def segment(marker, content):
    return bytes([0xFF, marker]) + struct.pack(">H", len(content) + 2) + content


def jpeg(*segments):
    content = io.BytesIO()
    GREY.save(content, "JPEG")
    return content.getvalue()[:2] + b"".join(segments) + content.getvalue()[2:]


def xmp_segment(packet):
    return segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + packet)


def iptc_segment(records):
    return segment(
        0xED, b"Photoshop 3.0\0008BIM\4\4\0\0" + struct.pack(">I", len(records)) + records
    )


def exif_segment(*entries, data=b""):
    table = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    return segment(
        0xE1, b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + table + bytes(4) + data
    )


GOOD = xmp(WORDS)
RECORDS = b"".join(b"\x1c\2\x19" + struct.pack(">H", len(x.encode())) + x.encode() for x in WORDS)
WIDE = ";".join(WORDS).encode("utf-16-le")


def described(text):
    return GOOD.replace(b"<dc:subject>", b"<dc:source>" + text + b"</dc:source><dc:subject>")


@pytest.mark.parametrize(
    ("content", "is_whole"),
    [
        pytest.param(jpeg(xmp_segment(GOOD + b"\0\xff junk")), True, id="trailing bytes"),
        pytest.param(jpeg(xmp_segment(described(b"A & B \x01 \xe9"))), True, id="forbidden text"),
        pytest.param(
            jpeg(xmp_segment(GOOD.replace(b"xmlns:dc", b"xmlns:x1"))), True, id="no namespace"
        ),
        pytest.param(jpeg(xmp_segment(GOOD), xmp_segment(xmp([]))), True, id="two packets"),
        pytest.param(
            jpeg(segment(0xE2, b"x") + b"stray", xmp_segment(GOOD)), True, id="stray bytes"
        ),
        pytest.param(jpeg(xmp_segment(GOOD))[:-2], True, id="no end marker"),
        pytest.param(jpeg(iptc_segment(b"junk" + RECORDS)), True, id="junk before IPTC"),
        pytest.param(
            jpeg(exif_segment((0x9C9E, 3, len(WIDE) // 2, 26), data=WIDE)), True, id="wrong type"
        ),
        pytest.param(jpeg(xmp_segment(described(b"<b>open"))), False, id="unclosed element"),
        pytest.param(jpeg(xmp_segment(GOOD[:-60])), False, id="cut XMP"),
        pytest.param(
            jpeg(xmp_segment(b"<rdf:RDF"), iptc_segment(RECORDS)), False, id="bad XMP, good IPTC"
        ),
        pytest.param(
            jpeg(exif_segment((0x8825, 4, 1, 9999)), xmp_segment(GOOD)),
            False,
            id="bad EXIF, good XMP",
        ),
        pytest.param(
            jpeg(exif_segment((0x010E, 2, 99, 9999), (0x9C9E, 1, len(WIDE), 38), data=WIDE)),
            False,
            id="bad entry",
        ),
        pytest.param(jpeg(b"\xff\xe2\xff\xf0", xmp_segment(GOOD)), False, id="wrong length"),
        pytest.param(jpeg(xmp_segment(GOOD))[: len(GOOD) + 60], False, id="no pixels"),
    ],
)
def test_damage_costs_only_its_own_place(content, is_whole):
    found = metadata(content)
    assert (list(found.keywords), not found.faults) == (WORDS, is_whole)


def profile(kind, block):
    return f"Raw profile type {kind}", f"\n{kind}\n{len(block):8}\n{block.hex()}\n"


@pytest.mark.parametrize(
    "text",
    [
        profile("xmp", GOOD),
        profile("iptc", RECORDS),
        profile("exif", exif_segment((0x9C9E, 1, len(WIDE), 26), data=WIDE)[4:]),
        ("Keywords", ", ".join(WORDS)),
    ],
    ids=lambda text: text[0],
)
def test_the_texts_of_a_png_survive_a_wrong_checksum_and_a_cut(text):
    info, content = PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_text(*text, zip=True)
    GREY.save(content, "PNG", pnginfo=info)
    whole = content.getvalue()
    wrong = whole.replace(struct.pack(">I", zlib.crc32(whole[12:29])), b"1234")
    assert [list(metadata(x).keywords) for x in (whole, wrong, whole[:-20])] == [WORDS] * 3
    assert [bool(metadata(x).faults) for x in (whole, whole[:-20])] == [False, True]


LONG = "a photo whose name is so long that Takeout cuts it"


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("IMG.jpg", "IMG.jpg.supplemental-metadata.json"),
        ("IMG.JPG", "img.jpg.json"),
        (
            "IMG_20200101_123456789_HDR_Portrait.jpg",
            "IMG_20200101_123456789_HDR_Portrait.jpg.supple.json",
        ),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        ("IMG(1).jpg", "IMG.jpg(1).json"),
        ("IMG(1).jpg", "IMG.jpg.supplemental-metadata(1).json"),
        ("IMG-bearbeitet.jpg", "IMG.jpg.supplemental-metadata.json"),
    ],
)
def test_takeouts_sidecars(tmp_path, photo, sidecar):
    photo_with(tmp_path / photo)
    photo_with(tmp_path / "IMG(2).jpg")
    nowhere = {"title": photo, "description": "", "geoData": {"latitude": 0.0, "longitude": 0.0}}
    somewhere = {
        "description": "Home",
        "people": [{"name": "A"}],
        "geoDataExif": {"latitude": -0.5},
    }
    for content, exposes in [
        (nowhere, ()),
        (nowhere | somewhere, ("location", "people", "caption")),
    ]:
        (tmp_path / sidecar).write_text(json.dumps(content))
        found = {name: (x.exposes, x.faults) for name, x in read(tmp_path).items()}
        assert found == {photo: (exposes, ()), "IMG(2).jpg": ((), ())}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.jpg.xmp", "A.XMP", "a_01.jpg.xmp", "a.jpg.json"])
def test_a_sidecar_as_tools_name_and_save_it(tmp_path, name, encoding):
    photo_with(tmp_path / "a.jpg", ["own"])
    listed = json.dumps([{"SourceFile": "a.jpg", "XMP:Subject": WORDS}], ensure_ascii=False)
    (tmp_path / name).write_text(listed if name.endswith("json") else GOOD.decode(), encoding)
    (photo,) = read(tmp_path).values()
    assert (photo.tags, photo.faults) == (("own", *WORDS), ())
