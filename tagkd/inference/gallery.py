"""Keeps the most private photos of a stream, for a page of thumbnails."""

import base64
import heapq
import itertools
import os
from collections.abc import Mapping

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.data.library import images
from tagkd.inference.inputs import Finder
from tagkd.inference.predictor import Prediction
from tagkd.reports.templates import render

MAX_PHOTOS = 500
_SIDE = 220


def _thumbnail(identifier: str, find: Finder | None) -> str:
    path = find(identifier) if find else None
    try:
        content = images.thumbnail(path, _SIDE) if path and images.is_photo(path) else b""
    except (images.BadImageError, ValueError):  # The page then says that it has no picture.
        return ""
    return base64.b64encode(content).decode()


class Gallery:
    """The page that `--report` writes."""

    def __init__(self, path: str):
        require(path.lower().endswith((".html", ".htm")), f"the report {path} must end in .html")
        self._path = files.absolute(path)
        home = next(folder for folder in self._path.parents if folder.exists())
        writable = home.is_dir() and os.access(home, os.W_OK) and not self._path.is_dir()
        require(writable, f"cannot write the report {path}")
        self._top: list[tuple[float, int, Prediction, Finder | None]] = []
        self._turn = itertools.count(0, -1)

    def add(self, prediction: Prediction, find: Finder | None) -> None:
        """Considers a photo, whose file `find` may know."""
        p = -1 if prediction.decision == "unknown" else prediction.p_private
        push = heapq.heappush if len(self._top) < MAX_PHOTOS else heapq.heappushpop
        push(self._top, (p or 0, next(self._turn), prediction, find))

    def write(self, counts: Mapping[str, int], thresholds: Mapping[str, float]) -> None:
        """Writes the page. `counts` are of all photos, by decision."""
        photos = [
            (prediction, _thumbnail(prediction.id, find))
            for _, _, prediction, find in sorted(self._top, reverse=True)
        ]
        page = render("gallery.html", photos=photos, counts=counts, thresholds=thresholds)
        files.write(self._path, page)
