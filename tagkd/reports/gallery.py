"""The page that `--report` writes: thumbnails by decision, and the name of all that has none."""

import base64
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.data.records import Photo
from tagkd.media import images, paths
from tagkd.media.skip_log import SkipLog
from tagkd.reports.templates import render

MAX_PICTURES = 500
_SIDE = 220
_ORDER = ("review", "unknown", "private", "public")  # Those that need a decision come first.


class Judged(Protocol):
    """A `Prediction` or a `Finding`."""

    id: str
    p_private: float | None
    decision: str
    because: list[str]


class _Entry(NamedTuple):
    judged: Judged
    photo: Photo


class Card(NamedTuple):
    """What the page shows of a photo."""

    id: str
    score: str
    because: Sequence[str]
    exposes: Sequence[str]
    picture: str  # A JPEG in base 64, or nothing.


class Group(NamedTuple):
    """The photos of one decision."""

    decision: str
    shown: Sequence[Card]
    listed: Sequence[Card]  # Those for which there was no room, without their pictures.


def shown_score(judged: Judged, thresholds: Mapping[str, float]) -> str:
    """The probability, unless at any length it seems to contradict the decision.

    It does where something else than this score has decided, such as a file that is damaged.
    """
    if judged.p_private is None or judged.decision == "unknown":
        return ""
    for digits in (2, 3, 4):
        score = round(judged.p_private, digits)
        reached = [name for name in ("private", "review") if score >= round(thresholds[name], 2)]
        if judged.decision == next(iter(reached), "public"):
            return f"{score:.{digits}f}"
    return ""


def _room_for(counts: Mapping[str, int]) -> dict[str, int]:
    """Shares the pictures evenly among the decisions. Public photos get what is left over."""
    room = {}
    left = MAX_PICTURES
    waiting = sorted((name for name in counts if name != "public"), key=counts.__getitem__)
    for place, name in enumerate(waiting):
        room[name] = min(counts[name], left // (len(waiting) - place))
        left -= room[name]
    return room | {"public": left}


def _thumbnail(photo: Photo) -> str:
    if not photo.path or photo.kind in ("video", "sidecar"):
        return ""
    try:
        return base64.b64encode(images.thumbnail(photo.path, _SIDE, photo.orientation)).decode()
    except images.BadImageError:  # The page then says that it has no picture.
        return ""


class Gallery:
    """Gathers the photos of a stream. `sees_pixels` says which kind of model judges them."""

    def __init__(self, path: str, sees_pixels: bool = False):
        require(path.lower().endswith((".html", ".htm")), f"the report {path} must end in .html")
        self._path = files.absolute(path)
        home = next(folder for folder in self._path.parents if folder.exists())
        writable = home.is_dir() and os.access(home, os.W_OK) and not self._path.is_dir()
        require(writable, f"cannot write the report {path}")
        self._sees_pixels = sees_pixels
        self._entries: dict[str, list[_Entry]] = {decision: [] for decision in _ORDER}

    def add(self, judged: Judged, photo: Photo) -> None:
        """Adds a photo."""
        self._entries[judged.decision].append(_Entry(judged, photo))

    def write(self, thresholds: Mapping[str, float], skipped: SkipLog) -> None:
        """Writes the page."""

        def card(entry: _Entry, picture: str = "") -> Card:
            judged, photo = entry
            return Card(
                judged.id, shown_score(judged, thresholds), judged.because, photo.exposes, picture
            )

        room = _room_for({decision: len(entries) for decision, entries in self._entries.items()})
        groups = []
        for decision, entries in self._entries.items():
            entries.sort(key=lambda entry: -(entry.judged.p_private or 0))
            shown = [card(entry, _thumbnail(entry.photo)) for entry in entries[: room[decision]]]
            groups.append(Group(decision, shown, [card(x) for x in entries[room[decision] :]]))
        left_out = [f"{paths.as_text(path)}: {cause}" for path, cause in skipped.left_out.items()]
        page = render(
            "gallery.html",
            groups=[group for group in groups if group.shown or group.listed],
            thresholds=thresholds,
            sees_pixels=self._sees_pixels,
            skipped=left_out + skipped.messages,
            skipped_count=skipped.doubts,
        )
        files.write(self._path, page.encode(errors="backslashreplace"))
