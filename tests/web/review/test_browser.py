"""The real command in a real browser: from a scan, through a kill, to a shared folder."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tagkd.owner.preferences import PreferenceChanges
from tagkd.scan.scanner import Scanner
from tagkd.web import guards, serving
from tagkd.web.review import app, server
from tests.helpers import ROOT
from tests.magenta_faces import is_magenta
from tests.pixel_helpers import draw, with_faces
from tests.web.label.conftest import MARKUP
from tests.web.label.test_page import DESKTOP, LANDSCAPE, PHONE

# Of each card in the document: its photo's name, its heading and where it is.
CARDS = """return [...document.querySelectorAll(".card")].map((card) => [
    card.querySelector("small")?.textContent, card.querySelector("strong")?.textContent,
    card.getBoundingClientRect().x, card.getBoundingClientRect().y])"""


@contextlib.contextmanager
def launched(library, model, port=0):
    flags = [f"--workdir={library.parent / 'work'}", f"--model={model}", f"--port={port}"]
    flags.append(f"--code={ROOT / 'tests/magenta_faces.py'}")
    command = [sys.executable, "-m", "tagkd.launch.review", library, *flags]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "TAGKD_TOKEN": "one-token-for-both-runs"}
    with subprocess.Popen(command, cwd=ROOT, stdout=-1, text=True, env=environment) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


class Person:
    def __init__(self, driver):
        self.driver = driver

    def resize(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def until(self, condition):
        WebDriverWait(self.driver, 60, 0.03).until(lambda _: condition())

    def sees(self, selector, words):
        self.until(lambda: words in self.find(selector).text)

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def headings(self):
        return {name: heading for name, heading, *_ in self.driver.execute_script(CARDS)}

    def places(self):
        return {name: place for name, _, *place in self.driver.execute_script(CARDS)}

    def on_card(self, name, selector):
        card = self.driver.find_elements("css selector", ".card")[list(self.headings()).index(name)]
        return card.find_element("css selector", selector)

    def rest(self):
        self.until(lambda: "busy" not in (self.find("body").get_attribute("class") or ""))

    def drag(self, start, end, pointer="mouse"):
        """Between two points of the photo in the editor, given as shares of its sides."""
        frame = self.find(".editing").rect
        builder = ActionBuilder(self.driver, PointerInput(pointer, pointer), duration=20)
        for number, (x, y) in enumerate([start, end]):
            place = (frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
            builder.pointer_action.move_to_location(*map(round, place))
            (builder.pointer_action.pointer_up if number else builder.pointer_action.pointer_down)()
        builder.perform()

    def answers(self):
        return len(self.review.collection.judge.verdicts)

    def finds(self, name, heading):
        self.until(lambda: self.headings().get(name) == heading)


@contextlib.contextmanager
def visit(library, model, browser, size=DESKTOP):
    """A person on a page that this process serves."""
    changes = PreferenceChanges(str(model))
    request = server.ReviewRequest(str(library), str(library.parent / "work"), changes=changes)
    listener = socket.create_server(("127.0.0.1", 0))
    with server.open_review(request) as review:
        site = serving.create_server(app.create_app(review, guards.Access("token")), listener)
        threading.Thread(target=site.run, daemon=True).start()
        person = Person(browser)
        person.review = review
        person.resize(size)
        browser.get(f"http://127.0.0.1:{listener.getsockname()[1]}/?token=token")
        try:
            yield person
        finally:
            browser.get("about:blank")
            site.trigger.pull_trigger(site.close)


@pytest.fixture
def person(library, model, browser):
    """The same, once the scan has ended and the grid is sorted."""
    with visit(library, model, browser) as person:
        person.sees("#count", "3 to decide, 2 private, 4 fine")
        person.find("#sort").click()
        person.until(lambda: len(person.headings()) == 10 and all(person.headings().values()))
        person.until(lambda: str(next(iter(person.headings()))).startswith("screens/"))
        person.rest()
        yield person


def test_a_click_is_refused_if_the_scan_has_just_moved_its_card(
    library, model, browser, monkeypatch
):
    go_on, judged = threading.Event(), Scanner.judged

    def slowly(scanner, photos):
        for group in judged(scanner, photos):
            for one in group:
                yield [one]
                go_on.wait(120)

    monkeypatch.setattr(Scanner, "judged", slowly)
    with visit(library, model, browser) as person:
        person.finds(f"{MARKUP}.jpg", "Private")
        browser.execute_script("performance.now = () => 0")  # The test sets the page's clock.
        pointer = webdriver.ActionChains(browser, duration=0)
        pointer.move_to_element(person.find(".card")).perform()
        go_on.set()
        person.finds("screens/2.jpg", "Needs a decision")
        assert next(iter(person.headings())) == f"{MARKUP}.jpg"
        browser.execute_script("performance.now = () => 60_000")
        person.until(lambda: str(next(iter(person.headings()))).startswith("screens/"))
        person.on_card("screens/0.jpg", "button.public").click()
        person.sees("#status", "had just moved")
        assert person.answers() == 0


def test_undo_takes_every_tap_and_never_reaches_behind_an_enlarged_photo(person, browser):
    for number in range(3):
        person.on_card(f"fine{number}.jpg", "button.private").click()
        person.finds(f"fine{number}.jpg", "Private, you said")
    person.on_card("child.jpg", ".thumbnail").click()
    person.press("u", "p")
    person.sees(".enlarged", "Private, you said")
    person.press("u", "u")
    person.rest()
    assert person.answers() == 3

    browser.back()
    person.until(lambda: not browser.find_elements("css selector", ".enlarged"))
    undo = person.find("#view-photos [data-step=undo]")
    webdriver.ActionChains(browser, duration=0).double_click(undo).perform()
    person.until(lambda: person.answers() == 1)
    person.on_card("fine0.jpg", "button.clear").click()
    person.finds("fine0.jpg", "Fine")
    assert person.answers() == 0


def test_the_bottom_fine_needs_a_selection_and_asks_before_it_overrules(person):
    person.on_card("fine0.jpg", "button.private").click()
    person.finds("fine0.jpg", "Private, you said")
    assert not person.find("#fine").is_enabled()
    person.find("#select").click()
    person.find("#fine").click()
    person.sees(
        "#overrule-text",
        "of these 10 photos are private, or versions of private photos. You called 1 of them",
    )
    person.press(Keys.ENTER)  # Cancel has the focus.
    person.until(person.find("#fine").is_enabled)
    assert person.answers() == 1
    person.find("#fine").click()
    person.until(person.find("#overrule-others").is_displayed)
    person.find("#overrule-others").click()
    person.finds("screens/0.jpg", "Fine, you said")
    assert person.headings()["fine0.jpg"] == "Private, you said"
    assert person.headings()["child.jpg"] == "Private"


def test_rules_and_proposals_clear_photos_only_by_a_press(person, browser):
    person.find("a[href='#rules']").click()
    person.until(lambda: browser.find_elements("css selector", "#rules [name=screen]"))
    person.find("#rules [name=screen]").click()
    person.sees("#count", "0 to decide, 2 private, 7 fine")
    person.find("#rules [name=screen]").click()
    person.sees("#count", "3 to decide")

    person.find("a[href='#photos']").click()
    person.until(person.find("#sort").is_displayed)
    person.on_card("screens/0.jpg", "button.public").click()
    person.sees("#confirm-link", "(2)")
    assert "2 to decide" in person.find("#count").text
    person.find("#confirm-link").click()
    person.sees("#confirm", "Save 2 photos as fine")  # Both have loaded.
    person.until(person.find("#confirm").is_enabled)
    person.find(".tile .private").click()
    person.sees("#confirm", "Save 1 photo as fine and 1 as private")
    browser.execute_script("performance.now = () => 1e9")  # The photos have been there a while.
    requests = browser.execute_script("return performance.getEntries().map((x) => x.name)")
    assert sum("/proposals" in x for x in requests) == 1  # A second would undo a press on Private.
    person.find("#confirm").click()
    person.until(lambda: person.answers() == 3)


def test_an_error_leaves_the_navigation_free_and_a_phone_on_its_side_shows_photos(
    person, browser, library
):
    draw(library / "fine0.jpg", "private", 5)
    person.on_card("fine0.jpg", "button.public").click()
    person.sees("#error", "has changed")
    navigation = person.find("nav").rect
    assert person.find("#error").rect["y"] >= navigation["y"] + navigation["height"]

    person.find("#error").click()
    person.resize(LANDSCAPE)
    person.until(lambda: person.find("#scroller").rect["width"] < LANDSCAPE[0])
    assert person.find("#scroller").rect["height"] > 200
    person.find(".card .thumbnail").click()
    person.until(lambda: person.find(".enlarged .frame").rect["height"] > 250)


def test_an_owner_corrects_and_shares_across_a_kill(library, model, browser):
    person = Person(browser)
    person.resize(DESKTOP)
    with launched(library, model) as (process, address):
        browser.get(address)
        person.sees("#count", "3 to decide, 2 private, 4 fine")
        person.until(lambda: len(person.headings()) == 10)
        person.until(lambda: str(next(iter(person.headings()))).startswith("screens/"))
        person.finds(f"{MARKUP}.jpg", "Private")
        before = person.places()
        second = list(before)[1]

        person.press("f")  # No card has the cursor yet, so this only shows where it is.
        person.press(Keys.ARROW_RIGHT, "f")
        person.finds(second, "Fine, you said")
        person.press("u")
        person.finds(second, "Needs a decision")

        person.press("a")
        person.sees("#group-note", "3 photos")
        person.press("p")
        person.sees("#status", "private: 3 photos")
        person.press(Keys.ESCAPE)
        person.finds("fine3.jpg", "Fine")

        person.on_card("child.jpg", ".thumbnail").click()
        person.until(lambda: person.find(".enlarged img").get_property("naturalWidth") == 48)
        person.press("p")
        person.sees(".enlarged", "Private, you said")
        person.press(Keys.ESCAPE)

        draw(library / "a late one.jpg", "private", 108)
        person.find("#scan").click()
        person.finds("a late one.jpg", "Private")
        assert before.items() < person.places().items()
        process.kill()
        process.wait()
        person.on_card("fine0.jpg", "button.private").click()
        person.sees("#error", "not confirmed")
        assert before.items() < person.places().items()

    for number in range(4, 40):
        draw(library / f"more/fine{number}.jpg", "public", number)
    with launched(library, model, port=urlsplit(address).port) as (process, _):
        person.until(person.find("#reload").is_displayed)
        person.resize(PHONE)
        person.find("#reload").click()
        person.until(lambda: not browser.execute_script("return restarted.open"))
        person.sees("#count", "0 to decide, 6 private, 40 fine")
        assert browser.execute_script("return document.documentElement.scrollWidth") == PHONE[0]
        Select(person.find("[name=age]")).select_by_value("new")
        person.finds("more/fine10.jpg", "Fine")
        person.until(lambda: all(str(name).startswith("more/") for name in person.headings()))
        assert len(person.headings()) < 16
        Select(person.find("[name=age]")).select_by_value("")
        Select(person.find("[name=show]")).select_by_value("public")
        person.rest()
        person.find("#select").click()
        person.find("#fine").click()
        person.sees("#status", "fine: 40 photos")
        first = next(iter(person.headings()))
        person.finds(first, "Fine, you said")
        person.on_card(first, "button.private").click()
        person.finds(first, "Private, you said")

        person.find("a[href='#teach']").click()
        person.until(person.find("#teach-fine").is_enabled)
        asked = person.find("#about small").text
        person.find("#teach-private").click()
        person.sees("#answers", "Your 45 answers flagged")
        person.find("#view-teach [data-step=undo]").click()
        person.sees("#answers", "Your 44 answers flagged")
        person.sees("#about", asked)

        person.find("#unjudged-link").click()
        person.sees("#unjudged", "letter.pdf")
        person.find("a[href='#share']").click()
        person.until(person.find("#share").is_enabled)
        person.find("#share").click()
        person.sees("#shared", "Copied 39 photos")
        assert browser.title.startswith("Review photos")
        assert not [x for x in browser.get_log("browser") if x["source"] != "network"]
        process.terminate()
        assert process.wait(30) == 0
    shared = {path.name for path in (library.parent / "photos to share").rglob("*.*")}
    assert shared == {f"photo-{number:06}.jpg" for number in range(1, 40)}


def test_an_album_goes_from_a_scan_to_covered_copies_across_a_kill(tmp_path, model, browser):
    album = tmp_path / "album"
    album.mkdir()
    for number in range(3):
        with_faces(number, [(16, 12, 40, 36), (120, 60, 144, 84)]).save(album / f"{number}.png")
    person = Person(browser)
    person.resize(DESKTOP)
    with launched(album, model) as (process, address):
        browser.get(address)
        person.sees("#count", "3 private")
        person.find("#sort").click()
        person.finds("0.png", "Private")
        person.rest()
        person.on_card("0.png", "button.review").click()
        person.sees(".editor .primary", "2 boxes")
        person.drag((0.69, 0.56), (0.69, 0.56))  # Their own child's face is spared.
        person.press(Keys.DELETE, "f", "n", Keys.ARROW_DOWN)
        person.drag((0.1, 0.8), (0.3, 0.95))
        person.sees(".editor .primary", "3 boxes")
        person.until(person.find(".editor .primary").is_enabled)
        person.find(".editor .primary").click()
        person.finds("0.png", "Fine if covered, you said")
        process.kill()

    with launched(album, model, port=urlsplit(address).port) as (process, _):
        person.resize(PHONE)
        browser.refresh()
        person.sees("#count", "2 private, 0 fine, 1 covered")
        person.find("#cover-link").click()
        person.sees("#confirm-covered", "Save 1 photo")
        person.find("#previews .thumbnail").click()
        person.sees(".editor .primary", "2 boxes")
        person.drag((0.5, 0.8), (0.9, 0.95), "touch")
        person.drag((0.7, 0.87), (0.3, 0.87), "touch")
        person.find(".editor .primary").click()
        for covered in ("2 covered", "3 covered"):
            person.until(lambda: not browser.find_elements("css selector", ".editor"))
            person.until(person.find("#confirm-covered").is_enabled)
            browser.execute_script(
                "const now = performance.now(); performance.now = () => now + 9e3"
            )
            person.find("#confirm-covered").click()
            person.sees("#count", covered)
            person.rest()
        assert browser.execute_script("return document.documentElement.scrollWidth") == PHONE[0]
        person.find("a[href='#share']").click()
        person.until(person.find("#share").is_enabled)
        person.find("#share").click()
        person.sees("#shared", "Copied 3 photos")
        assert not [x for x in browser.get_log("browser") if x["source"] != "network"]
    copies = [Image.open(path) for path in sorted((tmp_path / "album to share").iterdir())]
    assert [is_magenta(copy).sum() for copy in copies] == [24 * 24, 0, 0]
    assert [copy.getpixel((38, 112)) == (0, 0, 0) for copy in copies] == [True, True, False]
    assert copies[1].getpixel((150, 112)) != (0, 0, 0)
