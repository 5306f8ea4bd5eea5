"""Stored files: writes that are whole or absent, and the version check of every format.

In a job of several processes, the leader does each read and write for all.
"""

import csv
import dataclasses
import importlib.util
import io
import json
import os
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from etils import epath

from tagkd.core import hosts
from tagkd.core.errors import UserError, first_line, require

T = TypeVar("T")
PathLike = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]|'+\s*[=+@-]")


def is_local(path: PathLike) -> bool:
    """Whether `path` is on this machine, as opposed to `gs://` and the like."""
    return "://" not in str(path)


def is_tfds(path: str) -> bool:
    """Whether `path` names a data set of tensorflow-datasets, and not a file."""
    return path.startswith("tfds:")


def local(path: PathLike) -> pathlib.Path:
    """`path` with `~` expanded. A name such as `~$photos.xlsx` stays as it is."""
    return pathlib.Path(os.path.expanduser(path))


def absolute(path: PathLike) -> epath.Path:
    """`path` with `~` expanded and, if it is local, made absolute."""
    if not is_local(path):
        require(str(path).startswith("gs://"), f"{path} must be a local path, or under gs://")
        readers = map(importlib.util.find_spec, ("gcsfs", "tensorflow"))
        require(any(readers), f"{path} needs a package: pip install gcsfs")
    return epath.Path(os.path.abspath(os.path.expanduser(path)) if is_local(path) else path)


def with_absolute_paths(settings: T, *names: str) -> T:
    """A dataclass whose named paths, or tuples of paths, find the same files from any folder."""

    def resolve(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(resolve, value))
        return value if value in ("", "-") or is_tfds(value) else str(absolute(value))

    changes = {name: resolve(getattr(settings, name)) for name in names}
    return dataclasses.replace(settings, **changes)  # type: ignore[type-var]


@hosts.by_leader
def exists(path: epath.Path) -> bool:
    """Whether a stored file or folder does."""
    return path.exists()


@hosts.by_leader
def read(path: epath.Path) -> bytes:
    """The content of a stored file."""
    require(path.exists(), f"{path} is missing")
    return path.read_bytes()


@hosts.by_leader
def remove_scratch(folder: epath.Path) -> None:
    """Removes a finished stage's scratch folder, and its parent if that leaves it empty."""
    if folder.exists():
        folder.rmtree()
        if folder.parent.exists() and not any(folder.parent.iterdir()):
            folder.parent.rmdir()


@hosts.by_leader
def write(path: epath.Path, content: bytes | str) -> None:
    """Replaces `path` with `content`. A crash or a full disk leaves the old file as it was."""
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    if not is_local(path):
        path.write_bytes(data)  # An object store shows an object only once it is complete.
        return
    partial = pathlib.Path(path.parent / f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # That of a full disk names no file.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: epath.Path, content: Any) -> None:
    """Writes `content` as strict, indented JSON."""
    write(path, json.dumps(content, indent=1, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: epath.Path, newest: int) -> dict[str, Any]:
    """A stored JSON object, if its `format` is no later than `newest`."""
    try:
        content = json.loads(read(path))
        version = content["format"]
        too_new = version > newest
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged or is not tagkd's: {first_line(error)}") from error
    if too_new:
        raise UserError(
            f"{path} has format {version}, and this tagkd reads up to {newest}: upgrade tagkd"
        )
    return content


def csv_cell(value: object) -> object:
    """Puts `'` before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def plain_cell(text: str) -> str:
    """Undoes `csv_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """A table in which users' text stays text."""
    text = io.StringIO()
    csv.writer(text).writerows([csv_cell(value) for value in row] for row in rows)
    return text.getvalue()


def write_csv(path: epath.Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes such a table in UTF-8."""
    write(path, csv_text((header, *rows)))
