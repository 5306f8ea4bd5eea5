"""The page that `--report` writes: thumbnails by decision, and the name of all that has none."""

import base64
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PIL import Image

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.media import images, paths
from tagkd.media.image_files import BadImageError, read_bytes
from tagkd.media.regions import Region
from tagkd.media.skip_log import SkipLog
from tagkd.reports.templates import render

MAX_PICTURES = 500
_SIDE = 640
_DETAIL_SIDE = 1200
_MOST_DETAILS = 4
_ORDER = ("review", "unknown", "private", "public")  # Those that need a decision come first.


class GalleryEntry(NamedTuple):
    """What the page is to say of one photo."""

    id: str
    p_private: float | None
    decision: str
    because: Sequence[str]
    exposes: Sequence[str]
    path: pathlib.Path | None  # The file to show.
    orientation: int = 0
    regions: Sequence[Region] = ()  # Where it is private.


class GalleryCard(NamedTuple):
    """An entry as the template takes it. Each picture is a JPEG in base 64."""

    entry: GalleryEntry
    score: str
    picture: str = ""
    details: Sequence[str] = ()  # Its regions, at the photo's own resolution.


class GalleryGroup(NamedTuple):
    """The photos of one decision."""

    decision: str
    shown: Sequence[GalleryCard]
    listed: Sequence[GalleryCard]  # Those for which there was no room, without their pictures.


def shown_score(entry: GalleryEntry, thresholds: Mapping[str, float]) -> str:
    """The probability, unless at any length it seems to contradict the decision.

    It does where something else than this score has decided, such as a file that is damaged.
    """
    if entry.p_private is None or entry.decision == "unknown":
        return ""
    for digits in (2, 3, 4):
        score = round(entry.p_private, digits)
        reached = [name for name in ("private", "review") if score >= round(thresholds[name], 2)]
        if entry.decision == next(iter(reached), "public"):
            return f"{score:.{digits}f}"
    return ""


def _room_for(counts: Mapping[str, int]) -> dict[str, int]:
    """Shares the pictures evenly among the decisions. Public photos get what is left over."""
    room = {}
    left = MAX_PICTURES
    waiting = sorted((name for name in counts if name != "public"), key=counts.__getitem__)
    for index, name in enumerate(waiting):
        room[name] = min(counts[name], left // (len(waiting) - index))
        left -= room[name]
    return room | {"public": left}


def _encoded(image: Image.Image, side: int) -> str:
    return base64.b64encode(images.small_jpeg(image, side)).decode()


def _with_pictures(card: GalleryCard) -> GalleryCard:
    path, regions = card.entry.path, card.entry.regions[:_MOST_DETAILS]
    if not path:
        return card
    try:
        image = images.decode(read_bytes(path), 0 if regions else _SIDE, card.entry.orientation)
    except BadImageError:  # The page then says that it has no picture.
        return card
    details = [image.crop(region.grown(0.01, 0.01).pixels(image.size)) for region in regions]
    return card._replace(
        picture=_encoded(image, _SIDE), details=[_encoded(x, _DETAIL_SIDE) for x in details]
    )


class Gallery:
    """Gathers the photos of a stream. `sees_pixels` says which kind of model judges them."""

    def __init__(self, path: str, sees_pixels: bool = False):
        require(path.lower().endswith((".html", ".htm")), f"the report {path} must end in .html")
        self._path = files.absolute(path)
        home = next(folder for folder in self._path.parents if folder.exists())
        writable = home.is_dir() and os.access(home, os.W_OK) and not self._path.is_dir()
        require(writable, f"cannot write the report {path}")
        self._sees_pixels = sees_pixels
        self._entries: dict[str, list[GalleryEntry]] = {decision: [] for decision in _ORDER}

    def add(self, entry: GalleryEntry) -> None:
        """Adds a photo."""
        self._entries[entry.decision].append(entry)

    def write(self, thresholds: Mapping[str, float], skipped: SkipLog) -> None:
        """Writes the page, which only its owner can read."""
        room = _room_for({decision: len(entries) for decision, entries in self._entries.items()})
        groups = []
        for decision, entries in self._entries.items():
            entries.sort(key=lambda entry: (not entry.exposes, -(entry.p_private or 0)))
            cards = [GalleryCard(entry, shown_score(entry, thresholds)) for entry in entries]
            shown = list(map(_with_pictures, cards[: room[decision]]))
            groups.append(GalleryGroup(decision, shown, cards[room[decision] :]))
        left_out = [f"{paths.as_text(path)}: {cause}" for path, cause in skipped.left_out.items()]
        page = render(
            "gallery.html",
            groups=[group for group in groups if group.shown or group.listed],
            thresholds=thresholds,
            sees_pixels=self._sees_pixels,
            skipped=left_out + skipped.messages,
            skipped_count=skipped.doubts,
        )
        files.write(self._path, page.encode(errors="backslashreplace"), is_private=True)
