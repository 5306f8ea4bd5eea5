"""One photo's evidence, added up: its own file's, its sidecars', and that of any row about it."""

import dataclasses
import functools
import os
import pathlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from tagkd.data.context import ReadContext
from tagkd.data.records import Photo
from tagkd.media import marks, paths, versions
from tagkd.media.image_files import BadImageError
from tagkd.media.metadata import fields, ini_files, inspection
from tagkd.media.metadata.fields import Metadata
from tagkd.media.names import folded
from tagkd.media.regions import Region
from tagkd.media.sidecars import Sidecars

NOT_A_PHOTO = "it is not a photo, nor a sidecar of one"


class _Folder:
    """Which of the files in a folder belong together."""

    def __init__(self, path: pathlib.Path):
        self.faults: tuple[str, ...] = ()
        try:
            names = sorted(os.listdir(path))
        except OSError as error:
            names = []
            self.faults = (f"its sidecars cannot be looked for: {error.strerror}",)
        self.sidecars = Sidecars(path, names)
        self.versions = versions.grouped(names)
        dotted = (x for x in names if x.startswith(".") and not x.startswith("._"))
        self.put_away = {
            _name_before(path / name): marks.of_file(path / name)
            for name in dotted
            if inspection.kind_by_name(name) == "image"
        }
        self.picasa: dict[pathlib.Path, dict[str, Metadata]] = {}
        for name in filter(ini_files.is_picasas, names):
            try:
                self.picasa[path / name] = ini_files.read_picasa(path / name)
            except (BadImageError, OSError) as error:
                self.faults += (f"{name} cannot be read: {error}",)


def photo_of(identifier: str, path: pathlib.Path | None, metadata: Metadata) -> Photo:
    """The record of what one file says."""
    return Photo(
        identifier,
        path,
        metadata.keywords,
        origin=paths.as_text(path) if path else "",
        kind=metadata.kind,
        exposes=metadata.exposes,
        faults=metadata.faults,
        marks=metadata.marks,
        crop=Region(*metadata.crop) if metadata.crop else None,
        is_encoding_guessed=metadata.is_encoding_guessed,
    )


class PhotoFiles:
    """Reads photo files for one `ReadContext`. It lists each folder once, to find sidecars.

    A photo has the marks of its own folder, and of each folder above it up to `root`.
    """

    def __init__(self, context: ReadContext, root: pathlib.Path | None = None):
        self._context = context
        self._root = root
        self._inspect = context.inspect or inspection.inspect
        self._folder = functools.lru_cache(maxsize=256)(_Folder)
        self._folder_marks: Callable[[pathlib.Path], tuple[str, ...]] = functools.cache(
            self._marks_down_to
        )

    def read(self, path: pathlib.Path, identifier: str) -> Photo:
        """What a file, its sidecars and its other versions say. For no photo, `kind` is empty."""
        photo, sidecar_faults = self._with_sidecars(path, identifier)
        if photo.kind not in inspection.MEDIA:
            return photo
        folder = self._folder(path.parent)
        photo.faults += sidecar_faults + folder.faults
        photo.marks = _distinct(photo.marks + marks.of_file(path) + self._folder_marks(path.parent))
        for name in folder.versions.get(path.name, ()):
            if path.with_name(name).is_file():
                _add_version(photo, *self._with_sidecars(path.with_name(name), name))
        _mark_lone_raw_file(photo, folder.put_away)
        return photo

    def _marks_down_to(self, folder: pathlib.Path) -> tuple[str, ...]:
        is_below_root = self._root is not None and self._root in folder.parents
        return (self._folder_marks(folder.parent) if is_below_root else ()) + marks.of_folder(
            folder
        )

    def _with_sidecars(self, path: pathlib.Path, identifier: str) -> tuple[Photo, tuple[str, ...]]:
        """What a file and its sidecars say. The sidecars' faults stay apart from the file's own."""
        own = self._inspect(path)
        photo = photo_of(identifier, path, own)
        faults: tuple[str, ...] = ()
        if own.kind not in inspection.MEDIA:
            return photo, faults
        crops = set()
        for sidecar, metadata in self._sidecars_of(path):
            self._context.skipped.ignored[sidecar] = "a sidecar"
            stated = photo_of(identifier, sidecar, metadata)
            _add_evidence(photo, stated)
            photo.marks = _distinct(photo.marks + stated.marks)
            photo.crop = stated.crop or photo.crop
            crops.add(stated.crop)
            faults += tuple(f"{paths.as_text(sidecar.name)}: {x}" for x in stated.faults)
            # Tools that repeat a file's rotation write 1 for a HEIC, whose decoder has applied it.
            if metadata.orientation not in (0, own.orientation or 1):
                photo.orientation = metadata.orientation
        if len(crops - {None}) > 1:  # No copy can be cut to both.
            photo.marks = _distinct((*photo.marks, "edited"))
        return photo, faults

    def _sidecars_of(self, path: pathlib.Path) -> Iterator[tuple[pathlib.Path, Metadata]]:
        folder = self._folder(path.parent)
        for sidecar in filter(pathlib.Path.is_file, folder.sidecars.of(path)):
            if (metadata := self._inspect(sidecar)).kind == "sidecar":
                yield sidecar, metadata
        for sidecar, by_name in folder.picasa.items():
            if stated := by_name.get(folded(path.name)):
                yield sidecar, stated


def _distinct(items: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def _add_evidence(photo: Photo, other: Photo) -> None:
    """Adds the tags and the exposures of another file of the same photo."""
    groups = [*(photo.tag_groups or [photo.tags]), *(other.tag_groups or [other.tags])]
    photo.tags = tuple(fields.without_cut_copies(photo.tags + other.tags))
    photo.tag_groups = _several(groups)
    photo.exposes = fields.in_order(photo.exposes + other.exposes)
    photo.is_encoding_guessed |= other.is_encoding_guessed


def _add_version(photo: Photo, other: Photo, sidecar_faults: tuple[str, ...]) -> None:
    """Adds the evidence of a photo's original, of an edit, or of the other half of a pair.

    A video or a raw file may well be unreadable, but its sidecar may hold the owner's word on both.
    """
    assert other.path
    _add_evidence(photo, other)
    shared = tuple(mark for mark in other.marks if mark != "edited")
    photo.marks = _distinct(photo.marks + shared + (("edited",) if _is_edit(other, photo) else ()))
    photo.faults = _distinct(photo.faults + sidecar_faults)
    if other.kind == "image" and other.faults and not photo.faults:
        photo.faults = ("a part of its original, or of an edit of it, could not be read",)
    if other.kind in ("image", "raw"):
        photo.related += (other.path,)


def _is_edit(other: Photo, photo: Photo) -> bool:
    """Whether `other` is an edit of `photo`: by its name, or by what only an editor shows of it."""
    assert photo.path and other.path
    own, others = (versions.version_of(x.name).edits for x in (photo.path, other.path))
    hides_more = "edited" in other.marks or other.crop not in (None, photo.crop)
    return others > own or (others == own and hides_more)


def mark_lone_raw_files(photos: Collection[Photo]) -> None:
    """Gives raw files the marks of their JPEGs in other folders, which no single read sees."""
    put_away = {
        _name_before(x.path): x.marks
        for x in photos
        if x.path and x.kind == "image" and set(x.marks) - {"edited"}
    }
    for photo in photos if put_away else ():
        _mark_lone_raw_file(photo, put_away)


def _mark_lone_raw_file(photo: Photo, put_away: Mapping[str, tuple[str, ...]]) -> None:
    """A raw file has the marks of a JPEG of its name that was put away without it."""
    if photo.path and photo.kind == "raw" and not photo.related:
        photo.marks = _distinct(photo.marks + put_away.get(_name_before(photo.path), ()))


def _name_before(path: pathlib.Path) -> str:
    return versions.version_of(marks.unmarked_name(path.name)).photo


def _several(groups: Iterable[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    distinct = tuple(dict.fromkeys(filter(None, groups)))
    return distinct if len(distinct) > 1 else ()


def with_file(row: Photo, own: Photo) -> Photo:
    """A table's `row`, with what its file and that file's sidecars say."""
    photo = joined(row, own)
    photo.tag_groups = _several([row.tags, *(own.tag_groups or [own.tags])])
    if not own.kind and not own.faults:
        photo.faults += (NOT_A_PHOTO,)
    return photo


def joined(row: Photo, other: Photo) -> Photo:
    """`row` with all that `other` knows of the same photo. Nothing of either is lost."""
    own = set(row.tags)
    return dataclasses.replace(
        row,
        path=row.path or other.path,
        tags=row.tags + tuple(tag for tag in other.tags if tag not in own),
        label=row.label or other.label,
        split=row.split or other.split,
        group=row.group or other.group,
        kind=row.kind or other.kind,
        exposes=fields.in_order(row.exposes + other.exposes),
        orientation=row.orientation or other.orientation,
        tag_groups=_several(row.tag_groups + other.tag_groups),
        faults=_distinct(row.faults + other.faults),
        marks=_distinct(row.marks + other.marks),
        related=row.related or other.related,
        crop=row.crop or other.crop,
        is_encoding_guessed=row.is_encoding_guessed or other.is_encoding_guessed,
    )
