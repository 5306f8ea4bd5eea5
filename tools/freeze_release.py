"""Has a release write a tiny example of each stored format that is new in it, with its answers.

usage: python tools/freeze_release.py OUTPUT

Run it from the root of that release's checkout. It uses only the commands and the pages' routes as
that release has them, so it is rewritten for each release. This version wrote the files in
`tests/fixtures/release2`, which `tests/test_release2.py` opens.
"""

import contextlib
import json
import pathlib
import shutil
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

# The stored files hold absolute paths, so they are made in a place that tells nothing of a machine.
ROOT = pathlib.Path("/tmp/tagkd-release")
NETWORKS = ("bert", "dinov2", "siglip")
COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
_COMMAND = [sys.executable, "-m", "tagkd"]


def run(*arguments: str) -> str:
    """The output of a command."""
    done = subprocess.run([*_COMMAND, *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode()


class Page:
    """Makes the requests of a page."""

    def __init__(self, address: str):
        self.address = address

    def get(self, path: str) -> Any:
        """The JSON of a route."""
        return json.load(urllib.request.urlopen(f"{self.address}api/{path}"))

    def post(self, path: str, /, **body: Any) -> Any:
        """The JSON with which a route answers `body`."""
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(
            f"{self.address}api/{path}", json.dumps(body).encode(), headers
        )
        return json.load(urllib.request.urlopen(request))


@contextlib.contextmanager
def serving(*arguments: str) -> Iterator[Page]:
    """Runs a command that serves a page."""
    command = [*_COMMAND, *arguments, "--port=0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield Page(process.stdout.readline().strip())
        finally:
            process.terminate()


def draw_photos() -> None:
    """Noise in three colours, with votes that call the red photos private."""
    rows = ["file_name,raters,votes_private"]
    for number in range(18):
        colour = list(COLOURS)[number % 3]
        name = f"photos/{colour}/{number:02}.{'png' if number in (3, 5) else 'jpg'}"
        pixels = np.random.default_rng(number).normal(COLOURS[colour], 25, (6, 8, 3))
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((32, 24)).save(ROOT / name)
        rows.append(f"{name},1,{int(colour == 'red')}")
    (ROOT / "photos.csv").write_text("\n".join(rows))


def pixel_model() -> list[dict[str, Any]]:
    """A run of `pixels`. Returns what its model says of the photos."""
    (ROOT / "concepts.toml").write_text(
        '[concepts]\n"red things" = ["red"]\n[harmless]\na = ["sky"]'
    )
    keys = "backbone=siglip data.name=sample vocabulary=16 folds=2 plain_margin=2 glance_size=24"
    keys += " votes=. harmless=photos/blue concepts=concepts.toml train.epochs=30"
    run("pixels", "--workdir=pixels", *(f"--config.{key}" for key in keys.split()))
    rows = run("scan", "photos", "--model=pixels/model", "--full_size", "--format=jsonl")
    return [json.loads(row) for row in rows.splitlines()]


def verdicts_and_copies() -> dict[str, bool]:
    """Verdicts, one overruled and one undone, and a shared folder. Returns those that stand."""
    with serving(
        "review", "photos", "--workdir=owner", "--model=pixels/model", "--also=map"
    ) as page:
        while (state := page.get("state"))["scan"]["running"]:
            time.sleep(0.1)
        query = f"?run={state['run']}"
        places = ",".join(map(str, page.get(f"order{query}")["places"]))
        cards = page.get(f"cards{query}&places={places}")["photos"]
        place_of = {card["name"]: card["place"] for card in cards}
        for names, is_private in [
            (["red/00.jpg", "red/03.png", "blue/08.jpg", "blue/11.jpg"], False),
            (["blue/02.jpg", "blue/05.png", "blue/08.jpg"], True),
            (["green/01.jpg"], True),
        ]:
            marked = page.post(
                f"mark{query}", places=[place_of[name] for name in names], private=is_private
            )
        page.post(f"undo{query}", action=marked["undo"])
        cards = page.get(f"cards{query}&places={places}")["photos"]
    run("share", "photos", "--workdir=owner", "--model=pixels/model", "--output=shared")
    return {card["name"]: card["verdict"] for card in cards if card["verdict"] is not None}


def label_store() -> str:
    """A project with each kind of answer and of change to its classes. Returns its labels."""
    flags = ["--data=photos", "--backbone=dinov2", "--encoder=bert", "--classes=one,two,three"]
    with serving("label", "--workdir=label", *flags) as page:
        page.post("add_class", name="four")
        state = page.post("rename_class", id=2, name="zwei, größer")
        for answer in (1, 2, 3, 0, -1, 4, 1, 2):
            state = page.post("answer", photo=state["queue"][0]["id"], answer=answer)
        page.post("undo", action=state["undo"])
        page.post("merge_classes", id=4, into=3)
        urllib.request.urlopen(f"{page.address}export/predictions.csv").read()
        return urllib.request.urlopen(f"{page.address}export/labels.csv").read().decode()


def sweep() -> None:
    """Two trials of a linear model."""
    sample = next(pathlib.Path("tagkd").rglob("sample.csv")).read_text().splitlines()
    (ROOT / "tags.csv").write_text("\n".join(sample[:121]))
    flags = ["--config.models=('bot',)", "--config.data.path=tags.csv", "--config.bot.rbf_costs=()"]
    run("sweep", "kd", "--workdir=sweep", "--over=bot.min_count=1,2", *flags)


def main(output: pathlib.Path) -> None:
    """Fills the new folder `output`."""
    ROOT.mkdir()
    for name in NETWORKS:
        shutil.copytree(f"tests/fixtures/{name}", ROOT / name)
    draw_photos()
    sweep()
    answers = {"scan": pixel_model(), "verdicts": verdicts_and_copies(), "labels": label_store()}
    (ROOT / "answers.json").write_text(json.dumps(answers) + "\n")
    spare = shutil.ignore_patterns(*NETWORKS, "report.html", "*.lock", "tensorboard")
    shutil.copytree(ROOT, output, ignore=spare)
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
