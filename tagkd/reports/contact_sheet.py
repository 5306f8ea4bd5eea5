"""The page on which a person checks covered copies: each of them, small, the doubtful first."""

import hashlib
import os
import pathlib
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etils import epath

from tagkd.core import files
from tagkd.media import images, paths
from tagkd.reports.templates import render

_SIDE = 640


class SheetEntry(NamedTuple):
    """One copy. Its addresses are relative to the page."""

    name: str
    address: str
    thumbnail: str
    original: str
    boxes: int
    doubts: Sequence[str]


class ContactSheet:
    """Its thumbnails are files beside it, so it holds any number of photos."""

    def __init__(self, folder: pathlib.Path, output: pathlib.Path):
        self._folder = folder
        self._output = output
        self._entries: list[SheetEntry] = []
        (folder / "thumbnails").mkdir(exist_ok=True)

    def add(self, copy: pathlib.Path, original: str, boxes: int, doubts: Sequence[str]) -> None:
        """Adds a copy. The thumbnail is of the very file that would be sent."""
        thumbnail = f"thumbnails/{hashlib.sha256(copy.read_bytes()).hexdigest()[:32]}.jpg"
        if not (self._folder / thumbnail).exists():
            files.write(epath.Path(self._folder, thumbnail), images.thumbnail(copy, _SIDE))
        relative = pathlib.Path(os.path.relpath(copy, self._folder)).as_posix()
        address = urllib.parse.quote(os.fsencode(relative))
        name = paths.as_text(copy.relative_to(self._output))
        self._entries.append(SheetEntry(name, address, thumbnail, original, boxes, doubts))

    def write(self, left_out: Mapping[str, str]) -> pathlib.Path:
        """Writes the page, and deletes the thumbnails of earlier copies."""
        used = {self._folder / entry.thumbnail for entry in self._entries}
        for unused in set(self._folder.glob("thumbnails/*.jpg")) - used:
            unused.unlink()
        entries = sorted(self._entries, key=lambda entry: not entry.doubts)
        page = render("contact_sheet.html", entries=entries, left_out=left_out)
        path = self._folder / "contact-sheet.html"
        files.write(epath.Path(path), page.encode(errors="backslashreplace"), is_private=True)
        return path
