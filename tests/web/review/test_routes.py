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
from tagkd.web.review.entries import Sighting

import tagkd
from tagkd.__main__ import main
from tagkd.core.database import StorageError
from tagkd.owner import personal_model
from tagkd.owner.store import VerdictStore
from tagkd.scan.scanner import Scanner, ScannerOptions
from tagkd.share import copies
from tagkd.web.review import server
from tagkd.web.review.app import create_app
from tagkd.web.review.similar import Sketches
from tests.helpers import snapshot
from tests.web.review.conftest import draw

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
        self.client = create_app(review).test_client()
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

    def post(self, path, status=200, tab="one", **body):
        response = self.client.post(
            f"/api/{path}?run={self.run}", json=body, headers={"X-Tab": tab}
        )
        assert response.status_code == status, response.text
        return response.json

    def cards(self, **filters):
        places = ",".join(map(str, self.get("order", **filters)["places"]))
        photos = self.get("cards", places=places)["photos"] if places else []
        return {card["name"]: card for card in photos}

    def mark(self, names, private, **more):
        cards = self.cards()
        return self.post("mark", places=[cards[x]["place"] for x in names], private=private, **more)

    def share(self, output):
        self.post("share", output=str(output), keep_date=False)
        return self.settle().get("shared")


@pytest.fixture
def opened(library, model):
    @contextlib.contextmanager
    def opened(settled=True):
        request = server.Request(
            str(library), str(library.parent / "work"), ScannerOptions(str(model))
        )
        with server.open_review(request) as review:
            yield Page(review).settle() if settled else Page(review)

    return opened


@pytest.fixture
def page(opened):
    with opened() as page:
        yield page


def test_the_workdir_keeps_the_concepts_of_the_last_review(library, model, opened, caplog):
    work = library.parent / "work"
    request = server.Request(str(library), str(work), ScannerOptions(str(model), ["whiteboard"]))
    with server.open_review(request):
        pass
    assert list(Scanner(model, ["map"], workdir=work).model.own_concepts) == ["map", "whiteboard"]
    with opened():
        assert "no longer looking for 'whiteboard'" in caplog.text
    assert not Scanner(model, workdir=work).model.own_concepts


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
        alike = page.get(f"alike/{cards[SCREENS[1]]['place']}")["places"]
        assert alike == [cards[SCREENS[number]]["place"] for number in (1, 0, 2)]


def test_a_verdict_teaches_and_each_tab_takes_back_its_own(page, library, model):
    skipped = []
    while (asked := page.post("question", skipped=skipped)["photo"])["name"] not in SCREENS:
        assert asked["place"] not in skipped
        skipped.append(asked["place"])
    assert page.post("question", skipped=[*skipped, asked["place"]])["photo"] != asked
    first = page.mark([asked["name"]], False)["undo"]
    others = sorted(set(SCREENS) - {asked["name"]})
    changed = page.settle().cards(show="changed")
    assert sorted(changed) == others and page.state["counts"]["changed"] == 2
    assert (
        changed[others[0]]["why"] == "Resembles photos that you called fine; seems to show a screen"
    )
    scanned = tagkd.Scanner(model, workdir=library.parent / "work").scan(library)
    assert {x.id.removeprefix(f"{library}/"): x.decision for x in scanned} == {
        name: card["decision"] for name, card in page.cards().items()
    }

    both = page.mark([*SCREENS, "film.mov"], True, tab="two")
    assert both["note"] == "saved as private: 3 photos, but not the 1 that could not be seen"
    assert page.post("undo", action=both["undo"], tab="two")["undo"] is None
    assert {x: card["verdict"] for x, card in page.cards(show="mine").items()} == {
        asked["name"]: False
    }
    assert page.post("undo", action=first)["place"] == asked["place"]
    assert sorted(page.settle().cards(show="review")) == SCREENS and page.state["answers"] == 0


def test_a_verdict_waits_neither_for_the_scan_nor_for_learning(opened, monkeypatch):
    go_on, looks, fit = threading.Event(), Scanner.looks, personal_model.fit

    def slow_looks(scanner, photos):
        for look in looks(scanner, photos):
            yield look
            go_on.wait(120)

    monkeypatch.setattr(Scanner, "looks", slow_looks)
    monkeypatch.setattr(
        personal_model, "fit", lambda *arrays, **named: go_on.wait(120) and fit(*arrays, **named)
    )
    with opened(settled=False) as page:
        until(page.cards)
        [(name, before)] = page.cards().items()
        page.mark([name], False)
        state = page.state
        assert state["scan"]["running"] and state["learning"] and state["counts"]["public"] == 1
        assert "scan" in page.post("share", 409, output="/unused", keep_date=False)["error"]
        go_on.set()
        assert page.settle().cards()[name]["place"] == before["place"]
        assert list(page.cards(show="changed")) == ["child.jpg"]
        assert before["place"] not in page.get("order", start=1)["places"]


def test_after_a_restart_verdicts_follow_content_and_old_places_are_refused(library, opened):
    with opened() as page:
        assert len(page.cards(age="new")) == 10
        page.mark(["fine0.jpg", "child.jpg"], True)
        old_run, old_url = page.run, page.cards()["fine0.jpg"]["url"]
    (library / "fine0.jpg").rename(library / "screens/moved.jpg")
    draw(library / "child.jpg", "private", 7)
    with opened() as page:
        assert list(page.cards(show="mine")) == ["screens/moved.jpg"]
        assert list(page.cards(age="new")) == ["child.jpg"]
        assert page.client.get(f"/{old_url}").status_code == 409
        page.run = old_run
        assert "started again" in page.post("mark", 409, places=[0], private=False)["error"]
        assert page.state["answers"] == 2


def test_a_file_that_changed_is_neither_shown_nor_marked_until_it_is_scanned(page, library):
    before = page.cards()
    url, place = f"/{before['fine0.jpg']['url']}", before["fine0.jpg"]["place"]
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
    assert [x for x in after if after[x]["place"] != before[x]["place"]] == ["fine0.jpg"]
    assert page.get("cards", places=place)["photos"][0]["heading"] == "Gone"
    page.post("mark", 409, places=[place], private=False)


def test_a_photo_keeps_its_place_whatever_the_last_digits_of_its_score(page):
    collection = page.review.collection
    before = list(collection.entries)
    look = next(entry.look for entry in before if entry.look.digest)
    rounded = look.seen._replace(p_private=look.seen.p_private + 1e-12)
    collection.add([Sighting(dataclasses.replace(look, seen=rounded), "")])
    assert collection.entries == before
    collection.add([Sighting(dataclasses.replace(look, digest="other"), "")])
    assert len(collection.entries) == len(before) + 1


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


@pytest.mark.parametrize("places", [[], [-1], [99], [True], ["0"], [[0]], [0.0]])
def test_bad_places_mark_nothing(page, places):
    page.post("mark", 400, places=places, private=False)
    assert page.state["answers"] == 0


def test_sharing(page, library, monkeypatch):
    output, before = library.parent / "out", snapshot(library)
    for bad, words in {library / "out": "inside the library", "out": "whole path"}.items():
        assert words in page.post("share", 400, output=str(bad), keep_date=False)["error"]
    page.mark([f"fine{number}.jpg" for number in range(4)], False)
    page.mark(["fine0.jpg"], True)
    summary = page.share(output)
    assert sorted(path.name for path in output.iterdir()) == ["fine1.jpg", "fine2.jpg", "fine3.jpg"]
    left_out = {name: group["cause"] for group in summary["left_out"] for name in group["names"]}
    assert left_out["fine0.jpg"] == "You marked it private" and len(left_out) == 8
    page.mark(["fine1.jpg"], True)
    assert page.share(output)["no_longer_public"] == [str(output / "fine1.jpg")]
    assert snapshot(library) == before

    go_on = threading.Event()

    def fail_later(*_, **__):
        go_on.wait(120)
        raise OSError("no space left")

    monkeypatch.setattr(copies, "clean_copy", fail_later)
    page.post("share", output=str(output), keep_date=True)
    page.mark(["fine2.jpg"], True, status=409)
    go_on.set()
    failed = page.settle().get("shared")
    assert "no space left" in failed["error"]
    assert f"NO LONGER PUBLIC: {output / 'fine1.jpg'}" in failed["warnings"][0]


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
        "give one folder": [str(library)],
        "no such folder": [str(library / "child.jpg"), work],
        "is not empty": [str(library), f"--workdir={library}"],
        "another job is running": [str(library), work],
    }
    for words, arguments in mistakes.items():
        assert main(["review", "--port=0", f"--model={model}", *arguments]) == 2
        assert words in capsys.readouterr().err


def test_near_copies_are_alike_anywhere_and_a_burst_among_its_neighbours():
    rng = np.random.default_rng(0)
    photos = rng.normal(size=(1100, 768)) + 1
    photos[1099] = photos[3] + 0.25 * rng.normal(size=768)  # A cosine of 0.985.
    photos[5] = photos[500] = photos[3] + 0.6 * rng.normal(size=768)  # Of 0.92.
    sketches = Sketches()
    for place, features in enumerate(photos):
        sketches.put(place, features)
    assert sketches.alike([3, 500, 1099]) == [[5, 1099], [5], [3]]
    assert sketches.counts([3, 500]) == [2, 1]
    sketches.put(1099, None)
    assert sketches.counts([3]) == [1]
