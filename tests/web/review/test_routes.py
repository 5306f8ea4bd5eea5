"""The review page's routes, with a tiny model that judges a photo by its colour."""

import contextlib
import dataclasses
import io
import shutil
import threading
import time

import numpy as np
import pytest
from PIL import Image

import tagkd
from tagkd.__main__ import main
from tagkd.core.database import StorageError
from tagkd.owner import personal_model
from tagkd.owner.preferences import PreferenceChanges
from tagkd.owner.store import VerdictStore
from tagkd.scan.scanner import Scanner
from tagkd.share import copies
from tagkd.web import guards
from tagkd.web.review import server
from tagkd.web.review.app import create_app
from tagkd.web.review.similar import SimilarPhotos
from tests.helpers import client_of, snapshot
from tests.magenta_faces import is_magenta
from tests.pixel_helpers import draw, with_faces

SCREENS = [f"screens/{number}.jpg" for number in range(3)]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Page:
    """Makes the requests that the page makes."""

    def __init__(self, review):
        self.review = review
        self.client = client_of(create_app, review)
        self.run = self.state["run"]

    @property
    def state(self):
        return self.client.get("/api/state").json

    def settle(self):
        def is_at_rest():
            state = self.state
            return not (
                state["scan"]["running"] or state["learning"] or state["sharing"]["running"]
            )

        until(is_at_rest)
        return self

    def get(self, path, **query):
        response = self.client.get(f"/api/{path}", query_string=query | {"run": self.run})
        assert response.status_code == 200, response.text
        return response.json

    def post(self, path, status=200, **body):
        response = self.client.post(f"/api/{path}?run={self.run}", json=body)
        assert response.status_code == status, response.text
        return response.json

    def cards(self, **filters):
        ids = ",".join(map(str, self.get("order", **filters)["ids"]))
        photos = self.get("cards", ids=ids)["photos"] if ids else []
        return {card["name"]: card for card in photos}

    def decisions(self):
        return {name: card["decision"] for name, card in self.settle().cards().items()}

    def mark(self, names, private, overrule=True, **more):
        cards = self.cards()
        ids = [cards[name]["id"] for name in names]
        return self.post("mark", ids=ids, private=private, overrule=overrule, **more)

    def travel(self, step):
        return self.post(step, action=self.state[step]["id"])

    def start_share(self, output, status=200, keep_date=False):
        return self.post("share", status, output=str(output), keep_date=keep_date, keep_names=True)

    def share(self, output):
        self.start_share(output)
        return self.settle().get("shared")


@pytest.fixture
def opened(library, model):
    @contextlib.contextmanager
    def opened(settled=True, **changes):
        changes = PreferenceChanges(str(model), **changes)
        request = server.ReviewRequest(str(library), str(library.parent / "work"), changes=changes)
        with server.open_review(request) as review:
            yield Page(review).settle() if settled else Page(review)

    return opened


@pytest.fixture
def page(opened):
    with opened() as page:
        yield page


def test_a_review_without_also_keeps_the_owners_concepts(opened):
    with opened(also=["whiteboard"]):
        pass
    with opened() as page:
        assert page.state["also"] == ["whiteboard"]


def test_nobody_without_the_token_sees_or_changes_anything(page):
    url, access = page.cards()["child.jpg"]["url"], guards.Access("the token")
    app, ticket = create_app(page.review, access), access.ticket
    stranger, browser = app.test_client(), app.test_client()
    assert browser.get(f"/?token={ticket}").status_code == 302
    assert browser.get("/api/state").status_code == 200
    for path in ("/", f"/?token={ticket}", "/?token=", "/api/state", f"/{url}"):
        assert stranger.get(path).status_code == 403
    assert stranger.post("/api/mark", json={"ids": [0], "private": False}).status_code == 403


def test_the_order_the_reasons_and_the_filters(library, opened):
    draw(library / "tagged.jpg", "public", 9, ["family", "kids", "birthday"])
    (library / "fine1.jpg.json").write_text('{"geoData": {"latitude": 1.5}}')
    with opened() as page:
        cards = page.cards()
        decisions = [card["decision"] for card in cards.values()]
        assert decisions == 3 * ["review"] + 3 * ["private"] + ["unknown"] + 4 * ["public"]
        assert cards["child.jpg"]["why"] == "Seems to show children"
        assert cards["tagged.jpg"]["why"].startswith("Tagged “family”")
        assert cards["fine1.jpg"]["exposes"] == "Exposes location"
        assert sorted(page.cards(reason="seems to show a screen")) == SCREENS
        assert list(page.cards(show="public", exposes="location")) == ["fine1.jpg"]
        assert not page.cards(show="private", exposes="location")
        for reason, count in page.state["reasons"]:
            assert len(page.cards(reason=reason)) == count
        groups = page.get("unjudged")["groups"]
        assert [group["names"] for group in groups] == [["film.mov"], ["letter.pdf"]]
        assert "video" in groups[0]["cause"] and page.state["unjudged"] == 2
        similar = page.get(f"similar/{cards[SCREENS[1]]['id']}")["ids"]
        assert similar == [cards[SCREENS[number]]["id"] for number in (1, 0, 2)]


def test_a_fine_verdict_only_proposes_and_undo_goes_back_in_order(page, library, model):
    skipped = []
    while (asked := page.post("question", skipped=skipped)["photo"])["name"] not in SCREENS:
        assert asked["id"] not in skipped
        skipped.append(asked["id"])
    page.mark([asked["name"]], False)
    others = sorted(set(SCREENS) - {asked["name"]})
    assert sorted(page.settle().cards(show="review")) == others
    assert sorted(card["name"] for card in page.get("proposals")["photos"]) == others
    scanned = tagkd.Scanner(workdir=library.parent / "work").scan(library)
    assert {x.id.removeprefix(f"{library}/"): x.decision for x in scanned} == page.decisions()

    note = page.mark([*SCREENS, "film.mov"], True)["note"]
    assert note == "saved as private: 3 photos, but not the 1 that could not be seen"
    other_tab = Page(page.review)
    assert other_tab.travel("undo")["note"] == "took back “Private” for 3 photos"
    assert {x: y["verdict"] for x, y in page.cards(show="mine").items()} == {asked["name"]: False}
    assert page.travel("undo")["id"] == asked["id"] and page.state["undo"] is None
    other_tab.travel("redo")
    assert page.state["undo"]["only"] == [asked["id"]]
    page.mark([asked["name"]], None)
    assert sorted(page.settle().cards(show="review")) == SCREENS and page.state["answers"] == 0


def test_an_undo_that_another_tab_has_overtaken_does_nothing(page):
    seen = page.mark(["fine0.jpg"], True)["undo"]["id"]
    page.mark(["fine1.jpg"], True)
    page.post("undo", 409, action=seen)
    assert page.state["answers"] == 2


def test_many_photos_become_fine_over_a_private_one_only_after_a_question(page):
    page.mark(["fine0.jpg"], True)
    names = ["fine0.jpg", "child.jpg", *SCREENS]
    question = page.mark(names, False, overrule=None)
    assert question == {"overruled": {"photos": 5, "private": 2, "by_owner": 1, "covered": 0}}
    assert page.state["answers"] == 1
    page.mark(names, False, overrule=False)
    assert [page.decisions()[name] for name in names] == 2 * ["private"] + 3 * ["public"]


def test_fine_for_many_spares_the_versions_of_a_private_photo(opened, library):
    Image.open(library / "fine0.jpg").save(library / "again.jpg", quality=80)
    with opened() as page:
        page.mark(["fine0.jpg"], True)
        assert "version" not in page.settle().cards()["fine0.jpg"]["why"]
        names = ["fine0.jpg", "again.jpg", SCREENS[0]]
        assert page.mark(names, False, overrule=None)["overruled"]["private"] == 2
        page.mark(names, False, overrule=False)
        assert [page.decisions()[name] for name in names] == ["private", "review", "public"]


def test_a_later_private_beats_an_earlier_fine_on_a_version(opened, library):
    Image.open(library / "fine0.jpg").save(library / "again.jpg", quality=80)
    with opened() as page:
        page.mark(["again.jpg"], False)
        page.share(library.parent / "out")
        page.mark(["fine0.jpg"], True)
        assert page.decisions()["again.jpg"] == "review"
        stale = [name for group in page.get("stale")["groups"] for name in group["names"]]
        assert str(library.parent / "out/again.jpg") in stale
        assert "overruled" in page.mark(["again.jpg"], False, overrule=None, in_sight=True)
        page.mark(["again.jpg"], False)
        assert page.decisions()["again.jpg"] == "public"


def test_a_screenful_of_proposals_never_overrules_a_verdict_from_another_tab(page):
    page.mark(["child.jpg"], True)
    ids = [page.cards()["child.jpg"]["id"]]
    page.post("cover", 409, ids=ids, regions=[[[0, 0, 0.5, 0.5]]], proposed=True)
    page.post("mark", 409, ids=ids, private=False, in_sight=True, proposed=True)
    assert page.cards()["child.jpg"]["heading"] == "Private, you said"


def test_a_rule_clears_its_kind_and_is_kept(opened, library):
    with opened() as page:
        page.mark([SCREENS[0]], True)
        page.post("rule", kind="screen", allowed=True)
        page.post("rule", 400, kind="deleted", allowed=True)
        decisions = page.decisions()
        assert decisions[SCREENS[0]] == decisions["child.jpg"] == "private"
        page.travel("undo")
    with opened() as page:
        assert sorted(page.cards(show="allowed")) == SCREENS
        page.post("rule", kind="screen", allowed=False)
        assert sorted(page.settle().cards(show="review")) == SCREENS


def test_a_verdict_waits_neither_for_the_scan_nor_for_learning(opened, monkeypatch):
    go_on, judged, fit = threading.Event(), Scanner.judged, personal_model.fit

    def slowly(scanner, photos):
        for group in judged(scanner, photos):
            for one in group:
                yield [one]
                go_on.wait(120)

    monkeypatch.setattr(Scanner, "judged", slowly)
    monkeypatch.setattr(personal_model, "fit", lambda *arrays: go_on.wait(120) and fit(*arrays))
    with opened(settled=False) as page:
        until(page.cards)
        [(name, before)] = page.cards().items()
        page.mark([name], False)
        state = page.state
        assert state["scan"]["running"] and state["learning"] and state["counts"]["public"] == 1
        assert "scan" in page.start_share("/unused", 409)["error"]
        go_on.set()
        assert page.settle().cards()[name]["id"] == before["id"]
        assert before["id"] not in page.get("order", start=1)["ids"]


def test_after_a_restart_verdicts_follow_content_and_old_ids_are_refused(library, opened):
    with opened() as page:
        page.mark(["fine0.jpg", "child.jpg"], True)
        old_run, old_url = page.run, page.cards()["fine0.jpg"]["url"]
    (library / "fine0.jpg").rename(library / "screens/moved.jpg")
    draw(library / "child.jpg", "private", 7)
    with opened() as page:
        assert list(page.cards(show="mine")) == ["screens/moved.jpg"]
        assert page.client.get(f"/{old_url}").status_code == 409
        page.run = old_run
        assert "started again" in page.post("mark", 409, ids=[0], private=False)["error"]
        assert page.state["answers"] == 2


def test_new_means_not_shown_before_this_visit_with_or_without_a_restart(library, opened):
    with opened():
        pass
    with opened() as page:
        assert len(page.cards(age="new")) == 10
        draw(library / "late.jpg", "public", 9)
        page.post("scan")
        assert page.settle().state["counts"]["new"] == 1
    with opened() as page:
        assert list(page.cards(age="new")) == ["late.jpg"]
        page.post("visit")
        assert not page.cards(age="new")


def test_a_file_that_changed_is_neither_shown_nor_marked_until_it_is_scanned(page, library):
    before = page.cards()
    url, index = f"/{before['fine0.jpg']['url']}", before["fine0.jpg"]["id"]
    assert Image.open(io.BytesIO(page.client.get(url).data)).size == (48, 36)
    draw(library / "fine0.jpg", "private", 5)
    (library / "fine2.jpg").touch()
    (library / "fine3.jpg").unlink()
    assert "has changed" in page.client.get(url).json["error"]
    assert (
        "fine0.jpg has changed" in page.mark(["fine1.jpg", "fine0.jpg"], False, status=409)["error"]
    )
    assert page.state["answers"] == 0
    page.mark(["fine2.jpg"], False)

    page.post("scan")
    after = page.settle().cards()
    assert after["fine0.jpg"]["decision"] == "private" and "fine3.jpg" not in after
    assert [x for x in after if after[x]["id"] != before[x]["id"]] == ["fine0.jpg"]
    assert page.get("cards", ids=index)["photos"][0]["heading"] == "Gone"
    page.post("mark", 409, ids=[index], private=False)


def test_a_photo_keeps_its_card_whatever_the_last_digits_of_its_score(page):
    collection = page.review.collection
    before = list(collection.cards)
    analysis = next(card.analysis for card in before if card.analysis.identity)
    rounded = [x._replace(score=x.score + 1e-12) for x in analysis.detections]
    collection.add([dataclasses.replace(analysis, detections=rounded)], [b""])
    assert collection.cards == before
    other = analysis.identity._replace(file="other")
    collection.add([dataclasses.replace(analysis, identity=other)], [b""])
    assert len(collection.cards) == len(before) + 1


def test_a_picture_is_turned_as_its_sidecar_says(library, opened):
    (library / "child.xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/></rdf:RDF>'
    )
    with opened() as page:
        picture = page.client.get(f"/{page.cards()['child.jpg']['url']}").data
        assert Image.open(io.BytesIO(picture)).size == (36, 48)


def test_a_raw_file_is_shown_and_marked_by_its_twin(library, opened):
    (library / "child.NEF").write_bytes(b"unknown to LibRaw")
    with opened() as page:
        assert page.client.get(f"/{page.cards()['child.NEF']['url']}").status_code == 200
        page.mark(["child.NEF"], True)
        assert sorted(page.cards(show="mine")) == ["child.NEF", "child.jpg"]


def test_a_verdict_that_cannot_be_stored_is_not_shown(page, monkeypatch):
    def fail(*_):
        raise StorageError("disk full")

    monkeypatch.setattr(VerdictStore, "_write_all", fail)
    assert "not saved" in page.mark(["child.jpg"], False, status=507)["error"]
    assert page.cards()["child.jpg"]["decision"] == "private" and page.state["undo"] is None


@pytest.mark.parametrize("ids", [[], [-1], [99], [True], ["0"], [[0]], [0.0]])
def test_bad_ids_mark_nothing(page, ids):
    page.post("mark", 400, ids=ids, private=False)
    assert page.state["answers"] == 0


def test_sharing(page, library, monkeypatch):
    output, before = library.parent / "out", snapshot(library)
    for bad, words in {library / "out": "inside the library", "out": "whole path"}.items():
        assert words in page.start_share(bad, 400)["error"]
    page.mark([f"fine{number}.jpg" for number in range(4)], False)
    page.mark(["fine0.jpg"], True)
    summary = page.share(output)
    assert sorted(path.name for path in output.iterdir()) == ["fine1.jpg", "fine2.jpg", "fine3.jpg"]
    left_out = {name: group["cause"] for group in summary["left_out"] for name in group["names"]}
    assert left_out["fine0.jpg"] == "You marked it private" and len(left_out) == 8

    page.mark(["fine1.jpg"], True)
    assert page.settle().state["stale"] == 1
    assert page.get("stale")["groups"][0]["names"] == [str(output / "fine1.jpg")]
    assert page.post("remove_stale")["stale"] == 0
    assert sorted(path.name for path in output.iterdir()) == ["fine2.jpg", "fine3.jpg"]
    assert snapshot(library) == before

    go_on = threading.Event()

    def fail_later(*_, **__):
        go_on.wait(120)
        raise OSError("no space left")

    monkeypatch.setattr(copies, "clean_copy", fail_later)
    page.start_share(output, keep_date=True)
    page.mark(["fine2.jpg"], True, status=409)
    go_on.set()
    assert "no space left" in page.settle().get("shared")["error"]


def test_the_old_copy_of_a_photo_that_was_redacted_since_is_shown(page, library):
    output = library.parent / "out"
    page.share(output)
    draw(library / "fine1.jpg", "public", 11)
    assert "see those first" in page.share(output)["error"]
    page.settle()
    assert page.get("stale")["groups"][0]["names"] == [str(output / "fine1.jpg")]


def test_boxes_are_stored_like_a_verdict(library, opened, magenta_faces):
    with_faces().save(library / "class.png")
    with opened() as page:
        index = page.cards()["class.png"]["id"]
        waiting = page.post("coverable", skipped=[], count=9)["photos"]
        assert {card["why"] for card in waiting} == {"Seems to show children"} and len(waiting) == 3
        assert len(page.get(f"boxes/{index}")["regions"]) == 1
        assert page.get(f"boxes/{page.cards()['child.jpg']['id']}")["doubts"]
        for bad in ([], [[]], [[[0, 0, 1]]], [[[2, 2, 3, 3]]], [[["a", 0, 1, 1]]], [None]):
            page.post("cover", 400, ids=[index], regions=bad)
        page.post("cover", ids=[index], regions=[[[0, 0, 0.25, 0.5]]])
        page.travel("undo")
        assert not page.cards(show="covered")
        page.travel("redo")
    with opened() as page:
        card = page.cards(show="covered")["class.png"]
        assert card["covered"] == page.get(f"boxes/{card['id']}")["regions"] == [[0, 0, 0.25, 0.5]]
        asked = page.mark(["class.png"], False, overrule=None, in_sight=True)["overruled"]
        assert (asked["covered"], asked["by_owner"]) == (1, 0)
        page.share(library.parent / "out")
        assert not is_magenta(Image.open(library.parent / "out/class.png")).any()
        page.mark(["class.png"], True)
        assert page.settle().state["stale"] == 1


def test_a_scan_that_fails_says_so(library, opened):
    shutil.rmtree(library)
    library.mkdir()
    with opened() as page:
        assert "has no photos" in page.state["scan"]["error"]
        draw(library / "late.jpg", "public")
        page.post("scan")
        assert list(page.settle().cards()) == ["late.jpg"] and not page.state["scan"]["error"]


def test_mistakes_on_the_command_line(page, library, model, capsys):
    work = f"--workdir={library.parent / 'work'}"
    mistakes = {
        "give one folder": [work],
        "no such folder": [str(library / "child.jpg"), work],
        "is not empty": [str(library), f"--workdir={library}"],
        "another job is running": [str(library), work],
    }
    for words, arguments in mistakes.items():
        assert main(["review", "--port=0", f"--model={model}", *arguments]) == 2
        assert words in capsys.readouterr().err


def test_near_copies_are_similar_anywhere_and_a_burst_among_its_neighbours():
    rng = np.random.default_rng(0)
    photos = rng.normal(size=(1100, 768)) + 1
    photos[1099] = photos[3] + 0.25 * rng.normal(size=768)  # A cosine of 0.985.
    photos[5] = photos[500] = photos[3] + 0.6 * rng.normal(size=768)  # Of 0.92.
    similar = SimilarPhotos()
    for index, features in enumerate(photos):
        similar.put(index, features)
    assert similar.similar_to([3, 500, 1099]) == [[5, 1099], [5], [3]]
    assert similar.counts([3, 500]) == [2, 1]
    similar.put(1099, None)
    assert similar.counts([3]) == [1]
