"""Tables and classifiers that leave a project, and tables that come back."""

import contextlib
import csv
import io
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import unicodedata
import zlib

import openpyxl
import pytest
from PIL import Image

import tagkd
from tests.helpers import ROOT
from tests.web.label.conftest import COLOURS, colour_of, colour_photo, opened


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def test_edits_in_predictions_are_imported_though_the_model_has_moved_on(folder):
    with opened(folder) as page:
        page.label(2)
        rows = page.table("predictions.csv")
        own, later = (row for row in rows if row["labelled_by"] == "person")
        guess = next(row for row in rows if row["labelled_by"] == "model")
        own["label"] = later["label"] = guess["label"] = "teal"
        (photo,) = (
            x for x, path in page.project.store.paths().items() if f"./{path}" == later["file_name"]
        )
        before = page.project.decisions.answers[photo]
        page.post("answer", photo=photo, answer=0, replaces=before)
        page.post("merge_classes", id=2, into=3)
        page.table("predictions.csv")
        found = page.upload(as_csv(rows))
        assert "f.csv: 2;" in found["note"] and "which stays: 1" in found["note"]
        refused, added = found["warnings"]
        assert later["file_name"][:20] in refused and "“teal”" in added
        assert {row["file_name"]: row["label"] for row in page.table("labels.csv")} == {
            own["file_name"]: "teal",
            later["file_name"]: "none of these",
            guess["file_name"]: "teal",
        }
    with opened(folder, classes=("green", "red"), work="second") as page:
        found = page.upload(as_csv(rows))  # Another model's guesses must not pass for edits.
        assert found["labelled"] == 3
        found = page.upload(as_csv([dict(list(row.items())[:4]) for row in rows]))
        assert "set its labelled_by to person" in found["warnings"][0]


@pytest.mark.parametrize("change", ["swapped", "overwritten"])
def test_no_row_labels_another_picture_that_has_its_name_now(folder, change):
    with opened(folder) as page:
        page.label(1)
        rows = page.table("predictions.csv")
    (own,) = (row for row in rows if row["labelled_by"] == "person")
    other, edited = [row for row in rows if colour_of(row["file_name"]) != own["label"]][:2]
    edited["label"] = "teal"
    first, second = folder / own["file_name"], folder / other["file_name"]
    picture = first.read_bytes()
    second.replace(first)
    if change == "swapped":
        second.write_bytes(picture)
    with opened(folder) as page:
        found = page.upload(as_csv(rows))
        assert "f.csv: 1;" in found["note"] and "belong to other pictures" in found["warnings"][0]
        labels = [x for x in page.table("labels.csv") if x["in_folder"] == "true"]
        assert own["file_name"] not in [x["file_name"] for x in labels]
        own["picture_at_export"] = ""
        assert "f.csv: 1;" in page.upload(as_csv(rows))["note"]


def test_another_project_knows_a_smaller_or_turned_photo_from_a_new_one(folder):
    with opened(folder) as page:
        page.label(3)
        rows = page.table("labels.csv")
    smaller, turned, replaced = (folder / row["file_name"] for row in rows)
    Image.open(smaller).resize((40, 30)).save(smaller, quality=80)
    Image.open(turned).rotate(90, expand=True).save(turned)
    colour_photo(replaced, rows[2]["label"], 1000)
    with opened(folder, work="second") as page:
        page.upload(as_csv(rows))
        assert [x["file_name"] for x in page.table("labels.csv")] == [
            row["file_name"] for row in rows[:2]
        ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_name_that_starts_with_a_space_comes_back(folder, suffix):
    for seed, name in enumerate((" a red.jpg", "a red.jpg"), 100):
        colour_photo(folder / name, "red", seed)
    with opened(folder) as page:
        page.upload("file_name,label\n./ a red.jpg,teal\n")
        table = folder.parent / f"labels.{suffix}"
        table.write_bytes(page.client.get(f"/export/{table.name}").data)
    with opened(folder, work="second", import_labels=str(table)) as page:
        assert [(x["file_name"], x["label"]) for x in page.table("labels.csv")] == [
            ("./ a red.jpg", "teal")
        ]


def saved_by_libreoffice(workbook, folder, suffix):
    workbook.save(folder / "edited.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    output = ["--convert-to", suffix, "--outdir", folder / "saved", folder / "edited.xlsx"]
    subprocess.run(["soffice", profile, "--headless", *output], check=True, capture_output=True)
    return (folder / f"saved/edited.{suffix}").read_bytes()


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_workbook_is_edited_twice_with_rounding_and_notes(page, tmp_path):
    def labels():
        return [row["label"] for row in page.table("labels.csv")]

    workbook = openpyxl.load_workbook(io.BytesIO(page.client.get("/export/predictions.xlsx").data))
    sheet = workbook.active
    for (cell,) in sheet["D2:D61"]:
        cell.value, cell.number_format = round(cell.value, 1), "0%"
    sheet["B2"], sheet["F3"], sheet["H70"] = "teal", "ask about this one", "done on Monday"
    assert len(page.upload(saved_by_libreoffice(workbook, tmp_path, "xlsx"))["warnings"]) == 1
    assert labels() == ["teal"]
    sheet["B2"], sheet["B4"] = "cyan", "teal"
    assert len(page.upload(saved_by_libreoffice(workbook, tmp_path, "csv"))["warnings"]) == 2
    assert labels() == ["cyan", "teal"]


def test_a_typo_is_named_and_can_be_changed_back_but_not_by_another_copy(page):
    def upload(*labels):
        edited = [row | {"label": x or row["label"]} for row, x in zip(rows, labels, strict=False)]
        warnings = page.upload(as_csv([*edited, *rows[len(labels) :]]))["warnings"]
        return " ".join(warnings), [row["label"] for row in page.table("labels.csv")]

    rows = page.table("predictions.csv")
    assert "“gren” (did you mean 'green'?)" in upload("gren", "teal")[0]
    warnings, labels = upload("", "", "teal")
    assert "does not have edits" in warnings and labels == ["gren", "teal", "teal"]
    warnings, labels = upload("", "teal", "teal")
    assert "changed back: 1" in warnings and labels == [rows[0]["label"], "teal", "teal"]
    warnings, labels = upload("gren", "cyan", "teal")
    assert "repeats edits" in warnings and "an earlier import: 1" in warnings
    assert labels == [rows[0]["label"], "cyan", "teal"]


def test_a_delimiter_in_a_label_is_refused(page):
    assert "more cells than columns" in page.upload("file_name,label\na.jpg,cats, big\n")["error"]


def test_a_table_of_the_release_is_known_by_its_rounded_probabilities(page):
    rows = page.table("predictions.csv")
    stored = {
        x: (y["label"], float(y["probability"]))
        for x, y in zip(page.project.indices, rows, strict=True)
    }
    content = zlib.compress(json.dumps(stored).encode())
    with contextlib.closing(sqlite3.connect(page.project.store.path)) as database, database:
        database.execute("INSERT INTO exports (content) VALUES (?)", [content])
    for row in rows:
        row["probability"] = f"{float(row['probability']):.2f}".replace(".", ",")
        del row["label_at_export"]
    rows[0]["label"] = "teal"
    assert "f.csv: 1;" in page.upload(as_csv(rows))["note"]


@pytest.mark.parametrize(("on_disk", "in_table"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_survive_every_way_out_and_in(tmp_path, on_disk, in_table):
    path = unicodedata.normalize(on_disk, "=été/café.jpg")
    for number, name in enumerate([path, "b.jpg", "c.jpg"]):
        colour_photo(tmp_path / "photos" / name, "red", number)
    with opened(tmp_path / "photos", classes=()) as page:
        spelt = unicodedata.normalize(in_table, path).replace("/", "\\")
        found = page.upload(f"file_name,label\n{spelt},Größe\nb.jpg,007\n".encode())
        assert found["labelled"] == 2
        assert page.client.get("/export/labels.csv").data.startswith(b"file_name,")
        lines = page.client.get("/export/metadata.jsonl").text.splitlines()
        labels = {row["file_name"]: row["label"] for row in map(json.loads, lines)}
        assert (labels[path], labels["b.jpg"]) == ("Größe", "007")
        workbook = openpyxl.load_workbook(
            io.BytesIO(page.client.get("/export/predictions.xlsx").data)
        )
        rows = {row[0].value: row for row in workbook.active.iter_rows()}
        assert (rows[path][1].value, rows["b.jpg"][1].value) == ("Größe", "007")
        assert rows[path][0].data_type == "s"
        rows["c.jpg"][1].value = "Über"
        edited = io.BytesIO()
        workbook.save(edited)
        assert page.upload(edited.getvalue())["classes"][2]["name"] == "Über"
        found = page.upload("file_name,label\nc.jpg,Über\n".encode("cp1252"))
        assert "1252" in found["warnings"][0]
        assert found["warnings"][0].endswith("If that is wrong, save the file as UTF-8")


def test_the_saved_classifier_learns_from_check_photos_and_its_command_is_quoted(folder):
    with opened(folder, classes=("q1", "q2", "q3"), work="my work") as page:
        project = page.project
        photos = {x: project.library.photos[place] for x, place in project.indices.items()}
        for photo in project.checks:
            page.post(
                "answer", photo=photo, answer=1 + list(COLOURS).index(colour_of(photos[photo].id))
            )
        note = page.post("save")["note"]
    model = shlex.split(note.partition("use it with: ")[2])[2].removeprefix("--model=")
    features = project.library.features[[project.indices[x] for x in project.checks]]
    expected = [f"q{project.decisions.answers[x]}" for x in project.checks]
    assert len(set(expected)) > 1
    assert tagkd.ImageClassifier.load(model).predict(features) == expected


def test_a_classifier_with_one_answer_is_not_called_saved(tmp_path):
    for number in range(3):
        colour_photo(tmp_path / f"photos/{number}.jpg", "red", number)
    with opened(tmp_path / "photos", classes=("a", "b")) as page:
        for photo in page.project.indices:
            page.post("answer", photo=photo, answer=2)
        found = page.post("save")
    assert "saved" not in found["note"] and "calls every photo “b”" in found["warnings"][0]


@pytest.mark.slow
def test_datasets_loads_a_whole_export_by_the_manuals_call(tmp_path):
    labels = {
        "train station.jpg": "007",
        "test_1.jpg": "7",
        "validation/dev-2.jpg": "1e3",
        "train/a.jpg": "007",
        "=été [1].JPG": "7",
        "plain.jpg": "1e3",
    }
    folder = tmp_path / "photos"
    for number, name in enumerate(labels):
        colour_photo(folder / name, "red", number, ["2019"] if number else [])
    with opened(folder, classes=()) as page:
        page.upload(as_csv([{"file_name": name, "label": x} for name, x in labels.items()]))
        page.post("save")
    shutil.copy(tmp_path / "work/export/metadata.jsonl", folder)

    manual = (ROOT / "docs/owners/labelling.md").read_text()
    (call,) = re.findall(r"(?m)^datasets\.load_dataset.*", manual)
    # Its own process, because `datasets` reads its settings as it is imported.
    program = (
        f"import datasets, json\nrows = {call.replace('PHOTOS', 'photos')}\n"
        "print(json.dumps([(x['image'].filename, x['label'], x['tags']) for x in rows]))"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=offline)
    rows = sorted((os.path.relpath(path, folder), *rest) for path, *rest in json.loads(output))
    tags = ["", *["2019"] * 5]
    assert rows == sorted(zip(labels, labels.values(), tags, strict=True))


def test_an_emptied_cell_keeps_its_label_and_is_named(folder):
    with opened(folder) as page:
        page.label(2)
        rows = page.table("labels.csv")
        (warning,) = page.upload(as_csv([rows[0] | {"label": ""}, rows[1]]))["warnings"]
        assert "takes no label away" in warning and rows[0]["file_name"] in warning
        assert page.table("labels.csv") == rows


def test_two_spellings_of_a_new_class_are_named_once(page):
    first, second, *_ = page.table("predictions.csv")
    table = as_csv([first | {"label": "Sea blue"}, second | {"label": "sea  blue"}])
    (warning,) = page.upload(table)["warnings"]
    assert "“Sea blue”" in warning and "sea" not in warning
