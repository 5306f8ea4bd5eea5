"""Finds a photo in a table that another command wrote, perhaps from another folder."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from tagkd.core import spreadsheets
from tagkd.data.records import Photo
from tagkd.media import paths

T = TypeVar("T")


def _plain(name: str) -> str:
    """A path without the `./` or `../` that it starts with."""
    parts = posixpath.normpath(spreadsheets.plain_cell(name).replace("\\", "/")).split("/")
    return "/".join(part for part in parts if part != "..")


def _ends_of_path(photo: Photo) -> Iterator[str]:
    """Its path from each folder above, the longest first.

    None is shorter than its path within its own source, so `a.jpg` never stands for `trip/a.jpg`.
    """
    if photo.path:
        parts = _plain(paths.as_text(os.path.abspath(photo.path))).split("/")
        within = (photo.file_name or photo.id).removeprefix(photo.id_prefix)
        least = _plain(within).count("/") + 1
        yield from ("/".join(parts[start:]) for start in range(len(parts) - least + 1))


class ByPhoto(Generic[T]):
    """Values by a photo's id, or by any spelling of its path."""

    def __init__(self, by_id: Mapping[str, T]):
        self._by_id = by_id
        self._ids = {_plain(name): name for name in by_id}

    def id_of(self, photo: Photo) -> str | None:
        """The id under which the table has `photo`, if it has it."""
        if photo.id in self._by_id:
            return photo.id
        names = (photo.id, *_ends_of_path(photo))
        return next((self._ids[name] for name in names if name in self._ids), None)

    def get(self, photo: Photo) -> T | None:
        """The value for `photo`, if there is one."""
        found = self.id_of(photo)
        return None if found is None else self._by_id[found]
