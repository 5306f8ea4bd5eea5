import contextlib
import json
import sqlite3

import numpy as np
import pytest
import scipy.stats

from tagkd.__main__ import main
from tagkd.active.project.decisions import NONE_OF_THESE, SKIP
from tagkd.active.project.matching import PhotoFile
from tagkd.active.project.store import LabelStore
from tagkd.core.errors import UserError
from tagkd.data.albums import read_album
from tagkd.web import serving
from tagkd.web.address import Address
from tagkd.web.guards import Access
from tagkd.web.label.app import create_app
from tests.helpers import snapshot
from tests.web.label.conftest import COLOURS, IDS, MARKUP, colour_of, colour_photo, flags, opened


def test_from_a_folder_to_a_classifier_of_untagged_photos(folder, tmp_path, capsys):
    before = snapshot(folder)
    with opened(folder) as page:
        page.label(12)
        page.post("rename_class", id=1, name="Scarlet")
        assert "tagkd predict --model=" in page.post("save")["note"]
    assert snapshot(folder) == before
    for number, colour in enumerate(COLOURS):
        colour_photo(tmp_path / f"new/{number}.jpg", colour, 100 + number)
    capsys.readouterr()
    model = f"--model={tmp_path / 'work/classifier'}"
    assert main(["predict", model, "--format=jsonl", str(tmp_path / "new")]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["label"] for row in rows] == ["Scarlet", "green", "blue"]
    assert list(rows[0]) == ["id", "label", "probability"]
    assert main(["predict", model, "--fail_on_private", str(tmp_path / "new")]) == 2


def test_every_photo_is_asked_about_once(page):
    assert len({photo["id"] for photo in page.label(60)}) == 60
    assert page.state["queue"] == [] and page.state["labelled"] == 60


def test_concepts_are_named_merged_and_dropped(folder):
    with opened(folder, classes=()) as page:
        assert page.state["queue"] == [] and page.post("save", 400)
        concepts = page.client.get("/api/concepts?count=6").json["concepts"]
        colours = [concept["tags"][0] for concept in concepts]
        for concept, colour in zip(concepts, colours, strict=True):
            assert {colour_of(photo["name"]) for photo in concept["photos"]} == {colour}
        # These names mean nothing to the encoder, so only the concepts can tell the classes apart.
        names = [{"red": "q1", "green": "q2", "blue": ""}[colour] for colour in colours]
        names[names.index("q1")] = " Q1"
        assert len(page.post("name_concepts", count=6, names=names)["classes"]) == 2
        page.post("name_concepts", 409, count=6, names=names)
    with opened(folder, classes=()) as page:
        pairs = [
            (colour_of(x["file_name"]), x["label"].lower()) for x in page.table("metadata.csv")
        ]
        assert pairs.count(("red", "q1")) + pairs.count(("green", "q2")) >= 38


def test_undo_skip_and_none_of_these(page):
    first = page.state["queue"][0]["id"]
    action = page.post("answer", photo=first, answer=NONE_OF_THESE)["undo"]
    assert page.state["none"]["labelled"] == 1 and page.state["undo"] == action
    state = page.post("undo", action=action["id"])
    assert (state["queue"][0]["id"], state["labelled"], state["undo"]) == (first, 0, None)
    page.post("undo", 409, action=action["id"])
    state = page.post("answer", photo=first, answer=SKIP)
    assert state["change"] is None and state["undo"]["about"].startswith("the skip of")
    assert state["skipped"] == 1 and first not in [photo["id"] for photo in page.label(20)]
    assert len(page.table("labels.csv")) == 20 and page.state["change"]["steps"] == 10


def test_none_of_these_is_learnt(folder):
    with opened(folder, classes=("red", "green")) as page:
        for _ in range(15):
            photo = page.state["queue"][0]
            answer = (IDS | {"blue": NONE_OF_THESE})[colour_of(photo["name"])]
            page.post("answer", photo=photo["id"], answer=answer)
        blue = [x["label"] for x in page.table("predictions.csv") if "blue" in x["file_name"]]
        assert blue.count("none of these") >= 18


def test_a_double_click_or_a_second_tab_neither_doubles_nor_loses_a_label(page):
    photo = page.state["queue"][0]["id"]
    first, second = (page.post("answer", photo=photo, answer=1) for _ in range(2))
    assert (first["undo"], first["labelled"]) == (second["undo"], second["labelled"])
    assert "'red'" in page.post("answer", 409, photo=photo, answer=2)["error"]
    page.post("answer", 409, photo=photo, answer=SKIP)
    state = page.post("answer", photo=photo, answer=2, replaces=1)
    assert [entry["labelled"] for entry in state["classes"]] == [0, 1, 0]
    state = page.post("undo", action=state["undo"]["id"])
    assert [entry["labelled"] for entry in state["classes"]] == [1, 0, 0]


def test_accuracy_comes_from_check_photos_alone_which_teach_nothing(page):
    project, checks = page.project, page.project.checks
    assert len(checks) >= 3 and not any(photo["check"] for photo in page.label(4))
    page.post("answer", photo=checks[-1], answer=1)  # Picked by the person, out of its turn.
    assert page.state["accuracy"] is None
    confidence = project.estimates().confidence
    page.post("answer", photo=checks[-1], answer=NONE_OF_THESE, replaces=1)
    assert "none of these" in [row["label"] for row in page.table("predictions.csv")]
    np.testing.assert_allclose(project.estimates().confidence, confidence, atol=1e-3)
    page.post("undo", action=page.state["undo"]["id"])
    page.post("undo", action=page.state["undo"]["id"])
    asked = [photo for photo in page.label(12) if photo["check"]]
    assert [photo["id"] for photo in asked] == checks[: len(asked)] and len(asked) >= 2
    assert all(photo["suggested"] is None for photo in asked)
    wrong = IDS[colour_of(asked[0]["name"])] % 3 + 1
    page.post(
        "answer", photo=checks[0], answer=wrong, replaces=project.decisions.answers[checks[0]]
    )
    found, count, z = page.state["accuracy"], len(asked), scipy.stats.norm.ppf(0.975)
    assert (found["right"], found["checked"]) == (count - 1, count)
    centre = (count - 1 + z * z / 2) / (count + z * z)
    assert (found["low"] + found["high"]) / 2 == pytest.approx(centre)


def test_the_grid_shows_each_photo_once_and_takes_corrections(page):
    page.label(9)
    grids = {n: page.client.get(f"/api/grid/{n}").json["photos"] for n in (NONE_OF_THESE, 1, 2, 3)}
    assert len({photo["id"] for photos in grids.values() for photo in photos}) == 60
    assert {colour_of(photo["name"]) for photo in grids[1]} == {"red"}
    page.post("answer", photo=grids[1][0]["id"], answer=2)
    assert page.client.get("/api/grid/2").json["total"] == 21
    assert page.table("labels.csv")[-1]["label"] == "green"


def test_photos_may_come_go_move_and_be_edited(folder):
    with opened(folder) as page:
        gone, moved, edited = page.label(3)
        page.post("rename_class", id=1, name="scarlet")
    content = (folder / gone["name"]).read_bytes()
    (folder / gone["name"]).unlink()
    (folder / moved["name"]).rename(folder / "moved.jpg")
    before = (folder / edited["name"]).read_bytes()
    (folder / edited["name"]).write_bytes(before.replace(b"adobe:ns:meta", b"adobe:ns:META"))
    colour_photo(folder / "0 new red.jpg", "red", 98)
    with opened(folder) as page:
        assert [entry["name"] for entry in page.state["classes"]] == ["scarlet", "green", "blue"]
        rows = page.table("labels.csv")
        assert [(x["file_name"].removeprefix("./"), x["in_folder"]) for x in rows] == [
            (gone["name"], "false"), ("moved.jpg", "true"), (edited["name"], "true"),
        ]  # fmt: skip
        assert page.client.get(f"/api/photo/{moved['id']}").json["name"] == "moved.jpg"
        assert page.client.get("/api/photo/61").json["name"] == "0 new red.jpg"
    (folder / gone["name"]).write_bytes(content)
    with opened(folder) as page:
        assert (page.state["labelled"], page.state["photos"]) == (3, 61)


def test_a_label_does_not_pass_to_another_photo_of_the_same_name(folder):
    with opened(folder, work="photos/work") as page:
        (photo,) = page.label(1)
        page.post("save")
    other = next(colour for colour in COLOURS if colour != colour_of(photo["name"]))
    colour_photo(folder / photo["name"], other, 99)
    with opened(folder, work="photos/work") as page:
        assert (page.state["labelled"], page.state["photos"]) == (0, 60)
        assert "names no photo" in page.upload(page.client.get("/export/labels.csv").text)["error"]


def test_a_stale_tab_cannot_write_to_another_project(page):
    state = page.state
    first = state["queue"][0]
    body = {"photo": first["id"], "answer": 1}
    for project, status in (("another", 412), (state["project"], 200)):
        sent = page.client.post("/api/answer", json=body, headers={"X-Project": project})
        assert sent.status_code == status


def test_check_photos_stay_few_as_a_folder_grows(tmp_path):
    files = [PhotoFile(str(number), str(number), b"", str(number)) for number in range(8000)]
    with contextlib.closing(LabelStore(tmp_path / "store")) as store:
        small, large = (
            {x.id for x in store.register("", files[:n]) if x.check_draw} for n in (900, 8000)
        )
    assert 60 < len(small) < 120 and 160 < len(large) < 240
    assert {number for number in large if number <= 900} <= small


def test_exports_stay_text_and_come_back_whole(folder):
    with opened(folder) as page:
        page.label(6)
        page.post("rename_class", id=1, name="=cmd()")
        tables = {name: page.table(name) for name in ("labels.csv", "metadata.csv")}
        text = page.client.get("/export/metadata.csv").text
    rows = tables["metadata.csv"]
    assert [row["labelled_by"] for row in rows].count("person") == 6 and len(rows) == 60
    assert all((folder / row["file_name"]).exists() for row in rows)
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    with opened(folder, classes=(), work="second") as page:
        assert "imported from f.csv: 6; unedited predictions" in page.upload(text)["note"]
        assert "=cmd()" in [entry["name"] for entry in page.state["classes"]]
        labels = {(row["file_name"], row["label"]) for row in page.table("labels.csv")}
        assert labels == {(row["file_name"], row["label"]) for row in tables["labels.csv"]}
        assert "here already: 6" in page.upload(text)["note"]
        page.post("remove_class", 400, id=1)
        state = page.post("undo", action=page.state["undo"]["id"])
        assert state["labelled"] == 0 and "an import from f.csv" in state["note"]
        assert state["classes"] == state["queue"] == []
    (folder / "metadata.csv").write_text(text)
    assert len(read_album(str(folder))) == 60


def test_an_import_replaces_nothing_and_accounts_for_every_row(page):
    (photo,), other = page.label(1), page.state["queue"][0]
    first, second = (x["name"].replace('"', '""') for x in (photo, other))
    rows = f'File Name;Class\n"{first}";teal\n"{second}";Teal\ngone.jpg;red\n"{first}";\n'
    found = page.upload(rows.encode("utf-16"))
    note = found["note"]
    assert all(x in note for x in ("f.csv: 1;", "which stays: 1", "without a label: 1"))
    assert "'gone.jpg'" in found["warnings"][0]
    assert [x["label"] for x in page.table("labels.csv")] == [colour_of(photo["name"]), "Teal"]
    assert "two labels" in page.upload(f'file_name,label\n"{first}",a\n"{first}",b')["error"]
    assert "needs the columns" in page.upload("a,b\n1,2\n")["error"]


def test_a_full_disk_is_an_error_and_changes_nothing(page):
    database, before = page.project.store._connection, page.state
    database.execute("CREATE TABLE ballast (x)")
    # Each new answer then needs a page that SQLite is not allowed to have.
    grow = "INSERT INTO ballast VALUES (zeroblob(9999))"
    database.execute(f"CREATE TRIGGER grow AFTER INSERT ON answers BEGIN {grow}; END")
    database.execute("PRAGMA max_page_count = 1")
    photo = before["queue"][0]["id"]
    assert "disk is full" in page.post("answer", 507, photo=photo, answer=1)["error"]
    assert page.state == before
    database.execute("PRAGMA max_page_count = 9999")
    assert page.post("answer", photo=photo, answer=1)["labelled"] == 1


def test_bad_requests_are_refused(page):
    for name, body in [
        ("answer", {"photo": 999, "answer": 1}),
        ("answer", {"photo": 1, "answer": 9}),
        ("answer", {"photo": True, "answer": 1}),
        ("undo", {"action": 10**30}),
        ("add_class", {"name": " "}),
        ("add_class", {"name": "None of these"}),
        ("rename_class", {"id": 1, "name": "GREEN"}),
    ]:
        assert page.post(name, 400, **body)["error"]
    assert page.post("add_class", name="RED")["note"] == "there is a class “red” already"
    assert page.state["undo"] is None and len(page.state["classes"]) == 3


def test_only_the_page_itself_is_served_and_only_the_pools_photos(page):
    get, post = page.client.get, page.client.post
    assert get("/photo/1").mimetype == "image/jpeg" and b"xmpmeta" not in get("/photo/1").data
    for path in ("/photo/61", "/photo/../labels.sqlite", "/static/../store.py", "/export/x"):
        assert get(path).status_code == 404
    assert get("/", headers={"Host": "localhost:9000"}).status_code == 200
    for headers in (
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert get("/photo/1", headers=headers).status_code == 403
        assert post("/api/add_class", json={"name": MARKUP}, headers=headers).status_code == 403
    for name in ("add_class", "import", "save"):
        assert (
            post(f"/api/{name}", data='{"name": "x"}', content_type="text/plain").status_code == 415
        )
    assert "default-src 'self'" in get("/").headers["Content-Security-Policy"]


def test_every_address_needs_the_token(page, monkeypatch):
    monkeypatch.delenv("TAGKD_TOKEN", raising=False)
    tokens = {serving.access_for(Address(host=x)).token for x in ("127.0.0.1", "nas.example")}
    assert list(map(len, tokens)) == [32, 32]
    client = create_app(page.project, Access("secret", ("nas.example",))).test_client()
    home = "http://nas.example"
    for path in ("/", "/?token=é", "/api/state?token=secret", "/photo/1", "/export/labels.csv"):
        assert client.get(home + path).status_code == 403
    assert client.get("http://site.example/?token=secret").status_code == 403
    assert "HttpOnly" in client.get(f"{home}/?token=secret").headers["Set-Cookie"]
    assert client.get(f"{home}/api/state").json["photos"] == 60


def test_a_folder_that_is_in_use_or_is_anothers_or_is_newer_is_refused(folder, tmp_path, capsys):
    with opened(folder) as page:
        page.label(1)
        with pytest.raises(UserError, match="another job"), opened(folder):
            pass
    assert main(["label", *flags(folder, "--export")]) == 0
    assert len((tmp_path / "work/export/labels.csv").read_text().splitlines()) == 2
    colour_photo(tmp_path / "others/a.jpg", "red", 77)
    store = tmp_path / "work/labels.sqlite"
    content = store.read_bytes()
    with pytest.raises(UserError, match="labels of other photos"), opened(tmp_path / "others"):
        pass
    with pytest.raises(UserError, match="is not empty"), opened(folder, work="photos"):
        pass
    assert store.read_bytes() == content
    with contextlib.closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="upgrade tagkd"), opened(folder):
        pass
    store.write_bytes(b"not a database" * 99)
    with pytest.raises(UserError, match="not a database"), opened(folder):
        pass


@pytest.mark.parametrize("count", [1, 3])
def test_a_tiny_untagged_folder(tmp_path, count):
    for number in range(count):
        colour_photo(tmp_path / f"photos/{number} red.jpg", "red", number)
    with opened(tmp_path / "photos", classes=()) as page:
        found = page.client.get("/api/concepts").json
        page.post("name_concepts", count=found["count"], names=["red"] * len(found["concepts"]))
        page.label(count)
        assert page.state["queue"] == []
