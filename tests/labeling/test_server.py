"""The real command, with a real browser and real faults."""

import csv
import json
import os
import resource
import shutil
import threading
import urllib.request

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.labeling.conftest import COLOURS, MARKUP, colour_of, launched

CLASSES = f"--classes={','.join(COLOURS)}"


def call(address, path, body=None):
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(address + path, data, headers)) as response:
        return response.read().decode()


def test_every_confirmed_label_survives_a_kill(folder):
    confirmed, enough = {}, threading.Event()

    def label(address):
        try:
            while queue := json.loads(call(address, "api/state"))["queue"]:
                # Each colour gets the next one's name, which the tags cannot have taught.
                answer = (list(COLOURS).index(colour_of(queue[0]["name"])) + 1) % 3
                call(address, "api/answer", {"photo": queue[0]["id"], "answer": answer + 1})
                confirmed[f"./{queue[0]['name']}"] = list(COLOURS)[answer]
                if len(confirmed) >= 30:
                    enough.set()
        except Exception:  # The server is gone, at whatever point of a request.
            enough.set()

    with launched(folder, CLASSES) as (process, address):
        tabs = [threading.Thread(target=label, args=(address,)) for _ in range(2)]
        for tab in tabs:
            tab.start()
        enough.wait(120)
        process.kill()
        for tab in tabs:
            tab.join()
    with launched(folder, CLASSES) as (process, address):
        rows = list(csv.DictReader(call(address, "export/predictions.csv").splitlines()))
        process.terminate()
        assert process.wait(30) == 0
    own = {row["file_name"]: row["label"] for row in rows if row["labelled_by"] == "person"}
    assert 30 <= len(confirmed) < 60 and confirmed.items() <= own.items()
    names = {colour_of(name): label for name, label in confirmed.items()}
    assert sum(row["label"] == names[colour_of(row["file_name"])] for row in rows) >= 57


@pytest.fixture
def browser(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and its driver: apt-get install chromium chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in ("headless=new", "disable-dev-shm-usage", "disable-component-update"):
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1280,900")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:  # Chromium's sandbox does not start for root.
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_a_person_labels_in_chromium(folder, browser, tmp_path):
    def find(selector):
        return browser.find_element("css selector", selector)

    def until(condition):
        WebDriverWait(browser, 90, 0.05).until(
            lambda _: condition() and "busy" not in find("body").get_attribute("class")
        )

    def press(key, labelled):
        find("body").send_keys(key)
        until(lambda: find("#count").text.startswith(f"{labelled} of 60 labelled"))

    with launched(folder) as (process, address):
        browser.get(address)
        until(lambda: browser.find_elements("css selector", ".concept"))
        for concept in browser.find_elements("css selector", ".concept"):
            colour = colour_of(concept.find_element("tag name", "img").get_attribute("alt"))
            concept.find_element("tag name", "input").send_keys(colour)
        find("#concepts-form .primary").click()
        until(lambda: find("#name").text)
        buttons = browser.find_elements("css selector", "#answers button")
        keys = {name: key for key, name in (button.text.split() for button in buttons)}

        given = {}
        for count in range(1, 7):
            name = find("#name").text
            given[name] = colour_of(name)
            press(Keys.ENTER if count == 2 else keys[given[name]], count)
        assert MARKUP in name and find("#photo").get_property("naturalWidth") == 48
        press("u", 5)
        assert find("#name").text == name

        find("#new-class").send_keys(MARKUP, Keys.ENTER)
        until(lambda: MARKUP in find("#answers").text)
        press("4", 6)
        given[name] = MARKUP

        name = find("#name").text
        if hasattr(resource, "prlimit"):  # The server may write no more, as on a full disk.
            limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
            press("1", 6)
            assert "not saved" in find("#error").text.lower() and not find("#status").text
            assert find("#name").text == name
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        button = find(f"#answers button:nth-child({keys[colour_of(name)]})")
        webdriver.ActionChains(browser, duration=0).click(button).pause(0.2).click().perform()
        given[name] = colour_of(name)

        browser.refresh()
        until(lambda: MARKUP in find("#answers").text)
        assert find("#count").text == "7 of 60 labelled"
        find("a[href='#progress']").click()
        until(lambda: browser.find_elements("css selector", "#grid select"))
        assert "of 1 random check photos" in find("#accuracy-note").text
        given[find("#grid img").get_attribute("alt")] = "none of these"
        Select(find("#grid select")).select_by_visible_text("none of these")
        until(lambda: find("#count").text == "8 of 60 labelled")

        find("a[href='#export']").click()
        until(find("#save").is_displayed)
        find("a[href='export/labels.csv']").click()
        until((tmp_path / "labels.csv").exists)
        assert browser.title.startswith("Label photos")
        assert not browser.find_elements("css selector", "img[onerror]")
    rows = csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())
    assert {row["file_name"].removeprefix("./"): row["label"] for row in rows} == given
