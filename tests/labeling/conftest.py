import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.helpers import FIXTURES, ROOT, TINY_BERT, photo_with

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
MARKUP = '<img src=x onerror="document.title=1">'


def colour_photo(path, colour, seed, tags=()):
    pixels = np.random.default_rng(seed).normal(COLOURS[colour], 30, (6, 8, 3)).clip(0, 255)
    return photo_with(path, tags, Image.fromarray(pixels.astype(np.uint8)).resize((48, 36)))


@pytest.fixture
def folder(tmp_path):
    """Sixty tagged photos. Each name holds the photo's colour, with markup and a formula."""
    for number in range(60):
        colour = list(COLOURS)[number % 3]
        colour_photo(tmp_path / f"photos/={MARKUP} {number} {colour}.jpg", colour, number, [colour])
    return tmp_path / "photos"


def colour_of(name):
    return name.removesuffix(".jpg").split()[-1]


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
