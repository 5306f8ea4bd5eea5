"""Names of files: as ids, and as tables spell them."""

import functools
import os
import pathlib
import unicodedata

from tagkd.media import image_files, walk
from tagkd.media.skip_log import SkipLog


def as_text(path: os.PathLike[str] | str) -> str:
    """A path with forward slashes. One that is not valid UTF-8 could not be written to a file."""
    return os.fsencode(path).decode(errors="backslashreplace").replace(os.sep, "/")


def identifier(path: pathlib.Path, root: pathlib.Path) -> str:
    """The id of a photo within a folder."""
    name = str(path)
    start = f"{root}{os.sep}"
    is_plain = name.startswith(start) and ".." not in name  # `relpath` takes long.
    return as_text(name.removeprefix(start) if is_plain else os.path.relpath(path, root))


def named_file(root: pathlib.Path, name: str) -> pathlib.Path:
    """The path that a table means, though Windows wrote its slashes or macOS its accents."""
    name = name.replace("\\", "/")
    path = root / name
    if name.isascii():
        return path
    others = (root / unicodedata.normalize(form, name) for form in ("NFC", "NFD", "NFKC"))
    return next(filter(os.path.isfile, (path, *others)), path)


class Finder:
    """Finds the file that a table means by an id: a path from `root`, or a Flickr id."""

    def __init__(self, root: pathlib.Path):
        self._root = root

    @functools.cached_property
    def by_flickr_id(self) -> dict[str, pathlib.Path]:
        """Flickr names files `<id>_<secret>.jpg`, and in an export `<title>_<id>_o.jpg`."""
        found: dict[str, pathlib.Path] = {}
        for path in walk.files_under(self._root, SkipLog(quiet=True)):
            if path.suffix.lower() in image_files.SUFFIXES:
                words = path.stem.split("_")
                found |= {word: path for word in (*words[-2:-1], words[0]) if word.isdigit()}
        return found

    def has_photos(self) -> bool:
        """Whether any file under `root` is named like a photo."""
        files = walk.files_under(self._root, SkipLog(quiet=True))
        return any(path.suffix.lower() in image_files.SUFFIXES for path in files)

    def __call__(self, name: str) -> pathlib.Path | None:
        path = named_file(self._root, name)
        if os.path.isfile(path):
            return path
        return self.by_flickr_id.get(name) if name.isdigit() else None
