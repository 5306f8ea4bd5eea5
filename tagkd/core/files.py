"""Stored files: writes that are whole or absent, and the version check of every format."""

import dataclasses
import importlib.util
import json
import os
import pathlib
import time
from collections.abc import Iterator
from typing import Any, TypeVar

from etils import epath

from tagkd.core.errors import DamagedError, UserError, first_line, require

T = TypeVar("T")
PathLike = str | os.PathLike[str]

# Cloud Storage's clients raise errors of their own, which are not `OSError`s.
_CLOUD_CLIENTS = ("gcsfs.", "aiohttp.", "requests.", "google.api_core.", "google.auth.")
_SECONDS_BETWEEN_WRITES = 1  # Cloud Storage's limit for one object.
OWNER_ONLY = 0o600
_written_at: dict[str, float] = {}


def is_local(path: PathLike) -> bool:
    """Whether `path` is on this machine, as opposed to `gs://` and the like."""
    return "://" not in str(path)


def is_tfds(path: str) -> bool:
    """Whether `path` names a data set of tensorflow-datasets, and not a file."""
    return path.startswith("tfds:")


def local(path: PathLike) -> pathlib.Path:
    """`path` with `~` expanded. A name such as `~$photos.xlsx` stays as it is."""
    return pathlib.Path(os.path.expanduser(path))


def real(path: PathLike) -> pathlib.Path:
    """A local path, absolute and without links. It need not exist."""
    return pathlib.Path(os.path.realpath(local(path)))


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


def is_cloud_error(error: BaseException) -> bool:
    """Whether one of Cloud Storage's clients raised `error`, after any retries of its own."""
    return type(error).__module__.startswith(_CLOUD_CLIENTS)


def exists(path: epath.Path) -> bool:
    """Whether a file or a folder is there. `Path.exists` would say no if the disk failed."""
    if not is_local(path):
        return path.exists()
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def children(folder: epath.Path) -> list[epath.Path]:
    """What `folder` holds, if it is there, in order of name."""
    found = sorted(folder.iterdir(), key=str) if exists(folder) else []
    if is_local(folder):
        return found
    # The Cloud console makes a folder as an empty object, which gcsfs lists as a child of itself.
    return [x for x in found if x.name != folder.name or (x != folder and x.exists())]


def names_under(folder: epath.Path, above: str = "") -> Iterator[str]:
    """The path within `folder` of each file at any depth, except hidden ones."""
    for path in children(folder):
        if path.is_dir():
            yield from names_under(path, f"{above}{path.name}/")
        elif not path.name.startswith("."):
            yield above + path.name


def read_if_there(path: epath.Path) -> bytes | None:
    """The content of a stored file, or None if there is none."""
    return path.read_bytes() if exists(path) else None


def read(path: epath.Path) -> bytes:
    """The content of a stored file that must be there."""
    content = read_if_there(path)
    if content is None:
        raise DamagedError(f"{path} is missing")
    return content


def write(path: epath.Path, content: bytes | str, is_private: bool = False) -> None:
    """Replaces `path` with `content`. A crash or a full disk leaves the old file as it was.

    A file that describes photos `is_private`: other users of the machine cannot read it.
    """
    data = content.encode() if isinstance(content, str) else content
    if not is_local(path):
        _write_object(path, data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = pathlib.Path(path.parent / f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(OWNER_ONLY if is_private else 0o666)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # That of a full disk names no file.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _write_object(path: epath.Path, data: bytes) -> None:
    if (last := _written_at.get(str(path))) is not None:
        time.sleep(max(last + _SECONDS_BETWEEN_WRITES - time.monotonic(), 0))
    path.write_bytes(data)  # An object store shows an object only once it is complete.
    _written_at[str(path)] = time.monotonic()


def json_text(content: Any) -> str:
    """`content` as strict, indented JSON."""
    return json.dumps(content, indent=1, allow_nan=False, ensure_ascii=False) + "\n"


def write_json(path: epath.Path, content: Any) -> None:
    """Writes `content` as strict, indented JSON."""
    write(path, json_text(content))


def read_json(path: epath.Path, newest: int) -> dict[str, Any]:
    """A stored JSON object, if its `format` is no later than `newest`."""
    return parse_json(read(path), path, newest)


def parse_json(stored: bytes, path: epath.Path, newest: int) -> dict[str, Any]:
    """The JSON object in the bytes of `path`, if its `format` is no later than `newest`."""
    try:
        content = json.loads(stored)
        version = content["format"]
        too_new = version > newest
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{path} is damaged or is not tagkd's: {first_line(error)}") from error
    if too_new:
        raise UserError(
            f"{path} has format {version}, and this tagkd reads up to {newest}: upgrade tagkd"
        )
    return content
