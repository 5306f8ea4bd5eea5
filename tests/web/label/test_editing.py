"""Classes, undo, the same command run again, and stores of the release."""

import contextlib
import shutil
import sqlite3
import threading

import numpy as np
import pytest

from tagkd.active.project.advisor import Advisor
from tagkd.active.project.decisions import NONE_OF_THESE, SKIP, Decisions, Origin
from tagkd.active.project.questions import Questions
from tagkd.active.project.refitting import Estimates
from tagkd.active.project.settings import LabelSettings
from tagkd.active.project.store import LabelStore
from tagkd.web.label import server
from tests.helpers import FIXTURES
from tests.web.label.conftest import IDS, Page, colour_of, colour_photo, opened


def names(state):
    return [entry["name"] for entry in state["classes"]]


def test_a_rename_changes_only_the_name_also_after_a_restart(folder):
    def predictions(page):
        rows = page.table("predictions.csv")
        return [x["label"] for x in rows], [float(x["probability"]) for x in rows]

    with opened(folder) as page:
        labels, probabilities = predictions(page)
        page.post("rename_class", id=1, name="Rex")
        page.post("rename_class", id=2, name="red")  # What the tags call the first.
        found = [predictions(page)]
    with opened(folder) as page:
        assert names(page.state) == ["Rex", "red", "blue"]
        found.append(predictions(page))
    assert set(labels) == set(IDS)
    for new_labels, new_probabilities in found:
        assert new_labels == [{"red": "Rex", "green": "red"}.get(x, x) for x in labels]
        np.testing.assert_allclose(new_probabilities, probabilities, atol=1e-3)


def test_a_class_that_is_added_under_a_former_name_gets_the_photos_of_that_name(page):
    page.post("rename_class", id=1, name="warm")
    assert "“warm” had the photos" in page.post("add_class", name="red")["warnings"][0]
    assert [entry["predicted"] for entry in page.state["classes"]] == [0, 20, 20, 20]


def test_rejected_photos_that_look_like_a_new_class_are_asked_again_once(folder):
    with opened(folder, classes=("red", "Other")) as page:
        ids = dict(zip(page.project.indices, page.project.library.photos, strict=True))
        free = [x for x in ids if x not in page.project.checks + page.project.questions.queue]
        red, green, blue = ([x for x in free if colour_of(ids[x].id) == name] for name in IDS)
        for photo in red[:4]:
            page.post("answer", photo=photo, answer=1)
        for photo in green[:3] + blue[:3]:
            page.post("answer", photo=photo, answer=NONE_OF_THESE)
        page.post("add_class", name="Commute")
        for photo in blue[3:9]:
            page.post("answer", photo=photo, answer=3)
        again = []
        for _ in range(12):
            photo = page.state["queue"][0]
            if photo["answer"] == NONE_OF_THESE:
                again.append(photo["id"])
            page.post("answer", photo=photo["id"], answer=SKIP)
        assert sorted(again) == blue[:3]
        assert page.state["none"]["labelled"] == 6  # A skip has cost none of them its label.


@pytest.mark.parametrize("is_doubtful", [False, True])
def test_a_merge_keeps_the_photos_of_a_class_with_one_label(tmp_path, is_doubtful):
    for number in range(60):
        colour = list(IDS)[number % 3]
        colour_photo(tmp_path / f"photos/{number} {colour}.jpg", colour, number)
    with opened(tmp_path / "photos", classes=("q1", "q2", "q3")) as page:
        ids = dict(zip(page.project.indices, page.project.library.photos, strict=True))
        free = [x for x in ids if x not in page.project.checks]
        for (name, number), count in zip(IDS.items(), (1, 9, 3), strict=True):
            for photo in [x for x in free if colour_of(ids[x].id) == name][:count]:
                page.post("answer", photo=photo, answer=number)
        before = [row["label"] for row in page.table("predictions.csv")]
        if is_doubtful:  # As it is while some labels contradict the tags.
            page.project.estimates().confidence[:] = 0.4
        page.post("merge_classes", id=1, into=2)
        assert len(page.project.decisions.groups) == len(before) - before.count("q3")
        after = [row["label"] for row in page.table("predictions.csv")]
        assert before.count("q1") > 15 and after == [x.replace("q1", "q2") for x in before]
        page.post("add_class", name="q1")
        assert [row["label"] for row in page.table("predictions.csv")].count("q1") > 15
        page.post("undo")
        page.post("undo")
        assert [row["label"] for row in page.table("predictions.csv")] == before


def test_an_answer_that_is_undone_is_not_suggested(folder):
    with opened(folder) as page:
        photo = page.state["queue"][0]
        wrong = photo["suggested"] % 3 + 1
        page.post("answer", photo=photo["id"], answer=wrong)
        page.project.refitter.wait()
        page.project.estimates().predictions[:] = wrong  # As it is among few photos.
        assert page.post("undo")["queue"][0] == photo


def test_every_kind_of_action_is_undone_in_turn(page):
    def decided():
        return names(page.state), page.table("labels.csv")

    photos = page.label(6)
    red = next(x for x in photos if colour_of(x["name"]) == "red")
    history = []
    for action, body in [
        ("add_class", {"name": "teal"}),
        ("rename_class", {"id": 4, "name": "cyan"}),
        ("answer", {"photo": red["id"], "answer": 4, "replaces": 1}),
        ("clear_label", {"photo": red["id"], "replaces": 4}),
        ("remove_class", {"id": 4}),
        ("merge_classes", {"id": 2, "into": 3}),
        ("merge_classes", {"id": 3, "into": 1}),
    ]:
        history.append(decided())
        page.post(action, **body)
        assert decided() != history[-1]
    assert names(page.state) == ["red"] and page.state["classes"][0]["labelled"] == 5
    assert "has labels" in page.post("remove_class", 400, id=1)["error"]
    page.post("merge_classes", 400, id=1, into=1)
    for before in reversed(history):
        assert page.post("undo")["note"].startswith("took back")
        assert decided() == before


def test_undo_goes_back_in_order_whichever_tab_acted_and_can_be_redone(page):
    other = Page(page.project)
    page.upload(f"file_name,label\n{quoted(page.state['queue'][0]['name'])},teal\n")
    page.post("answer", photo=page.state["queue"][0]["id"], answer=1)
    assert [x["labelled"] for x in other.post("undo")["classes"]] == [0, 0, 0, 1]
    assert names(other.post("undo")) == list(IDS)
    assert page.post("redo")["note"].startswith("restored an import")
    assert [x["labelled"] for x in page.post("redo")["classes"]] == [1, 0, 0, 1]
    assert page.state["redo"] is None


def quoted(name):
    return '"{}"'.format(name.replace('"', '""'))


def test_the_same_command_brings_nothing_back(folder, tmp_path):
    first, second, third = (quoted(path.name) for path in sorted(folder.iterdir())[:3])
    table = tmp_path / "start.csv"
    table.write_text(f"file_name,label\n{first},red\n{second},teal\n")
    with opened(folder, import_labels=str(table)) as page:
        assert page.state["labelled"] == 2
        page.post("undo")
        page.post("rename_class", id=1, name="scarlet")
        page.post("remove_class", id=3)
    with opened(folder, import_labels=str(table)) as page:
        assert (names(page.state), page.state["labelled"]) == (["scarlet", "green"], 0)
    table.write_text(f"{table.read_text()}{third},red\n")
    with opened(folder, import_labels=str(table)) as page:
        assert names(page.state) == ["scarlet", "green"]
        assert [row["label"] for row in page.table("labels.csv")] == ["scarlet"]


def test_no_answer_waits_for_a_refit_and_a_failed_refit_is_told(page, monkeypatch):
    release = threading.Event()

    def stuck(*_):
        release.wait(60)
        raise MemoryError("no room")

    with monkeypatch.context() as patch:
        patch.setattr(Advisor, "learn", stuck)
        state = page.post("add_class", name="teal")
        for answer in [NONE_OF_THESE, 4, *[1] * 10]:
            state = page.post("answer", photo=state["queue"][0]["id"], answer=answer)
        assert not state["warnings"] and len(page.project.store.decisions().answers) == 12
        release.set()
        assert "no room" in page.state["warnings"][0]
    page.label(1)
    assert not page.state["warnings"]


@pytest.fixture
def released(tmp_path):
    return shutil.copy(FIXTURES / "release1/label/labels.sqlite", tmp_path / "labels.sqlite")


def test_a_store_of_the_release_is_upgraded_whole(released, tmp_path):
    def read(path, query):
        with contextlib.closing(sqlite3.connect(path)) as database:
            return database.execute(query).fetchall()

    hints = dict(read(released, "SELECT id, hint FROM photos WHERE hint IS NOT NULL"))
    photos = read(released, "SELECT id, path, digest, look, draw FROM photos")
    with contextlib.closing(LabelStore(released)) as store:
        decisions = store.decisions()
        assert decisions.classes == {1: "one", 2: "zwei, größer", 3: "three"}
        assert decisions.first_names[2] == "two" and decisions.groups == hints != {}
        assert decisions.answers == {20: 1, 8: 2, 13: 3, 11: NONE_OF_THESE, 24: SKIP, 14: 1}
        assert store.undo().about == f"the answer for {store.paths()[14]}"
    LabelStore(tmp_path / "new").close()
    columns = (
        "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c"
        " WHERE m.type = 'table' AND m.name NOT LIKE 'sqlite%' ORDER BY 1, c.cid"
    )
    assert read(released, columns) == read(tmp_path / "new", columns)
    assert read(released, "SELECT id, path, digest, look, draw FROM photos") == photos
    assert read(released, "PRAGMA foreign_key_check") == []


def test_a_project_keeps_its_backbone_and_a_new_one_gets_siglip(page, released):
    assert server.backbone_for(LabelSettings(), None) == ("google/siglip2-base-patch16-224", 0)
    assert server.backbone_for(LabelSettings(), page.project.store) == (str(FIXTURES / "dinov2"), 0)
    with contextlib.closing(LabelStore(released)) as store:
        assert server.backbone_for(LabelSettings(), store) == ("facebook/dinov2-small", 0)
        assert server.backbone_for(LabelSettings(backbone="own", image_size=9), store) == ("own", 9)


def test_a_new_class_without_a_label_has_its_rejected_photos_asked_first():
    decisions = Decisions()
    for photo in (1, 2, 3):
        decisions.answer(photo, NONE_OF_THESE, Origin(photo, "asked"))
    decisions.add_class(1, "elephant", action=4)
    decisions.add_class(2, "pizza", action=5)
    decisions.answer(1, 1, Origin(6, "asked"))
    questions = Questions({1: 0, 2: 1, 3: 2}, checks=[])
    estimates = Estimates(*np.zeros((3, 3)), [], {1: [2], 2: [3]}, None, ())
    questions.advance(decisions, estimates)
    assert questions.queue == [3, 2]
