"""Flickr, exiftool, YFCC100M and folders of photos, and reading on past what is broken."""

import bz2
import csv
import io
import json

import hypothesis
import pytest
from hypothesis import strategies as st
from PIL import Image

from tagkd.core.errors import UserError
from tagkd.data import streams
from tagkd.data.albums import read_album
from tagkd.data.context import ReadContext
from tagkd.data.reader import read_records
from tests.helpers import exiftool, needs_exiftool, photo_with, read_examples, xmp

WORDS = ["Café", "new york", "2019", "True", "日本"]


def tags_in(path, options=None):
    return {record.id: list(record.tags) for record in read_records(str(path), options)}


@pytest.fixture
def read(tmp_path):
    def read(content, options=None):
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return tags_in(tmp_path / "t", options)

    return read


@needs_exiftool
def test_keywords_written_by_exiftool(tmp_path):
    ways = {
        "xmp": [f"-XMP-dc:Subject={word}" for word in WORDS],
        "iptc": ["-IPTC:CodedCharacterSet=UTF8", *(f"-IPTC:Keywords={word}" for word in WORDS)],
        "exif": ["-XPKeywords=" + ";".join(WORDS)],
    }
    ways["all"] = [argument for way in ways.values() for argument in way]
    for way, arguments in ways.items():
        paths = [tmp_path / f"{way}.{kind}" for kind in ("JPG", "png", "tif")]
        paths += [tmp_path / "xmp.webp"] * (way == "xmp")
        for path in paths:
            Image.new("RGB", (8, 8)).save(path)
        exiftool("-overwrite_original", *arguments, *paths)
    Image.new("RGB", (8, 8)).save(tmp_path / "short.jpg")
    (tmp_path / "raw.NEF").write_bytes(b"a format that Pillow cannot open")
    for name in ("short.xmp", "raw.NEF.xmp", "alone.xmp"):
        exiftool(*ways["xmp"], tmp_path / name)
    found = tags_in(tmp_path)
    assert len(found) == 16 and {"short.jpg", "raw.NEF", "alone.xmp"} < found.keys()
    assert found == dict.fromkeys(found, WORDS)
    assert list(tags_in(tmp_path / "short.jpg").values()) == [WORDS]


@needs_exiftool
@pytest.mark.parametrize("flags", [["-json"], ["-json", "-G"], ["-json", "-G1"], ["-csv", "-G"]])
def test_exiftools_output_gives_what_the_photos_hold(tmp_path, flags):
    long = "a keyword so long that the sixty-four bytes of IPTC cannot hold all of it"
    cases = {
        "a/1.jpg": ["-Subject=2019", "-Subject=True", "-Keywords=2019", "-Label=Red"],
        "b/1.jpg": ["-Subject=new york", "-HierarchicalSubject=People|Family"],
        "b/2.jpg": [f"-Subject={long}", f"-IPTC:Keywords={long}", "-XPKeywords=sea;sand"],
        "b/3.jpg": ["-IPTC:Keywords=café"],  # In Latin-1, which is IPTC's default.
        "b/4.jpg": [],
    }
    for name, arguments in cases.items():
        photo_with(tmp_path / "photos" / name)
        exiftool("-overwrite_original", *arguments, tmp_path / "photos" / name)
    expected = {
        "a/1.jpg": {"2019", "True"},
        "b/1.jpg": {"new york", "People", "Family"},
        "b/2.jpg": {long, "sea", "sand"},
        "b/3.jpg": {"café"},
        "b/4.jpg": set(),
    }
    (tmp_path / "out").write_bytes(exiftool(*flags, "-r", "a", "b", cwd=tmp_path / "photos"))
    for source in ("photos", "out"):
        assert {name: set(tags) for name, tags in tags_in(tmp_path / source).items()} == expected


def test_a_lone_keyword_from_exiftool_is_split_at_commas_only(read):
    rows = [{"SourceFile": "a.jpg", "Subject": "New York, USA"}, {"SourceFile": "b.jpg"}]
    assert read(rows) == {"a.jpg": ["New York", "USA"], "b.jpg": []}
    with pytest.raises(UserError, match=r"exiftool could not read c\.jpg: File is empty"):
        read([*rows, {"SourceFile": "c.jpg", "Error": "File is empty"}])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("file_name,tags\na.jpg,a;b\nb.jpg,x y;tag;photo\n", [["a", "b"], ["x y", "tag", "photo"]]),
        ("id,tags\n1,a;b\n2,x y;photo;public\n", [["a", "b"], ["x y", "photo", "public"]]),
        ("tags\na, b\nx, tag, photo\n", [["a", "b"], ["x", "tag", "photo"]]),
        (
            [{"SourceFile": "a", "ID": "", "IPTC:Keywords": ["a"], "XMP:Keywords": "b"}],
            [["a", "b"]],
        ),
        ([{"id": "1", "photo": {"url": "x"}, "keywords": ["a"]}], [["a"]]),
    ],
)
def test_names_that_mean_something_else_elsewhere(read, content, expected):
    assert list(read(content).values()) == expected


def test_darktables_own_branch_is_dropped(tmp_path):
    packet = xmp(["darktable", "format", "jpg", "sea"], ["darktable|format|jpg", "Places|sea"])
    (tmp_path / "a.xmp").write_bytes(packet.replace(b"rdf:Bag", b"rdf:Seq"))
    assert tags_in(tmp_path) == {"a.xmp": ["sea", "Places"]}


def test_a_folder_is_read_past_what_is_broken(tmp_path, caplog):
    photo_with(tmp_path / "good.jpg", ["sea"])
    photo_with(tmp_path / "doctype.jpg", ["sea"])
    (tmp_path / "doctype.xmp").write_bytes(b'<!DOCTYPE x [<!ENTITY a "b">]>' + xmp(["a"]))
    (tmp_path / "cut.xmp").write_bytes(xmp(["a"])[:-20])
    (tmp_path / "corrupt.jpg").write_bytes(b"\xff\xd8 not a photo")
    (tmp_path / "._good.jpg").write_bytes(b"macOS's own")
    options = ReadContext.lenient()
    assert tags_in(tmp_path, options) == {
        "doctype.jpg": ["sea"],
        "good.jpg": ["sea"],
        "cut.xmp": ["a"],
    }
    assert options.skipped.doubts == 3
    assert all(name in caplog.text for name in ("corrupt.jpg", "has a DTD", "cut.xmp"))
    with pytest.raises(UserError, match=r"corrupt\.jpg"):
        tags_in(tmp_path)


INFO = {
    "photo": {
        "id": "007",
        "tags": {"tag": [{"id": "1-2", "raw": "New York", "_content": "newyork"}]},
        "notes": {"note": []},
    },
    "stat": "ok",
}
SEARCH = {"photos": {"page": 1, "photo": [{"id": "8", "tags": "a b", "ispublic": 1}]}, "stat": "ok"}


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        lambda answers: "\n".join(map(json.dumps, answers)),
        lambda answers: "\n".join(f"jsonFlickrApi({json.dumps(x)})" for x in answers),
    ],
)
def test_flickrs_api(read, wrap):
    assert read(wrap([INFO])) == {"007": ["New York"]}
    assert read(wrap([SEARCH])) == {"8": ["a", "b"]}
    assert read(wrap([INFO, SEARCH])) == {"007": ["New York"], "8": ["a", "b"]}
    with pytest.raises(UserError, match="error from Flickr: Invalid API Key"):
        read(wrap([{"stat": "fail", "code": 100, "message": "Invalid API Key"}]))
    with pytest.raises(UserError, match="extras=tags"):
        read(wrap([{"photos": {"photo": [{"id": "8"}]}}]))


def test_a_flickr_export_feeds_prediction_training_and_albums(tmp_path):
    for number, privacy in ((101, "public"), (102, "friend & family")):
        content = {
            "id": str(number),
            "privacy": privacy,
            "albums": [{"id": "5", "title": "x"}],
            "tags": [{"tag": f"tag {number}", "user": "1@N00"}],
        }
        (tmp_path / f"photo_{number}.json").write_text(json.dumps(content, indent=4))
        photo_with(tmp_path / "media" / f"img_2019_{number}_o.jpg")
    (tmp_path / "albums.json").write_text('{"albums": []}')
    assert tags_in(tmp_path) == {"101": ["tag 101"], "102": ["tag 102"]}
    assert read_examples(str(tmp_path)).labels.tolist() == [0, 1]
    for everything in (False, True):
        photo = read_album(str(tmp_path), everything=everything)[1]
        assert (photo.id, photo.tags) == ("media/img_2019_102_o.jpg", ("tag 102",))


def test_keywords_and_folder_names_feed_training_and_albums(tmp_path):
    photo_with(tmp_path / "Private/a.jpg", ["Kids"])
    photo_with(tmp_path / "public/b.jpg", ["bridge"])
    photos = read_examples(str(tmp_path))
    assert (photos.tags, photos.labels.tolist()) == ((("kids",), ("bridge",)), [1, 0])
    assert [photo.tags for photo in read_album(str(tmp_path))] == [("kids",), ("bridge",)]


def test_metadata_describes_its_photos_and_the_others_keep_their_keywords(tmp_path):
    photo_with(tmp_path / "train/a.jpg", ["inside"])
    photo_with(tmp_path / "b.jpg", ["own"])
    (tmp_path / "train/metadata.csv").write_text("file_name,tags\na.jpg,sea;sand\n")
    assert tags_in(tmp_path) == {"train/a.jpg": ["sea", "sand", "inside"], "b.jpg": ["own"]}
    (tmp_path / "train/metadata.csv").write_text("file_name,text\na.jpg,A caption\n")
    assert tags_in(tmp_path)["train/a.jpg"] == ["inside"]


def test_every_command_gets_the_keywords_beside_a_table_of_labels(tmp_path):
    path = photo_with(tmp_path / "a.jpg", ["inside"])
    (tmp_path / "metadata.csv").write_text("file_name,label\na.jpg,private\n")
    views = [read_records(tmp_path), read_album(tmp_path), read_album(tmp_path / "metadata.csv")]
    for (photo,) in views:
        assert (photo.path, photo.tags, photo.label) == (path, ("inside",), "private")


def test_a_listed_photos_broken_keywords_are_reported(tmp_path):
    photo_with(tmp_path / "a.jpg")
    (tmp_path / "a.xmp").write_text("<broken")
    (tmp_path / "metadata.csv").write_text("file_name,label\na.jpg,private\n")
    with pytest.raises(UserError, match=r"a\.xmp"):
        tags_in(tmp_path)


def test_a_single_file_has_the_same_limit_on_tags_as_a_row(tmp_path):
    (tmp_path / "a.xmp").write_bytes(xmp([f"t{number}" for number in range(10_001)]))
    with pytest.raises(UserError, match="more than 10,000 tags"):
        tags_in(tmp_path / "a.xmp")


def test_yfcc_is_recognised_by_its_shape(read):
    line = "\t".join(["12", *['"x'] * 7, "tank+top,a%2Cb", *[""] * 13, "0"]) + "\n"
    expected = {"12": ["tank top", "a,b"]}
    assert read(bz2.compress(line.encode())) == expected
    assert read("cut off\n" + line * 2, ReadContext.lenient()) == expected
    with pytest.raises(UserError, match="after a spreadsheet has saved it"):
        read(line.replace('"', "").replace("\t", ";") * 2)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'2,"never closed,x', "quote"),
        (b'2,"a"b,x', "quote"),
        (b"2,a,b,c,d", "5 cells"),
        (b",a,x", "id is empty"),
        (b"2,\xff\x81,x", "not valid UTF-8"),
        (b"2," + b"a" * streams.MAX_LINE * 2, "longer than"),
        (b"2," + b"a;" * 10_001, "10,000 tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_once_and_the_rest_are_read(read, caplog, bad, cause):
    options = ReadContext.lenient()
    content = "id,tags,note\n1,é;b,x\n".encode() + bad + b'\n3,c,x\n4,"d;e",x\n'
    assert read(content, options) == {"1": ["é", "b"], "3": ["c"], "4": ["d", "e"]}
    (message,) = caplog.messages
    assert "line 3" in message and cause in message and options.skipped.doubts == 1


@pytest.mark.parametrize("bad", ['{"id": 2, "tags": ["a"', "[1]", '{"id": 2, "tags": [[]]}'])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_so_is_a_bad_line_of_json(read, bad, at):
    lines, options = ['{"id": 1, "tags": ["a"]}', '{"id": 3, "tags": ["c"]}'], ReadContext.lenient()
    lines.insert(at, bad)
    assert read("\n".join(lines), options) == {"1": ["a"], "3": ["c"]}
    assert options.skipped.doubts == 1


SEEDED = hypothesis.settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture],
)
KEYWORDS = st.lists(
    st.text(
        st.characters(categories="LNPS", exclude_characters=",;|，、；"), min_size=1, max_size=12
    ),
    min_size=1,
    unique=True,
)


@SEEDED
@hypothesis.given(KEYWORDS)
def test_any_keywords_come_back_from_every_source(tmp_path, read, words):
    photo_with(tmp_path / "a.jpg", words)
    info = {"photo": {"id": "1", "tags": {"tag": [{"raw": word} for word in words]}}}
    exported = [{"SourceFile": "a", "XMP:Subject": words if words[1:] else words[0]}]
    for found in (tags_in(tmp_path / "a.jpg"), read(info), read(exported)):
        assert list(found.values()) == [words]


@SEEDED
@hypothesis.given(st.data())
def test_damage_to_one_line_costs_no_other_line(read, data):
    text = io.StringIO()
    rows = [[f"p{number}", f"é;t{number}", "x"] for number in range(8)]
    csv.writer(text, lineterminator="\n").writerows([["id", "tags", "note"], *rows])
    lines, at = text.getvalue().encode().splitlines(), data.draw(st.integers(1, 8))
    junk = data.draw(st.lists(st.sampled_from([b'"', b",", b"\xff", b"a", b" ", b"'"]), max_size=8))
    lines[at] = b"".join(junk)
    found = read(b"\n".join(lines), ReadContext.lenient())
    assert all(found[row[0]] == row[1].split(";") for row in rows[: at - 1] + rows[at:])


@SEEDED
@hypothesis.given(st.data())
def test_a_damaged_photo_is_read_or_skipped(tmp_path, data):
    content = bytearray(photo_with(tmp_path / "a.jpg", WORDS).read_bytes())
    content[data.draw(st.integers(0, 700))] = data.draw(st.integers(0, 255))
    (tmp_path / "a.jpg").write_bytes(content[: data.draw(st.sampled_from([None, 300, 900]))])
    options = ReadContext.lenient()
    assert len(tags_in(tmp_path / "a.jpg", options)) + len(options.skipped.left_out) == 1
