"""Where downloads, features and compiled programs are kept."""

import os
import pathlib

import platformdirs

from tagkd.core.files import local


def cache_folder(name: str) -> pathlib.Path:
    """The folder `name` under `$TAGKD_CACHE_DIR`, or else under the user's cache folder."""
    root = os.environ.get("TAGKD_CACHE_DIR") or platformdirs.user_cache_dir("tagkd")
    return local(root) / name


def dataset_folders(name: str) -> list[pathlib.Path]:
    """The places where a named data set may be, in the order in which they are tried."""
    root = os.environ.get("TAGKD_DATA_DIR")
    given = [local(root) / name] if root else []
    return [*given, cache_folder("data") / name]
