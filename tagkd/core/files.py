"""Writes that are whole or absent, and the version check of every stored format."""

import csv
import dataclasses
import io
import json
import os
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from etils import epath

from tagkd.core.errors import UserError, first_line

T = TypeVar("T")
PathLike = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]|'+\s*[=+@-]")


def is_local(path: PathLike) -> bool:
    """Whether `path` is on this machine, as opposed to `gs://` and the like."""
    return "://" not in str(path)


def local(path: PathLike) -> pathlib.Path:
    """`path` with `~` expanded. A name such as `~$photos.xlsx` stays as it is."""
    return pathlib.Path(os.path.expanduser(path))


def absolute(path: PathLike) -> epath.Path:
    """`path` with `~` expanded and, if it is local, made absolute."""
    return epath.Path(os.path.abspath(os.path.expanduser(path)) if is_local(path) else path)


def with_absolute_paths(settings: T, *names: str) -> T:
    """A dataclass whose named paths, or tuples of paths, find the same files from any folder."""

    def resolve(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(resolve, value))
        return value if value in ("", "-") else str(absolute(value))

    changes = {name: resolve(getattr(settings, name)) for name in names}
    return dataclasses.replace(settings, **changes)  # type: ignore[type-var]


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
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: epath.Path, content: Any) -> None:
    """Writes `content` as strict, indented JSON."""
    write(path, json.dumps(content, indent=1, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: epath.Path, newest: int) -> dict[str, Any]:
    """A stored JSON object, if its `format` is no later than `newest`."""
    try:
        content = json.loads(path.read_bytes())
        version = content["format"]
        too_new = version > newest
    except FileNotFoundError as error:
        raise UserError(f"{path} is missing") from error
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
