"""Streams photos' ids and tags from a user's sources, going on past what cannot be read."""

import array
import os
import pathlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import UserError, require
from tagkd.core.files import is_tfds, local
from tagkd.data import streams, tfds_source
from tagkd.data.library import folders
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records

Finder = Callable[[str], pathlib.Path | None]

_TABLES = ("", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", ".gz", ".bz2")


def check_paths(paths: Sequence[str]) -> None:
    """Refuses a path that is not there, before anything is scored."""
    for path in paths:
        is_there = path == "-" or is_tfds(path) or os.path.exists(local(path))
        require(is_there, f"no such file: {path}")
    require(list(paths).count("-") < 2, "standard input can be read only once")


def read_source(path: str, options: TableOptions) -> Iterator[tuple[str, Sequence[str]]]:
    """Each photo's id and tags. Rows of one id that follow each other are one photo.

    In a folder, the id of a photo file is its path as the shell would spell it.
    """
    root = local(path)
    in_folder = path != "-" and root.is_dir()
    identifier, tags, seen = None, list[str](), array.array("q")
    for record in read_records(path, options):
        name = record.id
        if in_folder and not name.isdigit():
            name = folders.as_text(root).rstrip("/") + "/" + name
        if name != identifier:
            if identifier is not None:
                yield identifier, tags
            identifier, tags = name, []
            seen.append(hash(name))
        tags += record.tags
    if identifier is not None:
        yield identifier, tags
    ordered = np.sort(np.array(seen, np.int64))
    if apart := int((ordered[1:] == ordered[:-1]).sum()):
        log.warning(
            "%s: %s rows repeat an id from further up, and are scored on their own; "
            "sort the rows by id to join them",
            *(streams.display_name(path), f"{apart:,}"),
        )


def read_one_of_many(path: str, options: TableOptions) -> Iterator[tuple[str, Sequence[str]]]:
    """The same, but skips a file such as a video, which `photos/*` brings along."""
    try:
        yield from read_source(path, options)
    except UserError as error:
        if local(path).suffix.lower() in _TABLES or local(path).is_dir():
            raise
        options.reject(str(error))


def finder(path: str) -> Finder:
    """Finds the files of the photos that `read_source` gives, for their thumbnails."""
    root = tfds_source.local_path(path).absolute()
    beside = folders.Finder(root if root.is_dir() else root.parent)

    def find(identifier: str) -> pathlib.Path | None:
        if identifier.isdigit():  # A short one is a row's number, and not a Flickr id.
            return beside(identifier) if len(identifier) > 6 else None
        in_table = not root.is_dir() and not folders.holds_keywords(root)
        return (beside(identifier) if in_table else None) or pathlib.Path(identifier)

    return find
