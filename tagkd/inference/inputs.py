"""Streams photos' ids and tags from a user's sources, going on past what cannot be read."""

import array
import os
import pathlib
from collections.abc import Iterator, Sequence

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data import folders, streams
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records


def check_paths(paths: Sequence[str]) -> None:
    """Refuses a path that is not there, before anything is scored."""
    for path in paths:
        require(path == "-" or os.path.exists(os.path.expanduser(path)), f"no such file: {path}")
    require(list(paths).count("-") < 2, "standard input can be read only once")


def read_source(path: str, options: TableOptions) -> Iterator[tuple[str, Sequence[str]]]:
    """Each photo's id and tags. Rows of one id that follow each other are one photo.

    In a folder, the id of a photo file is its path as the shell would spell it.
    """
    root = pathlib.Path(path).expanduser()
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


def finder(path: str) -> folders.Finder:
    """Finds the files of the photos that the source at `path` gives."""
    root = pathlib.Path(path).expanduser().absolute()
    return folders.Finder(root if root.is_dir() else root.parent)
