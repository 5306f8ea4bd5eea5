"""The real command in a real browser: from a scan, through a kill, to a shared folder."""

import contextlib
import os
import socket
import subprocess
import sys
import threading

from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tagkd.scan.scanner import Scanner, ScannerOptions
from tagkd.web import serving
from tagkd.web.review import app, server
from tests.helpers import ROOT
from tests.web.label.conftest import MARKUP
from tests.web.label.test_page import DESKTOP, PHONE
from tests.web.review.conftest import draw

# Of each card in the document: its photo's name, its heading and where it is.
CARDS = """return [...document.querySelectorAll(".card")].map((card) => [
    card.querySelector("small")?.textContent, card.querySelector("strong")?.textContent,
    card.getBoundingClientRect().x, card.getBoundingClientRect().y])"""


@contextlib.contextmanager
def launched(library, model, port=0):
    flags = [f"--workdir={library.parent / 'work'}", f"--model={model}", f"--port={port}"]
    command = [sys.executable, "-m", "tagkd.launch.review", library, *flags]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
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

    def finds(self, name, heading):
        self.until(lambda: self.headings().get(name) == heading)


def test_a_click_is_refused_if_the_scan_has_just_moved_its_card(
    library,
    model,
    browser,
    monkeypatch,
):
    go_on, looks = threading.Event(), Scanner.looks

    def slow_looks(scanner, photos):
        for look in looks(scanner, photos):
            yield look
            go_on.wait(120)

    monkeypatch.setattr(Scanner, "looks", slow_looks)
    request = server.Request(str(library), str(library.parent / "work"), ScannerOptions(str(model)))
    listener = socket.create_server(("127.0.0.1", 0))
    with server.open_review(request) as review:
        site = serving.create_server(app.create_app(review), listener)
        threading.Thread(target=site.run, daemon=True).start()
        person = Person(browser)
        person.resize(DESKTOP)
        browser.get(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        person.finds(f"{MARKUP}.jpg", "Private")
        browser.execute_script("performance.now = () => 0")  # The test sets the page's clock.
        pointer = webdriver.ActionChains(browser, duration=0)
        pointer.move_to_element(person.find(".card")).perform()
        go_on.set()
        person.finds("screens/2.jpg", "Needs a decision")
        assert next(iter(person.headings())) == f"{MARKUP}.jpg"
        browser.execute_script("performance.now = () => 60_000")
        person.until(lambda: next(iter(person.headings())) == "screens/0.jpg")
        person.on_card("screens/0.jpg", "button.public").click()
        person.sees("#status", "had just moved")
        assert review.collection.answer_count == 0
        browser.get("about:blank")
        site.trigger.pull_trigger(site.close)


def test_an_owner_corrects_and_shares_across_a_kill(library, model, browser):
    person = Person(browser)
    person.resize(DESKTOP)
    with launched(library, model) as (process, address):
        browser.get(address)
        person.sees("#count", "3 to decide, 2 private, 4 fine")
        person.until(lambda: len(person.headings()) == 10)
        person.until(lambda: next(iter(person.headings())) == "screens/0.jpg")
        person.finds(f"{MARKUP}.jpg", "Private")
        before = person.places()

        person.press("f")  # No card has the cursor yet, so this only shows where it is.
        person.press(Keys.ARROW_RIGHT, "f")
        person.finds("screens/1.jpg", "Fine, you said")
        person.finds("screens/0.jpg", "Fine")
        person.press("u")
        person.finds("screens/0.jpg", "Needs a decision")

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

        draw(library / "a late one.jpg", "private", 8)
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
    with launched(library, model, port=address.split(":")[-1].strip("/")) as (process, _):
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
        person.until(lambda: "busy" not in person.find("body").get_attribute("class"))
        person.find("#select").click()
        person.find("#fine").click()
        person.sees("#status", "fine: 40 photos")
        person.finds("fine1.jpg", "Fine, you said")
        person.on_card("fine1.jpg", "button.private").click()
        person.finds("fine1.jpg", "Private, you said")

        person.find("a[href='#teach']").click()
        person.until(person.find("#teach-fine").is_enabled)
        asked = person.find("#about small").text
        person.find("#teach-private").click()
        person.sees("#answers", "Your 45 answers changed")
        person.find("#view-teach [data-undo]").click()
        person.sees("#answers", "Your 44 answers changed")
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
    assert shared == {f"fine{number}.jpg" for number in range(40) if number != 1}
