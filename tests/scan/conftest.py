import json
import os

import pytest

from tagkd.__main__ import main
from tests.helpers import photo_with
from tests.pixel_helpers import plain_photo


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A folder with one harmless photo, and an empty cache."""
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path / "cache"))
    photo_with(tmp_path / "photos/fine.jpg", image=plain_photo("public"))
    return tmp_path / "photos"


@pytest.fixture
def scan(model, capsys):
    """Runs the command. Gives its status, its rows by their files' names, and its notices."""

    def scan(*arguments):
        status = main(["scan", f"--model={model}", "--format=jsonl", *map(str, arguments)])
        output, notes = capsys.readouterr()
        rows = [json.loads(line) for line in output.splitlines()]
        return status, {os.path.basename(row.pop("id")): row for row in rows}, notes

    return scan
