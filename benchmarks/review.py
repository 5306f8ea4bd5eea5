"""The review page with a large library, in Chromium: python -m benchmarks.review

The photos are made up: random features, and one small file. So no time goes on a scan.
"""

import contextlib
import os
import pathlib
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator

import numpy as np
from absl import app, flags
from PIL import Image
from selenium import webdriver

from benchmarks import harness
from tagkd.data.records import Photo
from tagkd.features import cache
from tagkd.media.identity import Identity
from tagkd.owner.workdirs import open_store
from tagkd.privacy.pixels.model import SceneModel
from tagkd.scan.detections import Analysis, Detection
from tagkd.scan.scanner import Scanner
from tagkd.web import serving
from tagkd.web.guards import Access
from tagkd.web.review.app import create_app
from tagkd.web.review.collection import Collection
from tagkd.web.review.jobs import Review

_PHOTOS = flags.DEFINE_integer("photos", 100_000, "Photos in the library.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

# Runs one step, and gives the milliseconds until the page shows its result.
_TIMED = """
const [step, round, done] = arguments, $ = (id) => document.getElementById(id);
const cards = () => [...document.querySelectorAll(".card")];
const isFilled = () => cards().length && cards().every((card) => card.querySelector("strong"));
const [first] = cards(), card = cards()[15], scroller = $("scroller");
const isReplaced = () => !first.isConnected && isFilled();
const isAsking = () => $("question").firstChild && !$("skip").disabled;
const [action, isShown] = {
  "open": [() => {}, isFilled],
  "scroll by a frame": [() => scroller.scrollBy(0, 100), () => true],
  "jump": [() => scroller.scrollBy(0, scroller.scrollHeight / 40), isReplaced],
  "verdict": [
    () => card.querySelector(round % 2 ? "button.private" : "button.public").click(),
    () => card.textContent.includes("you said"),
  ],
  "sort": [() => $("sort").click(), isReplaced],
  "first question": [() => location.hash = "teach", isAsking],
  "next question": [() => $("teach-private").click(), isAsking],
}[step];
const start = step === "open" ? 0 : performance.now();
action();
const check = () => isShown() ? done(performance.now() - start) : requestAnimationFrame(check);
requestAnimationFrame(check);
"""
_STEPS = [
    "open",
    *100 * ["scroll by a frame"],
    *30 * ["jump", "verdict"],
    *5 * ["sort"],
    "first question",
    *10 * ["next question"],
]


def _analyses(path: pathlib.Path, model: SceneModel) -> Iterator[Analysis]:
    rng = np.random.default_rng(0)
    for number in range(_PHOTOS.value):
        yield Analysis(
            Photo(f"{number}.jpg", path, kind="image"),
            [Detection("people", float(rng.beta(1, 3)), "scene", model.thresholds)],
            issues=[],
            identity=Identity(f"{number:064x}", f"{number:063x}p", rng.bytes(768)),
            size=(240, 180),
            features=rng.standard_normal(len(model.head), np.float32) + 1,
        )


def _in_chromium(review: Review) -> dict[str, list[float]]:
    listener = socket.create_server(("127.0.0.1", 0))
    server = serving.create_server(create_app(review, Access("token")), listener)
    threading.Thread(target=server.run, daemon=True).start()
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in ("headless=new", "disable-dev-shm-usage", "window-size=1280,900"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:  # Chromium's sandbox does not start for root.
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_script_timeout(100)
        driver.get(f"http://127.0.0.1:{listener.getsockname()[1]}/?token=token")
        times: dict[str, list[float]] = {}
        for step in _STEPS:
            taken = times.setdefault(step, [])
            taken.append(driver.execute_async_script(_TIMED, step, len(taken)))
        return times


def _measure(folder: pathlib.Path) -> dict[str, list[float]]:
    Image.new("RGB", (240, 180), "teal").save(folder / "photo.jpg")
    os.environ["XDG_DATA_HOME"] = str(folder)  # Keeps this workdir out of the user's list.
    scanner = Scanner()
    with contextlib.closing(open_store(folder / "work")) as store:
        collection = Collection(store, scanner)
        time.sleep(2)  # A file that was written just now has no signature yet.
        analyses = list(_analyses(folder / "photo.jpg", scanner.models.scene))
        collection.add(analyses, [cache.signature(folder / "photo.jpg")] * len(analyses))
        review = Review(folder, folder / "work", collection, scanner)
        review.start_learning()
        times = _in_chromium(review)
        review.stop()
        start = time.perf_counter()
        collection.relearn()
        return times | {"relearn": [1000 * (time.perf_counter() - start)]}


def main(_: list[str]) -> None:
    """Prints the median and the slowest of each step, in milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        times = _measure(pathlib.Path(folder))
    rows = [
        {"step": step, "times": len(x), "median": round(np.median(x)), "slowest": round(max(x))}
        for step, x in times.items()
    ]
    print(*rows, f"{harness.peak_gigabytes():.1f} GB", sep="\n")
    harness.save(_OUTPUT.value, photos=_PHOTOS.value, milliseconds=rows)


if __name__ == "__main__":
    app.run(main)
