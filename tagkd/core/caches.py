"""Where downloads, features and compiled programs are kept."""

import functools
import os
import pathlib
import tempfile

import platformdirs

from tagkd.core.console import log
from tagkd.core.files import local


def cache_folder(name: str) -> pathlib.Path:
    """The folder `name` under `$TAGKD_CACHE_DIR`, or else under the user's cache folder."""
    root = os.environ.get("TAGKD_CACHE_DIR") or platformdirs.user_cache_dir("tagkd")
    return local(root) / name


def writable_cache(name: str, *files: str) -> pathlib.Path | None:
    """That folder, with `files` in it; or None if they cannot be written, which only costs time."""
    folder = cache_folder(name)
    try:
        # What is kept here tells what a photo shows, or what a user looks for.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for file in files:
            (folder / file).touch(mode=0o600)
    except OSError as error:
        warn_of_fault(error.strerror or str(error))
        return None
    return folder


def warn_of_fault(cause: str) -> None:
    """Says once that the cache is full, damaged or read-only."""
    _warn_once(cache_folder(""), cause)


@functools.cache
def _warn_once(root: pathlib.Path, cause: str) -> None:
    log.warning(
        "cannot use the cache %s (%s), so work will be repeated; "
        "delete it, or set TAGKD_CACHE_DIR to a folder with room that you can write to",
        root,
        cause,
    )


def dataset_folders(name: str) -> list[pathlib.Path]:
    """The places where a named data set may be, in the order in which they are tried."""
    root = os.environ.get("TAGKD_DATA_DIR")
    given = [local(root) / name] if root else []
    return [*given, cache_folder("data") / name]
