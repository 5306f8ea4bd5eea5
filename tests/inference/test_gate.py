"""`--fail_on_doubt` passes only what was read whole, and `predict` only words that it knows."""

import io
import json

import openpyxl
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.core import spreadsheets
from tagkd.inference.predictor import Predictor
from tests.helpers import photo_with, sample_head, xmp

PRIVATE, PUBLIC = ["family", "kids", "birthday"], ["bridge", "night", "skyline", "architecture"]
MANY = [
    *PUBLIC,
    "river",
    "tower",
    "clouds",
    "landscape",
    "mountain",
    "sunset",
    "lake",
    "tree",
    "church",
]
HARMLESS = ";".join(PUBLIC)


def predict(capsys, *arguments):
    status = main(["predict", "--format=jsonl", "--fail_on_doubt", *map(str, arguments)])
    output, notes = capsys.readouterr()
    return status, [json.loads(line) for line in output.splitlines()], notes


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"My photos\nid,tags\n1,{HARMLESS}\n", None),
        (f"id,tags,keywords\n1,{HARMLESS},\n", None),
        (f"id,tags,keywords\n1,{HARMLESS},family\n", "'keywords' may hold tags"),
        (f"id,tags,ai_tags\n1,{HARMLESS},family\n", "'ai_tags' may hold tags"),
        (f'id,tags,note\n1,{HARMLESS},"a\n2,family,b\n3,sea,c"\n', "runs over 3 lines"),
        (f"1,family,kids\nid,tags\n2,{HARMLESS}\n", "above the header"),
        (json.dumps({"a": [{"id": 1, "tags": PUBLIC}], "b": [{"words": PRIVATE}]}), "and not 'b'"),
        (json.dumps([{"id": 1, "tags": PUBLIC, "xmp": {"keywords": PRIVATE}}]), "'xmp' may hold"),
        (workbook([["id", "tags"], [1, HARMLESS]], [["2", "family"]]), "not the sheet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_table_passes_only_if_all_of_it_was_read(tmp_path, capsys, content, cause):
    (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
    status, rows, notes = predict(capsys, tmp_path / "t")
    assert (status, len(rows)) == (int(cause is not None), 1) and (cause or "") in notes


@pytest.mark.parametrize("source", ["", "metadata.csv"])
@pytest.mark.parametrize("private_in", ["photo", "sidecar", "table"])
def test_no_number_of_harmless_tags_drowns_another_sources_private_ones(
    tmp_path, capsys, source, private_in
):
    tags = dict.fromkeys(["photo", "sidecar", "table"], MANY) | {private_in: ["family"]}
    assert Predictor().predict_one([*MANY, "family"]).decision == "public"
    photo_with(tmp_path / "a.jpg", tags["photo"])
    (tmp_path / "a.xmp").write_bytes(xmp(tags["sidecar"]))
    (tmp_path / "metadata.csv").write_text(f"file_name,tags\na.jpg,{';'.join(tags['table'])}\n")
    status, (row,), _ = predict(capsys, tmp_path / source)
    assert (status, row["decision"], row["because"]) == (1, "private", ["family"])


@pytest.mark.parametrize("voucher", ["a.xmp", "metadata.csv"])
@pytest.mark.parametrize("name", ["a.cr3", "a.jpg", "a.mp4"])
def test_nothing_vouches_for_a_file_that_cannot_be_opened(tmp_path, capsys, name, voucher):
    (tmp_path / name).write_bytes(b"not what it seems")
    table = f"file_name,tags\n{name},{HARMLESS}\n".encode()
    (tmp_path / voucher).write_bytes(xmp(PUBLIC) if voucher == "a.xmp" else table)
    status, (row,), notes = predict(capsys, tmp_path)
    assert (status, row["decision"]) == (1, "review") and name in notes


def test_a_glob_is_judged_like_its_folder(tmp_path, capsys):
    photo_with(tmp_path / "a.jpg", PUBLIC)
    (tmp_path / "a.jpg.json").write_text('{"geoData": {"latitude": 1.5}}')
    (tmp_path / "Thumbs.db").write_bytes(bytes(9))
    status, rows, notes = predict(capsys, *sorted(tmp_path.iterdir()))
    assert (status, rows) == predict(capsys, tmp_path)[:2] and status == 0
    assert "expose a location, people, a caption or their owner: 1;" in notes


def test_the_folders_that_were_misread(real_data, capsys):
    cases = real_data("../cases")
    gates = sorted(cases.glob("gate-*"))
    assert len(gates) >= 5 and [predict(capsys, folder)[0] for folder in gates] == [1] * len(gates)
    expected = {
        "tags-list-sidecar": ["beach", "People", "family", "kids"],
        "iptc-undeclared-utf8": ["bébé", "Großmutter"],
        "face-regions": ["lake", "location", "people"],
        "takeout": ["location", "people", "caption"],
    }
    names = (
        "json-sidecar joined-keywords png-raw-xmp xmp-trailing-bytes jpeg-without-end recycle-bin"
    )
    expected |= dict.fromkeys([*names.split(), "wide-xmp"], PRIVATE)
    expected |= {
        "maker-note-owner": ["owner"],
        "cyrillic-iptc": ["паспорт", "семья", "sky", "rocks"],
    }
    for name, words in expected.items():
        (photo,) = tagkd.read_records(cases / name)
        assert [*photo.tags, *photo.exposes] == words, name


@pytest.mark.parametrize("tags", ["xqzv, wkjh", "kukkia, puutarha", "DSC_0001"])
def test_unfamiliar_words_are_named_and_are_no_reason(capsys, tags):
    status, (row,), notes = predict(capsys, f"--tags={tags}")
    assert (status, row["decision"], row["because"]) == (1, "unknown", [])
    assert "unfamiliar" in notes and tags[:3].lower() in notes


def test_a_word_that_was_never_met_weighs_nothing_and_still_fails_the_gate(capsys):
    alone, beside, within = Predictor().predict(
        [PUBLIC, [*PUBLIC, "wkjh"], ["bridge wkjh", *PUBLIC[1:]]]
    )
    assert [beside.p_private, within.p_private] == pytest.approx([alone.p_private] * 2, abs=1e-6)
    assert (beside.decision, beside.unfamiliar, within.unfamiliar) == ("public", ["wkjh"], ["wkjh"])
    assert predict(capsys, f"--tags={HARMLESS};wkjh")[0] == 1
    assert predict(capsys, f"--tags={HARMLESS};2031")[0] == 0


def test_a_perfect_model_calls_no_private_photo_public(tmp_path):
    rows = [
        (f"kids;w{n % 7}", "private") if n % 2 else (f"lake;w{n % 7}", "public") for n in range(200)
    ]
    (tmp_path / "t.csv").write_text("tags,label\n" + "".join(f"{x},{y}\n" for x, y in rows))
    results = tagkd.run_kd(
        {"models": ("ngram",), "data": {"path": tmp_path / "t.csv", "grouped": False}},
        tmp_path / "run",
    )
    assert results["rows"][0]["f1_private_tuned"] == 1
    for recall in (0.8, 0.1):
        found = Predictor(tmp_path / "run/split1/ngram", recall).stream(
            tagkd.read_records(tmp_path / "t.csv")
        )
        assert [x.decision for x in found] == [label for _, label in rows]


def test_a_model_that_had_more_tags_takes_them_and_warns_without(tmp_path, capsys):
    table = sample_head(tmp_path / "t.csv", 200)
    rows = list(tagkd.read_records(table))
    (tmp_path / "more.csv").write_text("id,tags\n" + "".join(f"{x.id},is{x.label}\n" for x in rows))
    data = {"path": table, "more_tags": (str(tmp_path / "more.csv"),)}
    tagkd.run_kd({"models": ("bot",), "data": data}, tmp_path / "run")
    model = f"--model={tmp_path}/run/split1/bot"
    assert "--more_tags" in predict(capsys, model, table)[2]
    _, found, notes = predict(capsys, model, f"--more_tags={tmp_path}/more.csv", table)
    assert [x["decision"] == "private" for x in found] == [x.label == "private" for x in rows]
    assert "--more_tags" not in notes


def test_the_limit_on_tags_holds_for_a_photo_of_many_rows(tmp_path, capsys):
    rows = "".join(f"1,{';'.join(f't{row}x{n}' for n in range(4000))}\n" for row in range(3))
    (tmp_path / "t.csv").write_text(f"id,tags\n{rows}2,{HARMLESS}\n")
    status, found, notes = predict(capsys, tmp_path / "t.csv")
    assert (status, [x["id"] for x in found]) == (1, ["2"]) and "more than 10,000 tags" in notes


def test_a_whole_number_is_a_tag_and_other_things_are_refused():
    assert Predictor().predict_one([2010, "lake"]) == Predictor().predict_one(["2010", "lake"])
    for tags in ([None], [["lake"]]):
        with pytest.raises(tagkd.UserError, match="must be"):
            Predictor().predict_one(tags)


def test_csv_hides_no_formula_behind_a_semicolon_and_keeps_no_escape():
    assert spreadsheets.csv_text([["x;=6+1", 0.5], ["\x1b[2J", 1]]) == '"x;=6+1",0.5\r\n [2J,1\r\n'


@pytest.mark.parametrize("name", ["metadata.csv", "list.csv"])
def test_an_id_column_does_not_hide_the_file_that_a_row_names(tmp_path, capsys, name):
    photo_with(tmp_path / "a.jpg", PRIVATE)
    (tmp_path / name).write_text(f"id,file_name,tags\n1,a.jpg,{HARMLESS}\n")
    status, [row], _ = predict(capsys, tmp_path / name)
    assert (status, row["id"], row["decision"]) == (1, "1", "private")


@pytest.mark.parametrize("source", ["", "metadata.csv"])
def test_a_listed_photo_that_is_missing_is_a_doubt(tmp_path, capsys, source):
    photo_with(tmp_path / "a.jpg", PUBLIC)
    (tmp_path / "metadata.csv").write_text(f"file_name,tags\na.jpg,\ngone.jpg,{HARMLESS}\n")
    status, rows, _ = predict(capsys, tmp_path / source)
    assert (status, [row["decision"] for row in rows]) == (1, ["public", "review"])


def test_a_sidecar_may_come_before_its_photo(tmp_path, capsys):
    photo_with(tmp_path / "a.png", PUBLIC)
    (tmp_path / "a.json").write_text(json.dumps([{"SourceFile": "a.png", "Subject": PRIVATE}]))
    status, [row], _ = predict(capsys, tmp_path / "a.json", tmp_path / "a.png")
    assert (status, row["decision"]) == (1, "private")


def test_a_table_of_tags_keeps_the_folders_labels(tmp_path):
    photo_with(tmp_path / "private/a.jpg")
    photo_with(tmp_path / "public/b.jpg")
    (tmp_path / "metadata.csv").write_text("file_name,tags\nprivate/a.jpg,x\npublic/b.jpg,y\n")
    assert [photo.label for photo in tagkd.read_records(tmp_path)] == ["private", "public"]


def test_a_sidecars_tags_may_be_objects(tmp_path, capsys):
    photo_with(tmp_path / "a.jpg", PUBLIC)
    (tmp_path / "a.jpg.json").write_text(json.dumps({"tags": [{"title": x} for x in PRIVATE]}))
    assert predict(capsys, tmp_path)[1][0]["decision"] == "private"


def test_a_table_beside_its_photos_names_those_that_are_missing(tmp_path, capsys):
    photo_with(tmp_path / "a.jpg")
    (tmp_path / "t.csv").write_text(f"file_name,tags\ngone.jpg,{HARMLESS}\na.jpg,{HARMLESS}\n")
    status, _, notes = predict(capsys, tmp_path / "t.csv")
    assert status == 1 and "1 of the files that it names are not there" in notes


def test_takeouts_note_on_an_album_is_no_doubt(tmp_path, capsys):
    photo_with(tmp_path / "a.jpg", PUBLIC)
    (tmp_path / "metadata.json").write_text('{"title": "Rome", "access": "protected"}')
    assert predict(capsys, tmp_path)[0] == 0
