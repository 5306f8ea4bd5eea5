"""Keeps the most private photos of a stream, for a page of thumbnails."""

import base64
import heapq
import itertools
import os
from collections.abc import Mapping

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.data.library import images
from tagkd.data.records import Photo
from tagkd.inference.predictor import Prediction
from tagkd.reports.templates import render

MAX_PHOTOS = 500
_SIDE = 220


def _thumbnail(photo: Photo) -> str:
    try:
        content = images.thumbnail(photo.path, _SIDE, photo.orientation) if photo.path else b""
    except images.BadImageError:  # The page then says that it has no picture.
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
        self._top: list[tuple[float, int, Prediction, Photo]] = []
        self._turn = itertools.count(0, -1)

    def add(self, prediction: Prediction, photo: Photo) -> None:
        """Considers a photo."""
        p = -1 if prediction.decision == "unknown" else prediction.p_private
        push = heapq.heappush if len(self._top) < MAX_PHOTOS else heapq.heappushpop
        push(self._top, (p or 0, next(self._turn), prediction, photo))

    def write(self, counts: Mapping[str, int], thresholds: Mapping[str, float]) -> None:
        """Writes the page. `counts` are of all photos, by decision."""
        photos = [
            (prediction, _thumbnail(photo))
            for _, _, prediction, photo in sorted(self._top, reverse=True)
        ]
        page = render("gallery.html", photos=photos, counts=counts, thresholds=thresholds)
        files.write(self._path, page)
