"""The page in a real browser. All share one server and one Chromium; each has its own project."""

import contextlib
import csv
import shutil
import socket
import threading

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tagkd.active.project.decisions import NONE_OF_THESE, SKIP
from tagkd.active.project.library import load_library
from tagkd.active.project.project import Project
from tagkd.active.project.settings import LabelSettings
from tagkd.active.project.store import LabelStore
from tagkd.web import guards, serving
from tagkd.web.label.app import create_app
from tests.helpers import FIXTURES, TINY_BERT
from tests.web.label.conftest import COLOURS, IDS, MARKUP, colour_of, draw_folder

DESKTOP, PHONE, LANDSCAPE = (1280, 800), (360, 640), (640, 340)


class Site:
    """Serves whichever project a test has opened, and can pause or lose its answers."""

    def __init__(self):
        self.app = None
        self.running = threading.Event()
        self.loses_answers = False

    def __call__(self, environment, start):
        is_change = environment["REQUEST_METHOD"] == "POST"
        if is_change:
            self.running.wait(60)
        if is_change and self.loses_answers:
            self.app(environment, lambda *_: None)
            start("502 Bad Gateway", [])
            return []
        return self.app(environment, start)


@pytest.fixture(scope="module")
def site():
    site = Site()
    listener = socket.create_server(("127.0.0.1", 0))
    site.address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    server = serving.create_server(site, listener)
    threading.Thread(target=server.run, daemon=True).start()
    yield site
    server.trigger.pull_trigger(server.close)  # On its own thread, which is using the socket.


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = draw_folder(tmp_path_factory.mktemp("photos"))
    return load_library(str(folder), LabelSettings(), str(FIXTURES / "dinov2"), 0, TINY_BERT)


class Person:
    """Each of their actions returns once the page has come to rest, unless `wait` is false."""

    def __init__(self, browser, site, open_project):
        self.browser, self.site, self.open_project = browser, site, open_project

    def start(self, classes=tuple(COLOURS), view="", size=DESKTOP):
        self.project = self.open_project(classes)
        self.resize(size)
        self.browser.get(f"{self.site.address}?token=token#{view}")
        self.until(lambda: self.text("#count"))

    def resize(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def until(self, condition=lambda: True):
        WebDriverWait(self.browser, 90, 0.02).until(lambda _: condition() and not self.all(".busy"))

    def type(self, *keys, wait=True):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()
        if wait:
            self.until()

    def click(self, target):
        (self.find(target) if isinstance(target, str) else target).click()
        self.until()

    def visit(self, view):
        self.click(f"a[href='#{view}']")
        self.until(self.find(f"#view-{view}").is_displayed)

    def stored(self):
        return list(self.project.store.decisions().answers.values())

    def classes(self):
        return list(self.project.store.decisions().classes.values())


@pytest.fixture
def person(browser, site, library, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def open_project(classes):
            store = LabelStore(tmp_path_factory.mktemp("work") / "labels.sqlite")
            stack.callback(store.close)
            project = Project(library, store, classes)
            stack.callback(project.close)
            site.app = create_app(project, guards.Access("token"))
            return project

        site.running.set()
        site.loses_answers = False
        yield Person(browser, site, open_project)
        browser.get("about:blank")


def test_discover_keeps_its_names_through_enter_a_reload_and_an_undo(person):
    def typed():
        return [field.get_property("value") for field in person.all(".concept input")]

    person.start(classes=())
    person.project.refitter.warm_up()
    person.until(typed)
    person.click(".concept input")
    person.type("Max", Keys.ENTER, "Rex", Keys.ENTER)
    assert typed()[:3] == ["Max", "Rex", ""] and person.classes() == []
    person.browser.refresh()
    person.until(typed)
    assert typed()[:3] == ["Max", "Rex", ""]
    count = len(typed())
    for away, back in (("#more", "#fewer"), ("#fewer", "#more")):
        person.click(away)
        assert len(typed()) != count
        person.click(back)
        assert len(typed()) == count and typed()[:3] == ["Max", "Rex", ""]
    person.click(".concept .thumbnail")
    assert person.find("dialog img").size["height"] > 600
    person.type(Keys.ESCAPE)
    person.click("#start")
    assert person.classes() == ["Max", "Rex"] and person.text("#name") and not person.text("#error")
    person.type("u")
    assert person.find("#start").is_displayed() and typed()[:3] == ["Max", "Rex", ""]


def test_keys_and_clicks_answer_the_photo_and_text_stays_text(person):
    person.start()
    name = person.text("#name")
    person.until(lambda: person.find("#photo").get_property("naturalWidth") == 48)
    person.type(Keys.ENTER)
    assert MARKUP in name and person.stored() == [IDS[colour_of(name)]]
    person.type("u")
    assert person.text("#name") == name and person.stored() == []
    button = person.find("#answers button")
    webdriver.ActionChains(person.browser, duration=0).click(button).pause(0.2).click().perform()
    person.until()
    assert person.stored() == [1]
    assert person.browser.title.startswith("Label photos") and not person.all("img[onerror]")


def test_a_second_name_is_not_taken_for_answers(person):
    person.start()
    person.click("#new-class")
    person.type("RED", Keys.ENTER)
    assert "a class “red” already" in person.text("#status")
    person.type(MARKUP, Keys.ENTER, "sun 1", Keys.ENTER)
    assert person.classes()[3:] == [MARKUP, "sun 1"] and person.stored() == []
    person.type(Keys.ESCAPE, "4")
    assert person.stored() == [4] and MARKUP in person.text("#answers")
    person.type("uu")
    assert person.classes()[3:] == [MARKUP] and person.stored() == []


def test_a_class_key_after_add_makes_no_class(person):
    person.start()
    person.click("#new-class")
    person.type("teal", Keys.ENTER, "2019 trip", Keys.ENTER, "4u", Keys.ENTER)
    assert person.classes()[3:] == ["teal", "2019 trip"] and "nothing was done" in person.text(
        "#error"
    )
    person.type("4")
    person.click("#new-class")
    person.type("7")
    person.click("#add-form button")
    person.type("6")
    assert person.classes()[5:] == ["7"] and person.stored() == [4, 6]


def test_a_double_click_merges_once(person):
    person.start(view="progress")
    person.until(lambda: person.all(".verdict"))
    Select(person.find("#heir")).select_by_visible_text("green")
    webdriver.ActionChains(person.browser).double_click(person.find("#merge-form button")).perform()
    person.until()
    assert person.classes() == ["green", "blue"] and not person.text("#error")


def test_a_wrong_label_is_listed_among_the_mistakes(person):
    person.start(view="progress")
    project = person.project
    for number, (photo, index) in enumerate(project.indices.items()):
        colour = colour_of(project.library.photos[index].id)
        project.answer(photo, IDS[colour] if number else IDS["blue"])
    person.click("#mistakes")
    assert [x.text for x in person.all("#grid small")] == ["Labelled blue, but looks like red."]


def test_the_other_guesses_follow_a_correction(person):
    person.start(view="progress")
    person.until(lambda: person.all(".verdict"))
    for figure in person.all("#grid figure")[2:]:
        person.project.answer(figure.get_property("photo")["id"], IDS["blue"])
    assert person.all(".verdict")[1].text == "red?"
    person.click(".verdict")
    person.type("3")
    person.until(lambda: person.all(".verdict")[1].text != "red?")
    assert person.all(".verdict")[1].text == "blue?"


def test_keys_wait_out_a_pause(person):
    person.start()
    person.site.running.clear()
    person.type("12un3", wait=False)
    assert person.stored() == [] and not person.text("#status")
    person.site.running.set()
    person.until()
    assert person.stored() == [1, NONE_OF_THESE, 3]


def test_enter_presses_a_focused_skip_once(person):
    person.start()
    person.browser.execute_script("document.getElementById('skip').focus()")
    enter = {"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}
    for is_held in (False, True, True):
        person.browser.execute_cdp_cmd("Input.dispatchKeyEvent", enter | {"autoRepeat": is_held})
        person.until()
    assert person.stored() == [SKIP]
    person.type(Keys.ENTER)
    assert person.stored()[1] in IDS.values()


def test_undo_takes_back_an_answer_that_was_saved_but_not_confirmed(person):
    person.start()
    person.type("1")
    name = person.text("#name")
    person.site.loses_answers = True
    person.site.running.clear()
    person.type("23", wait=False)
    person.site.running.set()
    person.until()
    assert "1 key after it" in person.text("#error") and not person.text("#status")
    assert person.stored() == [1, 2] and person.text("#name") == name
    person.site.loses_answers = False
    person.type("u")
    assert person.stored() == [1] and person.text("#name") == name


def test_a_label_is_corrected_cleared_and_undone_under_progress(person):
    person.start(view="progress")
    person.until(lambda: person.all(".verdict"))
    person.click(".verdict")
    person.type(Keys.DOWN, Keys.RIGHT, Keys.DOWN)
    assert person.stored() == [] and person.find("dialog img").size["height"] > 600
    person.type("2")
    assert person.stored() == [2] and person.text(".verdict") == "green"
    person.click("#grid .thumbnail")
    person.click("dialog .row button:last-child")
    assert person.stored() == [] and person.text(".verdict") == "red?"
    person.type("u")
    assert person.stored() == [2]
    person.click("#undo")
    assert person.stored() == [] and not person.all("#grid .labelled")


def test_classes_are_renamed_merged_and_removed(person):
    person.start()
    person.type("12")
    person.visit("progress")
    person.click("#class-name")
    person.type(Keys.END, "dish", Keys.ENTER)
    person.click("#remove")
    assert "has labels" in person.text("#error") and person.classes()[0] == "reddish"
    Select(person.find("#heir")).select_by_visible_text("green")
    person.click("#merge-form button")
    assert person.stored() == [2, 2] and person.classes() == ["green", "blue"]
    person.click("#counts tr:nth-child(2) button")
    person.click("#remove")
    assert person.classes() == ["green"]
    person.type("uu")
    assert person.stored() == [1, 2] and "reddish" in person.text("#counts")


def test_tables_go_out_and_come_in_and_an_old_tab_gets_none(person, tmp_path):
    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    person.browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    person.start(view="export")
    table = tmp_path / "predictions.csv"
    person.click("a[href*='predictions.csv']")
    person.until(table.exists)
    rows = list(csv.reader(table.read_text().splitlines()))
    rows[1][1] = "teal"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([*rows, ["gone.jpg", "red", "person", ""]])
    person.find("#file").send_keys(str(table))
    person.until(lambda: person.text("#status"))
    assert person.stored() == [4] and "gone.jpg" in person.text("#error")
    person.click("#save")
    assert "tagkd predict --model=" in person.text("#status")
    person.open_project(["other"])
    person.click("a[href*='labels.csv']")
    assert "another project" in person.text("#error") and not (tmp_path / "labels.csv").exists()


def test_a_rejected_photo_comes_again_after_a_new_class_that_it_looks_like(person):
    person.start(classes=("red", "green"))
    photos = dict(zip(person.project.indices, person.project.library.photos, strict=True))
    taken = person.project.checks + person.project.questions.queue
    blue = [x for x in photos if colour_of(photos[x].id) == "blue" and x not in taken]
    person.project.answer(blue[0], NONE_OF_THESE)
    person.click("#new-class")
    person.type("blue", Keys.ENTER, Keys.ESCAPE)
    person.project.refitter.wait()
    for photo in blue[1:5]:
        person.project.answer(photo, 3)
    person.project.refitter.wait()
    person.type("ss")
    assert person.text("#name") == photos[blue[0]].id and "before" in person.text("#prompt")
    person.type("3")
    assert person.stored() == [3] * 5 + [SKIP, SKIP]


def test_on_a_phone_every_button_is_in_view_beside_the_photo(person):
    covered = """
        return [...document.querySelectorAll("#view-label button, #undo")].filter((button) => {
          const box = button.getBoundingClientRect();
          return !button.contains(document.elementFromPoint(box.right - 4, box.bottom - 4));
        }).map((button) => button.textContent)"""
    person.start(classes=(*COLOURS, "Grandparents", "Commute", "Max", "Garden", "Sea", "Work"))
    person.type("1")
    person.resize((320, 640))
    assert person.find("html").get_property("scrollWidth") <= 320
    for size in (PHONE, LANDSCAPE):
        person.resize(size)
        assert person.browser.execute_script(covered) == []
        assert min(person.find("#photo").size.values()) > 150


def test_a_moved_photo_says_so(person, tmp_path):
    project = person.open_project(COLOURS)  # Every project of these photos starts with the same.
    path = project.library.photos[project.indices[project.questions.queue[0]]].path
    shutil.move(path, tmp_path / "moved")
    try:
        person.start()
        person.until(lambda: person.all("#photo.missing"))
        assert "moved or deleted" in person.text("#photo")
    finally:
        shutil.move(tmp_path / "moved", path)
    person.type("s")
    assert person.find("#photo").tag_name == "img"


def test_a_tab_that_is_shown_again_has_what_another_did(person):
    person.start()
    person.type("1")
    assert "aved as" in person.text("#status")
    person.project.undo()
    person.project.add_class("teal")
    person.browser.execute_script("document.dispatchEvent(new Event('visibilitychange'))")
    person.until(lambda: "teal" in person.text("#answers"))
    assert "teal" in person.find("#undo").get_attribute("title")
    assert not person.text("#status")
