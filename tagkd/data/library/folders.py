"""Finds the photos in a folder, with their sidecars, and reads the keywords of both."""

import dataclasses
import functools
import os
import pathlib
import unicodedata
from collections.abc import Iterable, Iterator

from tagkd.core.console import report_count
from tagkd.core.errors import require, some
from tagkd.data.library import images, keywords
from tagkd.data.library.images import BadImageError

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
LABEL_STORE = "labels.sqlite"  # It marks a workdir, whose exports describe no photo within it.
# Cameras' raw files, and other pictures that Pillow seldom opens. Their sidecars speak for them.
OPAQUE = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2",
    ".srw", ".heic", ".heif", ".hif", ".jp2", ".jxl", ".psd",
})  # fmt: skip


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a system's own."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def all_files(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    """Every visible file under `folder`, in the order of their paths."""

    def refuse(error: OSError) -> None:
        raise BadImageError(f"cannot list {error.filename}: {error.strerror}")

    seen = set()  # Linked folders are followed, each once.
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.realpath(root) in seen or (LABEL_STORE in names and root != str(folder)):
            folders.clear()
            continue
        seen.add(os.path.realpath(root))
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (pathlib.Path(root, name) for name in sorted(names) if not is_hidden(name))


def photo_files(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    """Every photo under `folder` that can be decoded, going by its name."""
    return filter(images.is_photo, all_files(folder))


def as_text(path: os.PathLike[str] | str) -> str:
    """A path with forward slashes. One that is not valid UTF-8 could not be written to a file."""
    return os.fsencode(path).decode(errors="backslashreplace").replace(os.sep, "/")


def identifier(path: pathlib.Path, root: pathlib.Path) -> str:
    """The id of a photo within a folder."""
    return as_text(os.path.relpath(path, root))


def metadata_in(folder: pathlib.Path) -> pathlib.Path | None:
    """The folder's Hugging Face metadata table, if it has one."""
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in METADATA]
    require(
        len(found) < 2, f"{folder} has {some(path.name for path in found)}; give one as the path"
    )
    return found[0] if found else None


def is_sidecar(path: pathlib.Path) -> bool:
    """Whether the name is an XMP file's."""
    return path.suffix.lower() == ".xmp"


def holds_keywords(path: pathlib.Path) -> bool:
    """Whether the name is that of a photo, a camera's raw file or a sidecar."""
    return images.is_photo(path) or path.suffix.lower() in OPAQUE or is_sidecar(path)


@dataclasses.dataclass(frozen=True)
class PhotoFile:
    """A photo with its sidecars, or a sidecar alone."""

    path: pathlib.Path
    sidecars: tuple[pathlib.Path, ...] = ()

    def keywords(self) -> tuple[list[str], list[str]]:
        """Those of all its files together, and a message for each that cannot be read."""
        found, faults = [], []
        for path in (*self.sidecars, self.path):
            try:
                found += (keywords.from_sidecar if is_sidecar(path) else keywords.from_photo)(path)
            except BadImageError as error:
                if not self.sidecars or path.suffix.lower() not in OPAQUE:
                    faults.append(f"{as_text(path)}: {error}")
        return keywords.merge(found), faults


def with_sidecars(paths: Iterable[pathlib.Path]) -> list[PhotoFile]:
    """Pairs `IMG.NEF` with `IMG.xmp` and `IMG.NEF.xmp`. Files of other kinds are counted."""
    paths = list(paths)
    sidecars = {(path.parent, path.stem.lower()): path for path in paths if is_sidecar(path)}
    photos = []
    for path in paths:
        if holds_keywords(path) and not is_sidecar(path):
            own = (sidecars.get((path.parent, name.lower())) for name in (path.name, path.stem))
            photos.append(PhotoFile(path, tuple(filter(None, own))))
    paired = {sidecar for photo in photos for sidecar in photo.sidecars}
    others = [as_text(path) for path in paths if not holds_keywords(path)]
    report_count("files left out because their names are not those of photos", others)
    return photos + [PhotoFile(path) for path in paths if is_sidecar(path) and path not in paired]


def single(path: pathlib.Path) -> PhotoFile:
    """One photo, with any sidecars that lie beside it."""
    names = [f"{base}.{end}" for base in (path.name, path.stem) for end in ("xmp", "XMP")]
    return PhotoFile(path, tuple(filter(pathlib.Path.is_file, map(path.with_name, names))))


def named_file(root: pathlib.Path, name: str) -> pathlib.Path:
    """The path that a table means, though Windows wrote its slashes or macOS its accents."""
    path = root / (name := name.replace("\\", "/"))
    others = (root / unicodedata.normalize(form, name) for form in ("NFC", "NFD", "NFKC"))
    return path if name.isascii() else next(filter(os.path.isfile, (path, *others)), path)


class Finder:
    """Finds the file that a table means by an id: a path from `root`, or a Flickr id."""

    def __init__(self, root: pathlib.Path):
        self._root = root

    @functools.cached_property
    def by_flickr_id(self) -> dict[str, pathlib.Path]:
        """Flickr names files `<id>_<secret>.jpg`, and in an export `<title>_<id>_o.jpg`."""
        found: dict[str, pathlib.Path] = {}
        for path in photo_files(self._root):
            words = path.stem.split("_")
            found |= {word: path for word in (*words[-2:-1], words[0]) if word.isdigit()}
        return found

    def __call__(self, name: str) -> pathlib.Path | None:
        path = named_file(self._root, name)
        if os.path.isfile(path):
            return path
        return self.by_flickr_id.get(name) if name.isdigit() else None
