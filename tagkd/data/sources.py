"""Streams the photos of the sources on a command line, going on past what cannot be read."""

import array
import functools
import itertools
import operator
import os
import pathlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tagkd.core.errors import UserError, require
from tagkd.core.files import is_tfds, local
from tagkd.data import reader, streams
from tagkd.data.context import ReadContext
from tagkd.data.library.photo_files import joined
from tagkd.data.records import MAX_TAGS, Photo
from tagkd.media import paths, walk
from tagkd.media.metadata import inspection
from tagkd.media.metadata.inspection import SIDECAR_SUFFIXES

Read = Callable[[str, ReadContext], Iterable[Photo]]

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet", ".gz", ".bz2")


def check_paths(sources: Sequence[str]) -> None:
    """Refuses a path that is not there, before anything is scored."""
    for path in sources:
        is_there = path == "-" or is_tfds(path) or os.path.exists(local(path))
        require(is_there, f"no such file: {path}")
    require(list(sources).count("-") < 2, "standard input can be read only once")


def read_sources(sources: Sequence[str], context: ReadContext, read: Read) -> Iterator[Photo]:
    """The photos of each source in turn. In a folder, an id is a path as the shell would spell it.

    `photos/*` brings along files of every kind. So among several sources, one that is not meant as
    a table is left out if it cannot be read, and a sidecar is not read a second time.
    """
    for source in _sidecars_last(sources):
        path = local(source)
        if len(sources) > 1 and (path in context.skipped.ignored or walk.is_clutter(path)):
            continue
        try:
            yield from _one_for_each_id(_spelt(read(source, context), source), source, context)
        except UserError as error:
            if len(sources) == 1 or source == "-" or _is_meant_as_table(path):
                raise
            context.skipped.leave_out(path, str(error))


def _sidecars_last(sources: Sequence[str]) -> list[str]:
    """By their turn, those that have a photo among the sources have been read with it."""
    others = [local(x) for x in sources if local(x).suffix.lower() not in SIDECAR_SUFFIXES]
    if not any(map(inspection.is_photo_file, others)):
        return list(sources)
    return sorted(sources, key=lambda source: local(source).suffix.lower() in SIDECAR_SUFFIXES)


def _is_meant_as_table(path: pathlib.Path) -> bool:
    return path.suffix.lower() in _TABLES and not path.is_dir()


def _spelt(photos: Iterable[Photo], source: str) -> Iterable[Photo]:
    root = local(source)
    if source == "-" or not root.is_dir():
        return photos
    start = paths.as_text(root).rstrip("/") + "/"

    def spelt(photo: Photo) -> Photo:
        is_flickr_id = photo.id.isdigit() and photo.listed_in
        if not is_flickr_id:
            photo.id, photo.id_prefix = start + photo.id, start
        return photo

    return map(spelt, photos)


def _joined_up_to_limit(photo: Photo, row: Photo) -> Photo:
    return joined(photo, row) if len(photo.tags) <= MAX_TAGS else photo


def _one_for_each_id(rows: Iterable[Photo], source: str, context: ReadContext) -> Iterator[Photo]:
    """Rows of one id that follow each other are one photo."""
    seen = array.array("q")
    for _, group in itertools.groupby(rows, operator.attrgetter("id")):
        photo = functools.reduce(_joined_up_to_limit, group)
        seen.append(hash(photo.id))
        if reader.within_limit(photo, context):
            yield photo
    ordered = np.sort(np.array(seen, np.int64))
    if apart := int((ordered[1:] == ordered[:-1]).sum()):
        context.skipped.doubt(
            f"{streams.display_name(source)}: {apart:,} rows repeat an id from further up, and are "
            "scored on their own; sort the rows by id to join them"
        )
