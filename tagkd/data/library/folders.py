"""Reads a folder whole. Each file is a photo, describes one, or is left out with its cause."""

import os
import pathlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tagkd.core.console import log, progress
from tagkd.core.errors import require, some
from tagkd.data.context import ReadContext
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.library import listings
from tagkd.data.library.photo_files import (
    NOT_A_PHOTO,
    PhotoFiles,
    joined,
    mark_lone_raw_files,
    with_file,
)
from tagkd.data.records import SPLIT_NAMES, Photo
from tagkd.media import paths, walk
from tagkd.media.metadata.inspection import MEDIA, SIDECAR_SUFFIXES

_TAKEOUTS_OWN = ("metadata.json", "print-subscriptions.json", "user-generated-memory-titles.json")


def read_folder(root: pathlib.Path, context: ReadContext) -> Iterator[Photo]:
    """The photos that any listing names, in its order, and then the others by their paths."""
    skipped = context.skipped
    known = set(skipped.ignored)
    files: list[pathlib.Path] = []
    tables: list[pathlib.Path] = []
    for path in walk.files_under(root, skipped, context.enters):
        (tables if listings.is_listing(path) else files).append(path)
    if clutter := [paths.identifier(path, root) for path in skipped.ignored if path not in known]:
        log.info("%s: left out as clutter: %s (%s)", root, f"{len(clutter):,}", some(clutter))

    reader = PhotoFiles(context, root)
    photos, others, strangers = _read_files(files, root, reader, context)
    require(
        photos or tables,
        f"{root} has no photos" + (f", only {some(strangers)}" if strangers else ""),
    )
    for path, cause in strangers.items():
        skipped.leave_out(path, cause)
    has_photos = bool(photos)
    rows = _one_for_each_photo(listings.rows(tables, root, context))
    has_labels = any(row.label for row in rows)
    for row in rows:
        if row.path:
            own = photos.pop(_normal(row.path), None) or others.get(_normal(row.path))
            row = with_file(row, own or reader.read(row.path, row.id))
        elif has_photos:  # Without any, the listing is just a table.
            row.faults += listings.absence(row, row.id)
        yield row if has_labels else _with_folder_label(row)
    yield from map(_with_folder_label, photos.values())


def _normal(path: pathlib.Path) -> str:
    return os.path.abspath(path)


class _Files(NamedTuple):
    photos: dict[str, Photo]  # By their normal paths.
    others: dict[str, Photo]  # Likewise, those that are no photos, which a listing may yet name.
    strangers: dict[pathlib.Path, str]  # Why each file that describes no photo is left out.


def _read_files(
    files: Sequence[pathlib.Path], root: pathlib.Path, reader: PhotoFiles, context: ReadContext
) -> _Files:
    photos = {}
    others = {}
    strangers = {}
    # Sidecars come last: by then, those that have a photo have been read with it.
    ordered = sorted(files, key=lambda path: path.suffix.lower() in SIDECAR_SUFFIXES)
    with progress("reading keywords", len(files), "files") as bar:
        for path in ordered:
            bar.update()
            if path in context.skipped.ignored:
                continue
            photo = reader.read(path, paths.identifier(path, root))
            if photo.kind in MEDIA or path.suffix.lower() == ".xmp":
                photos[_normal(path)] = photo
            elif path.name in _TAKEOUTS_OWN and not photo.tags and not photo.faults:
                context.skipped.ignored[path] = "Google Takeout's note on an album"
            else:
                others[_normal(path)] = photo
                strangers[path] = (
                    photo.faults[0] if photo.faults and not photo.kind else NOT_A_PHOTO
                )
    mark_lone_raw_files(photos.values())
    return _Files(photos, others, strangers)


def _one_for_each_photo(rows: Iterable[Photo]) -> list[Photo]:
    """Joins the rows of each photo. Those that contradict it stay apart, to be refused later."""
    merged: dict[str, Photo] = {}
    contradicting = []
    for row in rows:
        key = _normal(row.path) if row.path else row.id
        first = merged.setdefault(key, row)
        if first is row:
            continue
        labels = {first.label, row.label} - {""}
        parts = {first.part, row.part} - {""}
        if len(labels) > 1 or len(parts) > 1:
            contradicting.append(row)
        merged[key] = joined(first, row)
    return [*merged.values(), *contradicting]


def _with_folder_label(photo: Photo) -> Photo:
    """Folders named `private` and `public` give labels, and `train` and the like give splits."""
    above = photo.id.casefold().split("/")[:-1]
    photo.label = next((name for name in reversed(above) if name in LABEL_NAMES), "")
    if photo.label and not photo.split and above[0] in SPLIT_NAMES:
        photo.split = above[0]
    return photo
