import bz2
import csv
import gzip
import io
import json
import sys

import hypothesis
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import strategies as st

from tagkd.core.errors import UserError
from tagkd.data import streams
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records

EXPECTED = [
    ("007", ("café", "new york", "2019"), "private"),
    ("8", ("null", "nan", "NA", "True"), "public"),
    ("9", ("sea",), ""),
]
RECORDS = [{"id": i, "tags": list(tags), "label": label} for i, tags, label in EXPECTED]


def table(join=";".join, delimiter=",", header=("id", "tags", "label")):
    text = io.StringIO()
    rows = [header, *([i, join(tags), label] for i, tags, label in EXPECTED)]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def xlsx(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for text in sheets:
        sheet = book.create_sheet()
        for row in csv.reader(io.StringIO(text)):
            sheet.append([int(cell) if cell in ("8", "9") else cell for cell in row])
    book.save(content)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), content)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        records = read_records(str(tmp_path / "t"), TableOptions(**options))
        return [(record.id, record.tags, record.label) for record in records]

    return read


FORMS = {
    "csv": table(),
    "semicolons": table(",".join, ";"),
    "tabs and bars": table(" | ".join, "\t"),
    "quoted commas": table(", ".join),
    "json lists": table(lambda tags: json.dumps(list(tags))),
    "python lists": table(lambda tags: repr(list(tags))),
    "numpy lists": table(lambda tags: "[" + " ".join(map(repr, tags)) + "]"),
    "hashtags": table(lambda tags: " ".join(f"#{tag}" for tag in tags)),
    "other names": table(header=(" File_Name", "KEYWORDS ", "Privacy")),
    "bom": table().encode("utf-8-sig"),
    "utf-16": table(delimiter="\t").encode("utf-16"),
    "utf-16 without a bom": table().encode("utf-16-le"),
    "windows-1252": table().encode("cp1252"),
    "crlf": table().replace("\n", "\r\n"),
    "cr": table().replace("\n", "\r"),
    "sep line": "sep=;\n" + table("|".join, ";"),
    "titles and blanks": "Tags\nExported 2020, by me\n\n" + table().replace("\n", "\n,,\n\n"),
    "repeated header": table().replace("8,", "id,tags,label\n8,"),
    "gzip": gzip.compress(table().encode()),
    "bzip2": bz2.compress(table().encode()),
    "json": json.dumps(RECORDS, indent=1),
    "wrapped json": json.dumps({"count": 3, "photos": RECORDS}),
    "json columns": json.dumps({key: [row[key] for row in RECORDS] for key in RECORDS[0]}),
    "json scalars": json.dumps(RECORDS).replace('"2019"', "2019").replace('"True"', "true"),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "xlsx": xlsx("About\n", "My photos\n\n" + table()),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(read, form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize("file", [io.StringIO(table()), io.BytesIO(FORMS["xlsx"])])
def test_an_open_file(file):
    assert [(r.id, r.tags, r.label) for r in read_records(file)] == EXPECTED


def test_a_subclass_of_the_options_still_steers_the_reader(tmp_path):
    class Own(TableOptions):
        rejected = []  # noqa: RUF012

        def flag(self, name):
            return f"my {name}"

        def reads(self, role):
            return role != "label"

        def reject(self, message):
            self.rejected.append(message)

    (tmp_path / "t").write_text("id,tags,label\n1,a,private\n,b,public\n")
    assert [(x.id, x.label) for x in read_records(tmp_path / "t", Own())] == [("1", "")]
    assert Own.rejected == [f"{tmp_path / 't'}, line 3: the id is empty"]
    with pytest.raises(UserError, match="name it with my split_column"):
        list(read_records(tmp_path / "t", Own(), required=("split",)))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert [(r.id, r.tags, r.label) for r in read_records("-")] == EXPECTED


@pytest.mark.parametrize(
    ("content", "options", "tags"),
    [
        ("1,a,subject,label\r\n2,b\r\n", {}, [("a", "subject", "label"), ("b",)]),
        ("1;a;b\n2;c;\n", {}, [("a", "b"), ("c",)]),
        ("x,a\ny,b\n", {"headerless": True}, [("a",), ("b",)]),
        ("id,tags\n1,a b\n2,c\n", {}, [("a", "b"), ("c",)]),
        ("id,tags\n1,a b\n2,c\n", {"tag_separator": "none"}, [("a b",), ("c",)]),
        ("id,tags\n1,a;b\n2,new york\n", {}, [("a", "b"), ("new york",)]),
        ("id,tags\n1,a,b\n2,c\n", {}, [("a", "b"), ("c",)]),
        ("id,tags\n1,new york,b\n2,c\n", {}, [("new york", "b"), ("c",)]),
        ("id,tags\n1,a;b c\n", {"tag_separator": "Semicolons"}, [("a", "b c")]),
        ("id,tags\n1,海滩，家人\n2,猫、犬\n", {}, [("海滩", "家人"), ("猫", "犬")]),
        ("id,tags\n1,[a;b]\n2,\"[np.str_('c'), np.str_('d')]\"\n", {}, [("a", "b"), ("c", "d")]),
        ("id,tags\n1,(me);(a)\n2,b;c\n3,d;e\n", {}, [("(me)", "(a)"), ("b", "c"), ("d", "e")]),
        ('id\ttags\n1\t"big;sea\n2\t"a;b"\n3\t12"\n', {}, [('"big', "sea"), ("a", "b"), ('12"',)]),
        ("id,tag,tag.1,label\n1,a,b,\n", {}, [("a", "b")]),
        ("id,tags,,,label\n1,a b,c,d,\n", {}, [("a b", "c", "d")]),
        ("name,tags\nx,a\nprivate,tag\n", {}, [("a",), ("tag",)]),
        ("1,x,y\n2,u,v\n", {}, [("x", "y"), ("u", "v")]),
        ("col1,tags\n1,a\n", {}, [("a",)]),
        ('{"tags": ["a", "b"], "photos": [{"id": 1, "tags": ["a"]}]}', {}, [("a",)]),
        ("tags\na,b\nc\n", {}, [("a", "b"), ("c",)]),
        ("id,tag1,tag2\n1,a b,c\n2,,d\n", {}, [("a b", "c"), ("d",)]),
        ("id,words\n1,a|b\n", {"tags_column": "Words"}, [("a", "b")]),
        ('[{"SourceFile": "a", "XMP:Subject": "a b", "Keywords": 2019}]', {}, [("a b", "2019")]),
        ("id,tags\n1,семья;дети\n".encode("cp1251"), {}, [("семья", "дети")]),
        ("id,tags\n1,家族;子供;誕生日\n".encode("shift_jis"), {}, [("家族", "子供", "誕生日")]),
        (b"id,tags\n" + b"1,a\n" * 60_000 + b"2,caf\xe9\n", {}, [("a",)] * 60_000 + [("café",)]),
        (
            "id,tags\n1," + "a" * (streams.MAX_LINE - 2) + "\n",
            {},
            [("a" * (streams.MAX_LINE - 2),)],
        ),
        ("id,tags\n1,москва\n".encode("cp1251"), {"encoding": "cp1251"}, [("москва",)]),
    ],
    ids=lambda value: str(value)[:25],
)
def test_tags_of_other_shapes(read, content, options, tags):
    assert [row[1] for row in read(content, **options)] == tags


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("id,tags\n", "has no row"),
        ("[]", "is empty"),
        ("id,caption,label\n1,a,public\n", "no tag column among 'id', 'caption'.*tags_column"),
        ("id,tags,Tags\n1,a,b\n", "several tags columns"),
        ('id,tags\n1,"a,b"\n2,c;d\n', "line 3: .*commas.*semicolons.*tag_separator"),
        ("id,tags,label\n1,a,b,public\n", "line 2: 4 cells under 3 columns"),
        ('id,tags\n1,"a\n2,b\n', "line 2: a quote"),
        ("id,tags\n,a\n", "line 2: the id is empty"),
        ("id,tags\n1,é\n".encode("utf-8-sig") + b"2,\x81\n", "line 3: not valid UTF-8.*encod"),
        ("id,tags\n1,é\n".encode("utf-16") + b"\0\xd8\n\0", "not valid UTF-16|not text"),
        ('{"id": 1, "tags": "a"}\n{"id": 2,\n', "line 2: not valid JSON"),
        ('[{"tags": "a", "tags": "b"}]', "'tags' twice"),
        ('[{"tags": [{"a": 1}]}]', "record 1: expected text"),
        ("[" * 100_000, "nested too deeply"),
        ("id,tags\n1," + "a" * (1 << 20), "line 2: longer than"),
        ("id,tags\n1," + "a;" * 10_001, "line 2: more than 10,000 tags"),
        (FORMS["gzip"][:-9], "cannot unpack"),
        (FORMS["xlsx"][:-99], "as an xlsx workbook"),
        (FORMS["parquet"][:-99], "as a Parquet file"),
        (xlsx(table(), table()), "several tables.*sheet"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: str(value)[:25] if isinstance(value, str) else "bytes",
)
def test_what_is_refused_names_its_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_decompression_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(streams, "MAX_UNPACKED", 10)
    with pytest.raises(UserError, match="unpacks to more than"):
        read(FORMS["gzip"])


def test_guesses_are_reported(read, caplog):
    read(FORMS["windows-1252"])
    read('id,tags\n1,a;b\n2,a;c\n3,"d;paris, france"\n')
    read("My photos\nid,tags,keywords\n1,a,b\n")
    assert "above the header in line 2: 1 ('My photos')" in caplog.text
    assert "the column 'keywords' may hold tags, and is not read" in caplog.text
    assert "in which it has words such as 'café'" in caplog.text
    assert "name its encoding with --config.data.encoding" in caplog.text
    assert "line 4: tags are split at semicolons, and not at the commas in 1 rows" in caplog.text


SEEDED = hypothesis.settings(
    derandomize=True, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
WORDS = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=8)


@SEEDED
@hypothesis.given(
    st.lists(st.lists(WORDS, min_size=1, max_size=5), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(",;| "),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_written_tags_come_back(read, tag_lists, delimiter, separator, encoding):
    text = io.StringIO()
    rows = [[f"{i:03d}", separator.join(tags)] for i, tags in enumerate(tag_lists)]
    csv.writer(text, delimiter=delimiter).writerows([["id", "tags"], *rows])
    assert [list(row[1]) for row in read(text.getvalue().encode(encoding))] == tag_lists


@SEEDED
@hypothesis.given(st.sampled_from(sorted(FORMS)), st.integers(0, 400), st.binary(max_size=4))
def test_damage_gives_records_or_one_line(read, form, at, junk):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    at %= len(content)
    try:
        assert all(identifier for identifier, _, _ in read(content[:at] + junk + content[at + 1 :]))
    except UserError as error:
        assert "\n" not in str(error)
