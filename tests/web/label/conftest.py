import contextlib
import csv
import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tagkd.active.project.settings import LabelSettings
from tagkd.web.label import server
from tagkd.web.label.app import create_app
from tests.helpers import FIXTURES, ROOT, TINY_BERT, client_of, photo_with

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
IDS = {"red": 1, "green": 2, "blue": 3}
MARKUP = '<img src=x onerror="document.title=1">'


def colour_photo(path, colour, seed, tags=()):
    pixels = np.random.default_rng(seed).normal(COLOURS[colour], 30, (6, 8, 3)).clip(0, 255)
    return photo_with(path, tags, Image.fromarray(pixels.astype(np.uint8)).resize((48, 36)))


def draw_folder(folder):
    """Sixty tagged photos. Each name holds the photo's colour, with markup and a formula."""
    for number in range(60):
        colour = list(COLOURS)[number % 3]
        colour_photo(folder / f"={MARKUP} {number} {colour}.jpg", colour, number, [colour])
    return folder


@pytest.fixture
def folder(tmp_path):
    return draw_folder(tmp_path / "photos")


def colour_of(name):
    return name.removesuffix(".jpg").split()[-1]


class Page:
    """Makes the requests that the page makes."""

    def __init__(self, project):
        self.project, self.client = project, client_of(create_app, project)

    @property
    def state(self):
        return self.client.get("/api/state").json

    def post(self, action, status=200, /, **body):
        response = self.client.post(f"/api/{action}", json=body)
        assert response.status_code == status, response.text
        return response.json

    def label(self, count):
        asked = []
        for _ in range(count):
            asked.append(photo := self.state["queue"][0])
            self.post("answer", photo=photo["id"], answer=IDS[colour_of(photo["name"])])
        return asked

    def table(self, name):
        return list(csv.DictReader(io.StringIO(self.client.get(f"/export/{name}").text)))

    def upload(self, text):
        kind = "application/octet-stream"
        return self.client.post("/api/import?name=f.csv", data=text, content_type=kind).json


@contextlib.contextmanager
def opened(folder, classes=tuple(COLOURS), work="work", **more):
    settings = LabelSettings(
        data=str(folder),
        workdir=str(folder.parent / work),
        classes=classes,
        backbone=str(FIXTURES / "dinov2"),
        encoder=TINY_BERT,
        **more,
    )
    with server.open_project(settings) as project:
        yield Page(project)


@pytest.fixture
def page(folder):
    with opened(folder) as page:
        yield page


def flags(folder, *more):
    networks = [f"--backbone={FIXTURES / 'dinov2'}", f"--encoder={TINY_BERT}"]
    return [f"--data={folder}", f"--workdir={folder.parent / 'work'}", *networks, *more]


@contextlib.contextmanager
def launched(folder, *more):
    """The real command on a free loopback port: its process and its address."""
    command = [sys.executable, "-m", "tagkd.launch.label", *flags(folder, "--port=0", *more)]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    with subprocess.Popen(command, cwd=ROOT, stdout=-1, text=True, env=environment) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield process, address
        finally:
            process.kill()
